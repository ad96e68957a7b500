package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockPollInterval is how often a lock that another process holds is tried again.
const lockPollInterval = 10 * time.Millisecond

// LockCPU waits for a lock on the machine's CPUs, which all cgrouplab processes share. Ordinary work takes it shared.
// A case that measures time takes it exclusively, and so overlaps with no other work.
func LockCPU(ctx context.Context, exclusive bool) (unlock func(), err error) {
	return lockCPUIn(ctx, sharedTmp, exclusive)
}

func lockCPUIn(ctx context.Context, dir string, exclusive bool) (unlock func(), err error) {
	// Everyone holds the gate while waiting for the lock. Otherwise a stream of shared holders would starve a process
	// that wants it exclusively. Other versions of cgrouplab use the same two files.
	gate, err := lockFile(ctx, filepath.Join(dir, "cgrouplab-door.lock"), true)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	lock, err := lockFile(ctx, filepath.Join(dir, "cgrouplab-cpu.lock"), exclusive)
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

func lockFile(ctx context.Context, path string, exclusive bool) (*flock.Flock, error) {
	// Linux may refuse O_CREAT on another user's file in /tmp, even if it exists.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o444); err == nil {
		_ = errors.Join(f.Chmod(0o444), f.Close()) // opening it again shows any problem
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	try := lock.TryRLockContext
	if exclusive {
		try = lock.TryLockContext
	}
	if _, err := try(ctx, lockPollInterval); err != nil {
		return nil, fmt.Errorf("waiting for other runs on this machine: %w", err)
	}
	return lock, nil
}
