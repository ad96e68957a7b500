package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Turn waits for a turn at the machine's CPUs, among all the harnesses on it.
// Ordinary turns overlap. One that is taken alone overlaps with no other.
func Turn(ctx context.Context, alone bool) (end func(), err error) {
	// Everyone passes the door first, and it stays shut while someone waits to
	// be alone. Otherwise a stream of ordinary turns would starve them.
	door, err := take(ctx, "cgrouplab-door.lock", true)
	if err != nil {
		return nil, err
	}
	defer door.Close()
	room, err := take(ctx, "cgrouplab-cpu.lock", alone)
	if err != nil {
		return nil, err
	}
	return func() { _ = room.Close() }, nil
}

func take(ctx context.Context, name string, exclusive bool) (*flock.Flock, error) {
	path := filepath.Join(shared, name)
	// Linux may refuse O_CREAT on another user's file here, even if it exists.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o444); err == nil {
		_ = errors.Join(f.Chmod(0o444), f.Close()) // opening it again shows any fault
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	try := lock.TryRLockContext
	if exclusive {
		try = lock.TryLockContext
	}
	if _, err := try(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("waiting for other runs on this machine: %w", err)
	}
	return lock, nil
}
