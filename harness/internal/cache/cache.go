// Package cache stores files that are costly to make, such as programs, images and VM snapshots. Several processes
// can use it at once, and any of them may be killed.
package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// lockRetry is how often a lock that another process holds is tried again.
const lockRetry = 10 * time.Millisecond

// A Cache is a directory of entries, grouped by kind.
type Cache struct {
	Dir string
	// Log gets a message for the user at level Info before work that takes a while, and details at level Debug.
	Log *slog.Logger
}

// Open returns the cache in CGROUPLAB_CACHE, or else in the user's cache directory.
func Open(log *slog.Logger) (*Cache, error) {
	dir := os.Getenv("CGROUPLAB_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w; set CGROUPLAB_CACHE to a directory for the cache", err)
		}
		dir = filepath.Join(base, "cgrouplab")
	}
	dir, err := filepath.Abs(dir)
	return &Cache{Dir: dir, Log: log}, err
}

// Key returns a short name for whatever the parts determine.
func Key(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))[:16]
}

// Path returns the directory that an entry has, or would have.
func (c *Cache) Path(kind Kind, name string) string { return filepath.Join(c.Dir, string(kind), name) }

// Has reports whether an entry is whole.
func (c *Cache) Has(kind Kind, name string) bool { return verify(c.Path(kind, name)) == nil }

// Ensure returns the directory of an entry. If the entry is missing, was left
// half made or has been damaged, build fills an empty directory first.
func (c *Cache) Ensure(ctx context.Context, kind Kind, name string, build func(dir string) error) (string, error) {
	if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		return "", fmt.Errorf("%q cannot be the name of a cache entry", name)
	}
	dir := c.Path(kind, name)
	if verify(dir) == nil {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return "", fmt.Errorf("%w; set CGROUPLAB_CACHE to a directory that you can write", err)
	}
	lock := flock.New(dir + lockSuffix)
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return "", err
	}
	defer lock.Close()

	switch err := verify(dir); {
	case err == nil:
		return dir, nil
	case !errors.Is(err, errNoManifest):
		c.Log.Info(fmt.Sprintf("the cached %s/%s is damaged (%v); making it again", kind, name, err))
	}
	if err := removeOwnDir(dir); err != nil {
		return "", err
	}
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		err = build(dir)
	}
	if err == nil {
		err = writeManifest(dir)
	}
	if err != nil {
		return "", errors.Join(err, removeOwnDir(dir))
	}
	return dir, nil
}

// RequireDiskSpace returns an error if the cache's disk has less room than some work needs.
func (c *Cache) RequireDiskSpace(bytes uint64, work string) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(c.Dir, &disk); err != nil {
		return err
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < bytes {
		return fmt.Errorf("%s needs %d MiB of disk in %s, and %d MiB are free; make room, or set CGROUPLAB_CACHE to "+
			"a directory on another disk", work, bytes>>20, c.Dir, free>>20)
	}
	return nil
}

// Invalidate makes the next Ensure build an entry again.
func (c *Cache) Invalidate(kind Kind, name string) {
	_ = os.Remove(filepath.Join(c.Path(kind, name), manifestName)) // already gone is as good
}

// A Kind is a group of entries.
type Kind string

// The kinds of entry.
const (
	Programs  Kind = "programs"
	Images    Kind = "images"
	Tools     Kind = "tools"
	RootFS    Kind = "guest-roots"
	Snapshots Kind = "guest-states"
)

// Kinds lists the kinds of entry.
var Kinds = []Kind{Programs, Images, Tools, RootFS, Snapshots}

// Size returns the disk space that the entries of a kind take.
func (c *Cache) Size(kind Kind) int64 {
	var total int64
	_ = filepath.WalkDir(c.Path(kind, ""), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			total += allocated(entry)
		}
		return nil // what cannot be read is not counted
	})
	return total
}

// Beside each entry there is an empty lock file, and while it is being fetched there may be a scratch directory.
const (
	lockSuffix = ".lock"
	// ScratchSuffix is added to an entry's path to name its scratch directory.
	ScratchSuffix = ".download"
)

// removeEntries deletes only what has one of the cache's lock files beside it. CGROUPLAB_CACHE may name a
// directory in which the user has an images or tools directory of their own.
func (c *Cache) removeEntries(kind Kind) error {
	dir, err := OwnDir(c.Path(kind, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		entry, isLock := strings.CutSuffix(filepath.Join(dir, file.Name()), lockSuffix)
		if info, statErr := file.Info(); statErr != nil || !isLock || !info.Mode().IsRegular() || info.Size() > 0 {
			continue
		}
		removeErr := errors.Join(removeOwnDir(entry), removeOwnDir(entry+ScratchSuffix))
		if removeErr == nil {
			removeErr = os.Remove(entry + lockSuffix)
		}
		err = errors.Join(err, removeErr)
	}
	_ = os.Remove(dir) // this fails, as it should, if the user has files there
	return err
}

// Prune removes every entry. The caller must make sure that no run is using them.
func (c *Cache) Prune() error {
	var errs []error
	for _, kind := range Kinds {
		errs = append(errs, c.removeEntries(kind))
	}
	return errors.Join(errs...)
}
