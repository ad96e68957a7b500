//go:build go1.22 && linux

// Forker makes processes until it reaches its ceiling or the kernel says no.
package main

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

const most = 10_000

func main() {
	ceiling := flag.Int("max", 100, "stop at this many processes, at most 10000")
	hold := flag.Duration("hold", 0, "keep their pids for this long")
	orphans := flag.Bool("orphans", false, "make each process an orphan, which only PID 1 can reap")
	workload.Start("forker makes processes until it reaches its ceiling or the kernel says no.")
	workload.Require(*ceiling > 0 && *ceiling <= most, "-max must be from 1 to %d", most)

	spareThreads()
	forks, errno := 0, syscall.Errno(0)
	for ; forks < *ceiling; forks++ {
		if *orphans {
			errno = makeOrphan()
		} else {
			errno = fork()
		}
		if errno != 0 {
			break
		}
	}
	if *orphans {
		workload.Report("forks=%d", forks) // it waits for none of them, so this is final
	}
	time.Sleep(*hold)
	for err := error(nil); err == nil || errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(-1, nil, 0, nil)
	}
	workload.Report("forks=%d", forks)
	if errno != 0 {
		fmt.Printf("made %d processes, and then: %v\n", forks, errno)
	} else {
		fmt.Printf("made %d processes\n", forks)
	}
}

// spareThreads leaves the runtime some idle threads. It crashes if it wants a new
// one while the pids are used up.
func spareThreads() {
	const spare = 4
	var locked, done sync.WaitGroup
	locked.Add(spare)
	done.Add(spare)
	for range spare {
		go func() {
			defer done.Done()
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	done.Wait()
}

// fork makes a child that exits at once. It keeps its pid until it is waited for,
// and costs next to nothing meanwhile. The child has none of Go's other threads,
// so it must not enter the runtime, not even to grow its stack.
//
//go:nosplit
func fork() syscall.Errno {
	pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
	if errno == 0 && pid == 0 {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	return errno
}

// makeOrphan makes a child that forks and exits at once, as a program does that starts a daemon. It waits for that
// child, and leaves the grandchild to PID 1.
func makeOrphan() syscall.Errno {
	pid, errno := forkTwice()
	if errno != 0 {
		return errno
	}
	var status syscall.WaitStatus
	for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(int(pid), &status, 0, nil)
	}
	time.Sleep(5 * time.Millisecond) // an init that reaps needs a moment for it
	return syscall.Errno(status.ExitStatus())
}

// forkTwice makes a child whose exit code is the error of its own fork.
//
//go:nosplit
func forkTwice() (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
	if errno == 0 && pid == 0 {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, uintptr(fork()), 0, 0, 0, 0, 0)
	}
	return pid, errno
}
