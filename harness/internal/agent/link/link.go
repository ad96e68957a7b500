// Package link carries many streams over the serial port between the harness and
// a guest. Each stream begins with a frame: an agent.Dial or an agent.Exec.
package link

import (
	"io"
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
