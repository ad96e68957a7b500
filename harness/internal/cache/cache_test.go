package cache

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestEnsureBuildsOnceAndMendsItself(t *testing.T) {
	c := &Cache{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	var builds atomic.Int32
	ensure := func(when string, want int32) {
		t.Helper()
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				dir, err := c.Ensure(t.Context(), Images, "x", func(dir string) error {
					builds.Add(1)
					return os.WriteFile(filepath.Join(dir, "file"), []byte("whole"), 0o666)
				})
				if got, _ := os.ReadFile(filepath.Join(dir, "file")); err != nil || string(got) != "whole" {
					t.Errorf("%s: got %q, %v", when, got, err)
				}
			})
		}
		wg.Wait()
		if builds.Load() != want {
			t.Errorf("%s: %d builds in all, want %d", when, builds.Load(), want)
		}
	}
	if _, err := c.Ensure(t.Context(), Images, "x", func(string) error {
		return errors.New("interrupted")
	}); err == nil || c.Has(Images, "x") {
		t.Fatal("a failed build counts as whole")
	}
	file, later := filepath.Join(c.Path(Images, "x"), "file"), time.Now().Add(time.Hour)
	ensure("at first", 1)
	_ = os.Chtimes(file, later, later)
	ensure("after a touch", 1)
	_ = errors.Join(os.WriteFile(file, []byte("wrong"), 0o666), os.Chtimes(file, later, later))
	ensure("after damage", 2)
	_ = os.Remove(file)
	ensure("after a loss", 3)
}

func TestFreeKeepsTheUsersOwnFiles(t *testing.T) {
	c := &Cache{Dir: t.TempDir()}
	entry, err := c.Ensure(t.Context(), Images, "x", func(string) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	own := []string{"images/photos/cat.png", "images/.lock", "tools/yarn/main.js", "tools/yarn.lock"}
	for _, name := range own {
		path := filepath.Join(c.Dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("mine"), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Prune(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(entry); err == nil {
		t.Error("the entry was not removed")
	}
	for _, name := range own {
		if _, err := os.Stat(filepath.Join(c.Dir, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestEnsureRefusesANameOutsideItsKind(t *testing.T) {
	c := &Cache{Dir: t.TempDir()}
	for _, name := range []string{"", ".", "..", "../runs", "a/b"} {
		if _, err := c.Ensure(t.Context(), Images, name, func(string) error { return nil }); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestADirectoryOfAnotherUserIsNotOurs(t *testing.T) {
	if dir, err := dirOwnedBy(os.Geteuid()+1, t.TempDir()); err == nil {
		t.Errorf("%s was accepted", dir)
	}
}
