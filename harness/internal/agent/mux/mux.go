// Package link carries many streams over the serial port between the harness and
// a guest. Each stream begins with a frame: an agent.Dial, Offer or Exec.
package mux

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// A guest has two ports. Its state is saved while the one for runs has never been
// used, so that no restored guest is in the middle of a conversation.
const (
	SetupPort = "setup"
	RunPort   = "run"
)

// Config suits a guest that is starved for a while, and leaves it to the calls
// on a stream to say when it has hung.
func Config() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = 10 * time.Minute
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0
	config.MaxStreamWindowSize = 4 << 20
	config.LogOutput = io.Discard
	return config
}

// Forward joins each connection that a listener accepts to one from dial, until
// the listener is closed.
func Forward(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			if far, err := dial(); err == nil {
				Join(near, far)
			}
		}()
	}
}

// Join copies both ways until either side ends, and then closes both.
func Join(a, b net.Conn) {
	ended := make(chan struct{}, 2)
	for _, pair := range [][2]net.Conn{{a, b}, {b, a}} {
		go func() {
			_, _ = io.Copy(pair[0], pair[1]) // the other side sees it end, whatever the cause
			ended <- struct{}{}
		}()
	}
	<-ended
	_, _ = a.Close(), b.Close()
}
