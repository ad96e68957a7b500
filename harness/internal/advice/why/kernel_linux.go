package why

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// readOwnKernelLog returns the log of this machine's kernel, or an empty one if the user may not read it.
func readOwnKernelLog(ctx context.Context) *KernelLog {
	log, err := readRingBuffer()
	if err != nil {
		// The members of some groups can read the journal, but not the kernel's own buffer.
		text, _ := exec.CommandContext(ctx, "journalctl", "--dmesg", "--quiet", "--output=short-iso-precise",
			"--lines=50000").Output()
		if log, err = ParseKernelLog("journalctl", text, time.Now()); err != nil || log.spans == nil {
			return &KernelLog{}
		}
	}
	// All of it is of this machine, whose name may have changed since its boot.
	if log.spans != nil {
		log.spans = []span{{from: log.spans[0].from, to: time.Now()}}
	}
	return log
}

// readRingBuffer reads records of the form "LEVEL,SEQUENCE,MICROSECONDS,FLAGS;TEXT". Reading takes none away.
func readRingBuffer() (*KernelLog, error) {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime); err != nil {
		return nil, err
	}
	boot := time.Now().Add(-time.Duration(uptime.Nano()))
	var lines []kernelLine
	for record := make([]byte, 8<<10); ; {
		n, err := unix.Read(fd, record)
		switch {
		case errors.Is(err, unix.EPIPE): // older records were overwritten
			lines = nil
			continue
		case errors.Is(err, unix.EAGAIN):
			return newKernelLog(lines), nil
		case err != nil || n == 0:
			return nil, errors.Join(err, errors.New("the kernel's log cannot be read"))
		}
		header, text, _ := strings.Cut(string(record[:n]), ";")
		if fields := strings.Split(header, ","); len(fields) > 2 {
			sinceBoot, _ := strconv.ParseInt(fields[2], 10, 64) // the kernel wrote it
			text, _, _ = strings.Cut(text, "\n")
			lines = append(lines, kernelLine{boot.Add(time.Duration(sinceBoot) * time.Microsecond), text})
		}
	}
}

// ownKernel returns the release of this machine's kernel.
func ownKernel() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	return unix.ByteSliceToString(name.Release[:])
}
