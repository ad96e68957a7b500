//go:build linux

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
)

const pollIn = 0x1

// A pollFD is the kernel's struct pollfd. An entry with a negative fd is ignored.
type pollFD struct {
	fd              int32
	events, revents int16
}

func watch(fd int) pollFD { return pollFD{fd: int32(fd), events: pollIn} }

// poll waits until one of fds is ready, a signal comes or the time is up.
func poll(fds []pollFD, timeout time.Duration) {
	for i := range fds {
		fds[i].revents = 0
	}
	ts := syscall.NsecToTimespec(int64(max(timeout, 0)))
	// The only expected error is EINTR, after which the caller checks everything anyway.
	_, _, _ = syscall.Syscall6(syscall.SYS_PPOLL,
		uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&ts)), 0, 0, 0)
}

// signalPipe returns a pipe that carries a byte for each signal of interest.
func signalPipe() (int, error) {
	r, w, err := pipe()
	if err != nil {
		return -1, err
	}
	signals := make(chan os.Signal, 16)
	// Any signal may be an image's STOPSIGNAL. The Go runtime sends itself SIGURG, so that is not forwarded.
	for number := syscall.Signal(1); number <= agent.LastSignal; number++ {
		if number != syscall.SIGURG {
			signal.Notify(signals, number)
		}
	}
	go func() {
		var b [1]byte
		for s := range signals {
			if number, ok := s.(syscall.Signal); ok {
				b[0] = byte(number)
				_, _ = syscall.Write(w, b[:]) // the reading end is never closed
			}
		}
	}()
	return r, nil
}
