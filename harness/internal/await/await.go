// Package await waits for a channel to be closed.
package await

import "time"

// Closed reports whether a channel is closed, or becomes so within the timeout. With a timeout of 0 it never blocks.
func Closed(c <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-c:
		return true
	default:
	}
	if timeout <= 0 {
		return false
	}
	select {
	case <-c:
		return true
	case <-time.After(timeout):
		return false
	}
}
