package cache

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
	"time"

	"github.com/gofrs/flock"
)

// shared is where every user's harness finds the same locks, and where a
// socket's path stays within its limit of about 100 bytes. TMPDIR is neither.
const shared = "/tmp"

const sessionsDir = "runs"

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}-[0-9a-f]{6}$`)

// A Session is the scratch space of one harness process. The process holds a
// lock on it, so whatever bears the ID of an unlocked session is a leftover.
type Session struct {
	ID string
	// Dir is for large files, and Short for sockets.
	Dir   string
	Short string

	lock *flock.Flock
}

// Begin starts a session.
func (c *Cache) Begin() (*Session, error) {
	unlock, err := c.lockSessions()
	if err != nil {
		return nil, err
	}
	defer unlock()
	random := make([]byte, 3)
	_, _ = rand.Read(random) // never fails
	s := c.session(fmt.Sprintf("%s-%x", time.Now().UTC().Format("20060102-150405"), random))
	if err := errors.Join(os.Mkdir(s.Dir, 0o700), os.Mkdir(s.Short, 0o700)); err != nil {
		return nil, err
	}
	return s, s.lock.Lock()
}

// Owner names this cache on this machine, without giving either away.
func (c *Cache) Owner() string {
	machine, _ := os.Hostname() // the directory alone will do
	return Key(machine, c.Dir)
}

// Leftovers returns the sessions whose process has ended without removing them.
func (c *Cache) Leftovers() ([]*Session, error) {
	unlock, err := c.lockSessions()
	if err != nil {
		return nil, err
	}
	defer unlock()
	return slices.DeleteFunc(c.sessions(), (*Session).Alive), nil
}

func (c *Cache) sessions() []*Session {
	entries, _ := os.ReadDir(filepath.Join(c.Dir, sessionsDir)) // no directory, no sessions
	var sessions []*Session
	for _, entry := range entries {
		if idPattern.MatchString(entry.Name()) {
			sessions = append(sessions, c.session(entry.Name()))
		}
	}
	return sessions
}

func (c *Cache) session(id string) *Session {
	dir := filepath.Join(c.Dir, sessionsDir, id)
	return &Session{ID: id, Dir: dir, Short: shortDir(id), lock: flock.New(filepath.Join(dir, "lock"))}
}

// lockSessions keeps others from seeing a session that is not yet locked.
func (c *Cache) lockSessions() (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(c.Dir, sessionsDir), 0o777); err != nil {
		return nil, fmt.Errorf("%w; set CGROUPLAB_CACHE to a folder that you can write", err)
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
	for _, dir := range []string{s.Short, s.Dir} {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is kept, since it records a namespace that has not been deleted: %w", dir, err)
		}
	}
	return nil
}

// Ended reports whether id names a session of this cache that is no longer running.
func (c *Cache) Ended(id string) bool { return idPattern.MatchString(id) && !c.session(id).Alive() }

// NamespacePrefix begins the name of a file in Dir that records a namespace in the user's cluster. The file is
// deleted once the namespace has been. Until then the session cannot be removed, so that clean can try again.
const NamespacePrefix = "namespace-"

// OwnDirs returns those of the session's two directories that exist, each checked by OwnDir.
func (s *Session) OwnDirs() ([]string, error) {
	if !idPattern.MatchString(s.ID) || !strings.HasSuffix(s.Dir, "/"+sessionsDir+"/"+s.ID) || s.Short != shortDir(s.ID) {
		return nil, fmt.Errorf("%q and %q are not the directories of the run %q, so they were left alone", s.Dir, s.Short, s.ID)
	}
	var dirs []string
	for _, path := range []string{s.Dir, s.Short} {
		dir, err := OwnDir(path)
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

func shortDir(id string) string { return filepath.Join(shared, "cgrouplab-"+id) }
