//go:build go1.22 && linux

// Memhog touches memory in steps until it reaches its ceiling or is killed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

var (
	step    = workload.SizeFlag("step", 10*workload.MiB, "take this `size` at a time")
	ceiling = workload.SizeFlag("max", 256*workload.MiB, "stop growing at this `size`")
	every   = flag.Duration("every", 100*time.Millisecond, "pause between steps")
	hold    = flag.Duration("hold", 0, "stay alive this long afterwards")
	child   = flag.Bool("child", false, "leave the hogging to a child process, and outlive it")
	file    = flag.String("file", "",
		"write to the file at this `path`, or a new one in that directory, in place of touching memory")
	read = flag.String("read", "", "only read the file at this `path`, once")
	exit = flag.Int("exit", 0, "exit with this `code`")
)

func main() {
	workload.Start("memhog touches memory in steps until it reaches its ceiling or is killed.")
	workload.Require(*step > 0, "-step must be above 0")
	var total workload.Size
	switch {
	case *read != "":
		workload.Must(readFile(*read))
	case *child:
		delegate()
	case *file != "":
		f, err := create(*file)
		workload.Must(err)
		total = grow(func(size workload.Size) error { return extend(f, size) })
		workload.Must(forget(f))
		workload.Report("flushed=1")
	default:
		total = grow(touch)
	}
	// A value that is not reported again is not known to have held.
	for end := time.Now().Add(*hold); time.Now().Before(end); time.Sleep(min(250*time.Millisecond, time.Until(end))) {
		if total > 0 {
			workload.Report("allocated=%d", total)
		}
	}
	os.Exit(*exit)
}

// grow calls take a step at a time, and reports each step once it is whole.
func grow(take func(workload.Size) error) (total workload.Size) {
	workload.Report("allocated=0")
	for total < *ceiling {
		if total > 0 {
			time.Sleep(*every)
		}
		size := min(*step, *ceiling-total)
		workload.Must(take(size))
		total += size
		workload.Report("allocated=%d", total)
		fmt.Println("allocated", total)
	}
	return total
}

// touch maps memory outside Go's heap, so that the collector plays no part, and
// writes to every page, since the kernel charges none before that.
func touch(size workload.Size) error {
	block, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("mapping %v: %w", size, err)
	}
	for i := 0; i < len(block); i += os.Getpagesize() {
		block[i] = 1
	}
	return nil
}

// delegate runs the same hog as a child, and says how it ended.
func delegate() {
	self, err := os.Executable()
	workload.Must(err)
	cmd := exec.Command(self, append(os.Args[1:], "-child=false", "-hold=0", "-exit=0")...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	var ended *exec.ExitError
	if err := cmd.Run(); !errors.As(err, &ended) {
		workload.Must(err)
	}
	fmt.Printf("the child ended (%v); the parent lives on\n", cmd.ProcessState)
}
