package session

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

func TestALiveSessionIsNoLeftover(t *testing.T) {
	c := &cache.Cache{Dir: t.TempDir()}
	s, err := Begin(c)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Remove()
	if left, _ := Stale(c); len(left) != 0 || Ended(c, s.ID) || PruneCache(c) == nil {
		t.Errorf("while it lives, the leftovers are %v", left)
	}
	_ = s.lock.Close() // as the kernel does at its death
	if left, _ := Stale(c); len(left) != 1 || !Ended(c, s.ID) || Ended(c, "") {
		t.Errorf("after its death, the leftovers are %v", left)
	}
}

func TestASessionOutlivesItsNamespaceRecord(t *testing.T) {
	c := &cache.Cache{Dir: t.TempDir()}
	s, err := Begin(c)
	if err != nil {
		t.Fatal(err)
	}
	record := filepath.Join(s.Dir, NamespacePrefix+"x")
	if err := os.WriteFile(record, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err = s.Remove()
	if left, _ := Stale(c); err == nil || len(left) != 1 {
		t.Fatalf("got %v, and the leftovers %v", err, left)
	}
	err = errors.Join(os.Remove(record), s.Remove())
	if left, _ := Stale(c); err != nil || len(left) != 0 {
		t.Errorf("got %v, and the leftovers %v", err, left)
	}
}

func TestAnExclusiveCPULockWaitsForOthers(t *testing.T) {
	dir := t.TempDir()
	lock := func(exclusive bool, timeout time.Duration) (func(), error) {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		return lockCPUIn(ctx, dir, exclusive)
	}
	first, firstErr := lock(false, time.Minute)
	second, secondErr := lock(false, time.Minute)
	if err := errors.Join(firstErr, secondErr); err != nil {
		t.Fatal(err)
	}
	first()
	if _, err := lock(true, 50*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("beside a shared lock, got %v", err)
	}
	second()
	unlock, err := lock(true, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	if _, err := lock(false, 50*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("beside an exclusive lock, got %v", err)
	}
}
