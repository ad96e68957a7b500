package session

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

// A fakeMachine records what a teardown does to it.
type fakeMachine struct {
	system
	session *Session
	mounts  []string
	actions []string
}

func newFakeMachine(t *testing.T) *fakeMachine {
	t.Helper()
	sess, err := Begin(&cache.Cache{Dir: t.TempDir()})
	must(t, err)
	short := sess.SocketDir
	t.Cleanup(func() { must(t, os.RemoveAll(short)) })
	m := &fakeMachine{session: sess, mounts: []string{"/", "/home", sess.Dir + "-other"}}
	m.system = system{
		cgroupRoot:  t.TempDir(),
		killSession: func(string) {},
		cgroupPids:  func(string) ([]int, error) { return []int{42}, nil },
		kill:        func(int, func() bool) { m.actions = append(m.actions, "kill") },
		removeCgroup: func(dir string) error {
			m.actions = append(m.actions, "rmdir "+dir)
			return os.Remove(dir)
		},
		mountPoints: func(under string) ([]string, error) {
			return slices.DeleteFunc(slices.Clone(m.mounts), func(p string) bool {
				return !strings.HasPrefix(p, under+"/")
			}), nil
		},
		unmount: func(mountPoint string) error {
			m.actions = append(m.actions, "unmount "+mountPoint)
			m.mounts = slices.DeleteFunc(m.mounts, func(p string) bool { return p == mountPoint })
			return nil
		},
	}
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTeardownRemovesOnlyTheSessionsMountsAndCgroups(t *testing.T) {
	m := newFakeMachine(t)
	dir, own := m.session.Dir, m.cgroupRoot+"/memory"+m.session.EngineCgroup()
	m.mounts = append(m.mounts, dir+"/a", dir+"/a/b", m.session.SocketDir+"/netns")
	must(t, errors.Join(os.MkdirAll(own, 0o700),
		os.MkdirAll(m.cgroupRoot+"/memory/cgrouplab-20200101-000000-abcdef", 0o700)))
	must(t, m.release(m.session))
	want := []string{
		"kill", "rmdir " + own, "unmount " + dir + "/a/b", "unmount " + dir + "/a",
		"unmount " + m.session.SocketDir + "/netns",
	}
	if !slices.Equal(m.actions, want) {
		t.Errorf("got %q, want %q", m.actions, want)
	}
}

func TestTeardownChangesNothingWhenInDoubt(t *testing.T) {
	replaceWithLink := func(t *testing.T, path, target string) {
		must(t, errors.Join(os.RemoveAll(path), os.Symlink(target, path)))
	}
	for name, damage := range map[string]func(*testing.T, *fakeMachine){
		"a directory is a link to the root": func(t *testing.T, m *fakeMachine) {
			replaceWithLink(t, m.session.SocketDir, "/")
		},
		"a directory is a link to itself": func(t *testing.T, m *fakeMachine) {
			replaceWithLink(t, m.session.SocketDir, m.session.SocketDir)
		},
		"a parent cannot be resolved": func(t *testing.T, m *fakeMachine) {
			replaceWithLink(t, filepath.Dir(m.session.Dir), filepath.Dir(m.session.Dir))
		},
		"a directory is empty text": func(_ *testing.T, m *fakeMachine) { m.session.Dir = "" },
		"a directory is another's name": func(_ *testing.T, m *fakeMachine) {
			m.session.Dir = filepath.Dir(m.session.Dir)
		},
		"the ID is empty":     func(_ *testing.T, m *fakeMachine) { m.session.ID = "" },
		"the ID is a pattern": func(_ *testing.T, m *fakeMachine) { m.session.ID = "*" },
		"the mounts cannot be listed": func(_ *testing.T, m *fakeMachine) {
			m.mountPoints = func(string) ([]string, error) { return m.mounts, errors.New("unreadable") }
		},
		"the list holds other mounts": func(_ *testing.T, m *fakeMachine) {
			m.mountPoints = func(string) ([]string, error) { return m.mounts, nil }
		},
		"a cgroup is a link": func(t *testing.T, m *fakeMachine) {
			replaceWithLink(t, m.cgroupRoot+m.session.EngineCgroup(), t.TempDir())
		},
		"a hierarchy is a link to elsewhere": func(t *testing.T, m *fakeMachine) {
			elsewhere := t.TempDir()
			must(t, os.Mkdir(elsewhere+m.session.EngineCgroup(), 0o700))
			replaceWithLink(t, m.cgroupRoot+"/memory", elsewhere)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFakeMachine(t)
			damage(t, m)
			if err := m.release(m.session); err == nil || m.actions != nil {
				t.Errorf("got %v after %q", err, m.actions)
			}
		})
	}
}

func TestTeardownFailsWhileAMountRemains(t *testing.T) {
	m := newFakeMachine(t)
	m.mounts = append(m.mounts, m.session.Dir+"/data")
	m.unmount = func(string) error { return os.ErrPermission }
	if err := m.release(m.session); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
