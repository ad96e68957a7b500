//go:build go1.22 && linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

// The values of -write. A page that is still dirty cannot be reclaimed, so unless writes are synced, the speed of the
// disk can decide the outcome.
const (
	synced     = "synced"
	buffered   = "buffered"
	flushed    = "flushed"
	unbuffered = "direct"
)

const (
	// block is a size to which direct I/O is aligned on any disk.
	block      = 4 * workload.KiB
	chunkSize  = 256 * workload.KiB
	maxLookups = 10_000_000
)

// newChunk returns a buffer that begins at a page, as direct I/O needs.
func newChunk() []byte {
	chunk, err := syscall.Mmap(-1, 0, int(chunkSize), syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE)
	workload.Must(err)
	return chunk
}

// writeFile grows a file in steps, and reports how long that took.
func writeFile(path string) workload.Size {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "memhog"+strconv.FormatInt(time.Now().UnixNano(), 10))
	}
	flags := os.O_RDWR | os.O_CREATE | os.O_TRUNC
	if *write == unbuffered {
		flags |= syscall.O_DIRECT
	}
	f, err := os.OpenFile(path, flags, 0o666)
	workload.Must(err)
	// Unlike fsync, sync leaves the writing to the kernel's own threads, as ordinary writeback does.
	flush := func() {
		if *write == flushed {
			syscall.Sync()
		}
	}
	flush() // so that what others have written is not timed
	chunk, start := newChunk(), time.Now()
	total := grow(func(size workload.Size) error { return extend(f, chunk, size) })
	flush()
	workload.Report("write_ms=%d", time.Since(start).Milliseconds())
	if *write == buffered {
		return total
	}
	workload.Must(forget(f))
	for range *rereads {
		workload.Must(readFile(path))
	}
	workload.Report("flushed=1")
	return total
}

func extend(f *os.File, chunk []byte, size workload.Size) error {
	for left := int(size); left > 0; left -= len(chunk) {
		if _, err := f.Write(chunk[:min(left, len(chunk))]); err != nil {
			return err
		}
	}
	if *write == synced {
		return f.Sync()
	}
	return nil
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
	flags := os.O_RDONLY
	if *direct {
		flags |= syscall.O_DIRECT
	}
	f, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	chunk, start, total := newChunk(), time.Now(), 0
	defer func() { workload.Must(syscall.Munmap(chunk)) }()
	for err == nil {
		var n int
		n, err = f.Read(chunk)
		total += n
	}
	fmt.Println("read", workload.Size(total))
	workload.Report("read_ms=%d", time.Since(start).Milliseconds())
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// lookUpMissingFiles has the kernel remember, in a directory entry each, that some files do not exist.
func lookUpMissingFiles(count int) {
	for i := 1; i <= count; i++ {
		if err := syscall.Access("/tmp/missing-"+strconv.Itoa(i), 0); !errors.Is(err, syscall.ENOENT) {
			workload.Must(err)
		}
		if i%10_000 == 0 || i == count {
			workload.Report("lookups=%d", i)
		}
	}
	fmt.Println("looked up", count, "missing files")
}
