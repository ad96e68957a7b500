// Package session tracks what one run of the harness owns on a machine: its scratch directories, its labels, its
// cgroups and its share of the CPUs. It also removes them, after the run or after a crash.
package session

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

// sharedTmp is where every user's harness finds the same locks, and where a
// socket's path stays within its limit of about 100 bytes. TMPDIR is neither.
const sharedTmp = "/tmp"

const sessionsDir = "runs"

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}-[0-9a-f]{6}$`)

// A Session is the scratch space of one harness process. The process holds a
// lock on it, so whatever bears the ID of an unlocked session is a leftover.
type Session struct {
	ID string
	// Dir is for large files, and SocketDir for sockets.
	Dir       string
	SocketDir string

	owner  string
	lock   *flock.Flock
	lastID atomic.Int64
}

// Begin starts a session.
func Begin(c *cache.Cache) (*Session, error) {
	unlock, err := lockSessions(c)
	if err != nil {
		return nil, err
	}
	defer unlock()
	random := make([]byte, 3)
	_, _ = rand.Read(random) // never fails
	s := byID(c, fmt.Sprintf("%s-%x", time.Now().UTC().Format("20060102-150405"), random))
	if err := errors.Join(os.Mkdir(s.Dir, 0o700), os.Mkdir(s.SocketDir, 0o700)); err != nil {
		return nil, err
	}
	return s, s.lock.Lock()
}

// Owner identifies this cache on this machine, without revealing its path or the host name.
func Owner(c *cache.Cache) string {
	machine, _ := os.Hostname() // the directory alone will do
	return cache.Key(machine, c.Dir)
}

// Stale returns the sessions whose process has ended without removing them.
func Stale(c *cache.Cache) ([]*Session, error) {
	unlock, err := lockSessions(c)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return slices.DeleteFunc(list(c), (*Session).Alive), nil
}

func list(c *cache.Cache) []*Session {
	entries, _ := os.ReadDir(filepath.Join(c.Dir, sessionsDir)) // no directory, no sessions
	var sessions []*Session
	for _, entry := range entries {
		if idPattern.MatchString(entry.Name()) {
			sessions = append(sessions, byID(c, entry.Name()))
		}
	}
	return sessions
}

func byID(c *cache.Cache, id string) *Session {
	dir := filepath.Join(c.Dir, sessionsDir, id)
	return &Session{
		ID:        id,
		Dir:       dir,
		SocketDir: socketDir(id),
		owner:     Owner(c),
		lock:      flock.New(filepath.Join(dir, "lock")),
	}
}

// lockSessions keeps others from seeing a session that is not yet locked.
func lockSessions(c *cache.Cache) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(c.Dir, sessionsDir), 0o777); err != nil {
		return nil, fmt.Errorf("%w; set CGROUPLAB_CACHE to a directory that you can write", err)
	}
	lock := flock.New(filepath.Join(c.Dir, sessionsDir, "lock"))
	return func() { _ = lock.Close() }, lock.Lock()
}

// Alive reports whether the session's process may still be running. If the lock cannot be tested, the answer is
// yes, so that nothing is taken from a live run.
func (s *Session) Alive() bool {
	probe := flock.New(s.lock.Path())
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// Remove deletes the session's files and releases its lock.
func (s *Session) Remove() error {
	defer s.lock.Close()
	paths, err := s.Contents()
	if err != nil {
		return err
	}
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	if err != nil {
		return err
	}
	// Dir goes last, because it is how clean finds the session.
	for _, dir := range []string{s.SocketDir, s.Dir} {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is kept, since it records a namespace that has not been deleted: %w", dir, err)
		}
	}
	return nil
}

// Ended reports whether id names a session of this cache that is no longer running.
func Ended(c *cache.Cache, id string) bool { return idPattern.MatchString(id) && !byID(c, id).Alive() }

// NamespacePrefix begins the name of a file in Dir that records a namespace in the user's cluster. The file is
// deleted once the namespace has been. Until then the session cannot be removed, so that clean can try again.
const NamespacePrefix = "namespace-"

// OwnDirs returns those of the session's two directories that exist, each checked by OwnDir.
func (s *Session) OwnDirs() ([]string, error) {
	if !idPattern.MatchString(s.ID) || !strings.HasSuffix(s.Dir, "/"+sessionsDir+"/"+s.ID) ||
		s.SocketDir != socketDir(s.ID) {
		return nil, fmt.Errorf("%q and %q are not the directories of the run %q, so they were left alone",
			s.Dir, s.SocketDir, s.ID)
	}
	var dirs []string
	for _, path := range []string{s.Dir, s.SocketDir} {
		dir, err := cache.OwnDir(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// Contents returns the paths in the session's directories that can be deleted: all but the namespace records.
func (s *Session) Contents() ([]string, error) {
	dirs, err := s.OwnDirs()
	var paths []string
	for _, dir := range dirs {
		entries, readErr := os.ReadDir(dir)
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), NamespacePrefix) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, err
}

func socketDir(id string) string { return filepath.Join(sharedTmp, "cgrouplab-"+id) }

// NextID returns a number that is unique in the session, for naming things.
func (s *Session) NextID() int64 { return s.lastID.Add(1) }

// PruneCache removes every entry of the cache, unless a running session may be using them.
func PruneCache(c *cache.Cache) error {
	unlock, err := lockSessions(c)
	if err != nil {
		return err
	}
	defer unlock()
	for _, s := range list(c) {
		if s.Alive() {
			return fmt.Errorf("the run %s is using the cache; try again when it has ended", s.ID)
		}
	}
	return c.Prune()
}
