//go:build go1.22 && linux

package main

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

// extend writes to a file and then to its disk. A page that is still dirty cannot
// be reclaimed, so without that the speed of the disk would decide the outcome.
func extend(f *os.File, size workload.Size) error {
	chunk := make([]byte, 256*workload.KiB)
	for left := int(size); left > 0; left -= len(chunk) {
		if _, err := f.Write(chunk[:min(left, len(chunk))]); err != nil {
			return err
		}
	}
	return f.Sync()
}

// forget drops a file's clean pages from the cache, so that the next read is its first.
func forget(f *os.File) error {
	const dontNeed = 4 // POSIX_FADV_DONTNEED
	if _, _, errno := syscall.Syscall6(syscall.SYS_FADVISE64, f.Fd(), 0, 0, dontNeed, 0, 0); errno != 0 {
		return os.NewSyscallError("fadvise", errno)
	}
	return nil
}

func readFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	n, err := io.Copy(io.Discard, f)
	fmt.Println("read", workload.Size(n))
	return err
}

func create(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return os.CreateTemp(path, "memhog")
	}
	return os.Create(path)
}
