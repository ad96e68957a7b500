//go:build linux

// Package nofile keeps the limit on open files with which the process was started.
//
// Package syscall raises the soft limit when it is initialized, and does not tell what it was. Go initializes packages
// in the order of their import paths as far as their imports allow, so this package comes first as long as it imports
// nothing but unsafe.
package nofile

import _ "unsafe" // for go:linkname

// A Limit is laid out like syscall.Rlimit.
type Limit struct{ Soft, Hard uint64 }

// prlimit is the function that package syscall keeps for golang.org/x/sys/unix.
//
//go:linkname prlimit syscall.prlimit
func prlimit(pid, resource int, newLimit, old *Limit) error

// AtStart is the limit, or nil if it could not be read.
var AtStart = func() *Limit {
	const rlimitNofile = 7
	var limit Limit
	if prlimit(0, rlimitNofile, nil, &limit) != nil {
		return nil
	}
	return &limit
}()
