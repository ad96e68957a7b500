//go:build linux

package main

import (
	"strconv"
	"syscall"
	"unsafe"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
)

// sendProcessLimits reports the limits that the workload starts with and that are not in its cgroup.
func sendProcessLimits(out *frameWriter) {
	send := func(name string, n uint64) { out.send(agent.Info, name, strconv.AppendUint(nil, n, 10)) }
	var shm syscall.Statfs_t
	if syscall.Statfs("/dev/shm", &shm) == nil && shm.Blocks > 0 {
		send(agent.InfoShmSize, shm.Blocks*uint64(shm.Bsize))
	}
	if given, ok := givenNofile(); ok {
		send(agent.InfoNofile, given.Cur)
		send(agent.InfoNofileHard, given.Max)
	}
}

// givenNofile returns the limit on open files that the engine gave the container. Go raises its own soft limit before
// main, and keeps the original to itself. But it puts the original back before an exec, even one that then fails.
func givenNofile() (given syscall.Rlimit, ok bool) {
	var raised syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &raised) != nil {
		return given, false
	}
	_ = syscall.Exec("", nil, nil) // there is no such file
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &given)
	// After syscall.Setrlimit, Go would no longer give the original to the workload.
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRLIMIT64, 0, syscall.RLIMIT_NOFILE,
		uintptr(unsafe.Pointer(&raised)), 0, 0, 0)
	return given, err == nil && errno == 0
}
