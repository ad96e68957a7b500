// Package mux carries many streams over the serial port between the harness and a VM. Each stream begins with a frame
// that says what it is for.
package mux

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// A VM has two ports. Its snapshot is saved before the port for runs is first used, so a restored VM is never in the
// middle of a stream.
const (
	SetupPort = "setup"
	RunPort   = "run"
)

// Config tolerates a VM that is starved of CPU for a while. Each call on a stream has its own timeout.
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
