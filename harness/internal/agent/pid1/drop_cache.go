//go:build linux

package main

import (
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
)

// dropCache drops the files of the container's image from the page cache, and no others. The kernel keeps the pages
// that a process has mapped.
func dropCache() error {
	const dontNeed = 4 // POSIX_FADV_DONTNEED
	return filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || slices.Contains([]string{"/proc", "/sys", "/dev"}, path) {
			return filepath.SkipDir // what cannot be read stays cached
		}
		if entry.Type().IsRegular() {
			fd := open(path)
			_, _, _ = syscall.Syscall6(syscall.SYS_FADVISE64, uintptr(fd), 0, 0, dontNeed, 0, 0)
			closeAll(fd)
		}
		return nil
	})
}
