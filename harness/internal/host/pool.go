// Package host finds a place where a case can show its effect: an engine on
// this machine, or one in a guest that it boots.
package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

// A Pool holds the hosts that one session uses.
type Pool struct {
	Cache   *cache.Cache
	Session *cache.Session
	Builder *image.Builder
	// Keep leaves engines, guests and containers up after Close.
	Keep bool

	found, local cache.Memo[string, *engine.Engine]

	// planned holds the guests that auto has chosen so far.
	planned []vm.Spec
	maker   *vm.Maker
	started cache.Memo[vm.Spec, *vm.Guest]

	mu      sync.Mutex
	engines []*engine.Engine
	guests  map[vm.Spec]*vm.Guest
}

// The labels of every container that a session makes.
const (
	runLabel      = "cgrouplab.run"
	ownerLabel    = "cgrouplab.owner"
	deadlineLabel = "cgrouplab.deadline"
)

// Labels returns the labels for a container that will have ended by deadline.
func (p *Pool) Labels(deadline time.Time) map[string]string {
	return map[string]string{runLabel: p.Session.ID, ownerLabel: p.Cache.Owner(), deadlineLabel: deadline.UTC().Format(time.RFC3339)}
}

// Close removes all that the session made and stops all that it started.
func (p *Pool) Close(ctx context.Context) error {
	if p.Keep {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	for _, guest := range p.guests {
		guest.Close()
	}
	errs := make([]error, len(p.engines))
	var wg sync.WaitGroup
	for i, e := range p.engines {
		wg.Go(func() {
			defer e.Close()
			// A private engine's containers go with it, even if it has died.
			if errs[i] = e.Ping(ctx); errs[i] == nil {
				_, errs[i] = removeLabelled(ctx, e, runLabel+"="+p.Session.ID, func(map[string]string) bool { return true })
			}
			if e.Private() {
				errs[i] = nil
			}
		})
	}
	wg.Wait()
	return errors.Join(errors.Join(errs...), engine.Dismantle(ctx, p.Session))
}
