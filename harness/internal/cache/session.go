package cache

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// Alive reports whether the session of that ID is still running.
func (c *Cache) Alive(id string) bool { return idPattern.MatchString(id) && c.session(id).Alive() }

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
	return &Session{ID: id, Dir: dir, Short: filepath.Join(shared, "cgrouplab-"+id), lock: flock.New(filepath.Join(dir, "lock"))}
}

// lockSessions keeps others from seeing a session that is not yet locked.
func (c *Cache) lockSessions() (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(c.Dir, sessionsDir), 0o777); err != nil {
		return nil, fmt.Errorf("%w; set CGROUPLAB_CACHE to a folder that you can write", err)
	}
	lock := flock.New(filepath.Join(c.Dir, sessionsDir, "lock"))
	return func() { _ = lock.Close() }, lock.Lock()
}

// Alive reports whether the session's process still runs.
func (s *Session) Alive() bool {
	probe := flock.New(s.lock.Path())
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// Remove deletes the session's files.
func (s *Session) Remove() error {
	return errors.Join(os.RemoveAll(s.Short), os.RemoveAll(s.Dir), s.lock.Close())
}
