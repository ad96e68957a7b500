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
	write = flag.String("write", synced,
		"how to write -file: synced (fsync after each step), buffered, flushed (buffered, and then sync) or direct")
	rereads = flag.Int("rereads", 0, "read -file this many times after writing it")
	read    = flag.String("read", "", "only read the file at this `path`, once")
	direct  = flag.Bool("direct", false, "read -read and -rereads from the disk, and not through the page cache")
	perFD   = workload.SizeFlag("per-fd", 0,
		"take this `size` for each file that the hard ulimit lets it open, up to -max")
	lookups = flag.Int("lookups", 0, "only look up this many files that do not exist")
	spike   = workload.SizeFlag("spike", 0, "after -hold, take this `size` at once")
	exit    = flag.Int("exit", 0, "exit with this `code`")
)

func main() {
	workload.Start("memhog touches memory in steps until it reaches its ceiling or is killed.")
	workload.Require(*step > 0, "-step must be above 0")
	workload.Require(*write == synced || *write == buffered || *write == flushed || *write == unbuffered,
		"-write must be synced, buffered, flushed or direct")
	workload.Require(*write != unbuffered || *step%block == 0 && *ceiling%block == 0,
		"with -write=direct, -step and -max must be multiples of %v", block)
	workload.Require(*lookups >= 0 && *lookups <= maxLookups, "-lookups must be from 0 to %d", maxLookups)
	if *perFD > 0 {
		var files syscall.Rlimit
		workload.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
		*ceiling = workload.Size(min(float64(*ceiling), float64(files.Max)*float64(*perFD)))
	}
	var total workload.Size
	switch {
	case *lookups > 0:
		lookUpMissingFiles(*lookups)
	case *read != "":
		workload.Must(readFile(*read))
	case *child:
		delegate()
	case *file != "":
		total = writeFile(*file)
	default:
		total = grow(touch)
	}
	// A value that is not reported again is not known to have held.
	for end := time.Now().Add(*hold); time.Now().Before(end); time.Sleep(min(250*time.Millisecond, time.Until(end))) {
		if total > 0 {
			workload.Report("allocated=%d", total)
		}
	}
	if *spike > 0 {
		workload.Must(touch(*spike))
		workload.Report("allocated=%d", total+*spike)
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
