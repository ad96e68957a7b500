// Package host finds a place where a case can show its effect: an engine on
// this machine, or one in a guest that it boots.
package host

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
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
	// Kept holds a command that reaches each further thing which Keep leaves up.
	Kept []string
	// Serial numbers the things that need a name of their own in the session.
	Serial atomic.Int64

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
	// HelperLabel marks a container that has cgroups to remove before it goes.
	HelperLabel = "cgrouplab.helper"
	// SenderLabel marks one that has joined another's network, and has to go first.
	SenderLabel = "cgrouplab.sender"
)

// Labels returns the labels for a container that will have ended by deadline.
func (p *Pool) Labels(deadline time.Time) map[string]string {
	return map[string]string{runLabel: p.Session.ID, ownerLabel: p.Cache.Owner(), deadlineLabel: deadline.UTC().Format(time.RFC3339)}
}

// Close removes all that the session made and stops all that it started.
func (p *Pool) Close(ctx context.Context) error {
	if p.Keep && len(p.engines)+len(p.guests)+len(p.Kept) > 0 {
		p.tellKept()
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
			e := e.Afresh() // it may only have stalled
			defer e.Close()
			// A private engine's containers go with it, even if it has died.
			if errs[i] = e.Check(ctx); errs[i] == nil {
				_, errs[i] = removeLabelled(ctx, e, runLabel+"="+p.Session.ID, func(engine.Listed) bool { return true })
			}
			if e.Private() {
				errs[i] = nil
			}
		})
	}
	wg.Wait()
	left, err := errors.Join(errs...), engine.Teardown(ctx, p.Session)
	// Containers that are left may yet make their parents again, so Clean has to know of the session.
	if left != nil {
		err = errors.Join(left, err, os.MkdirAll(p.Session.Dir, 0o700))
	}
	return err
}

// tellKept says how to look at what the session leaves up.
func (p *Pool) tellKept() {
	list := "ps --all --filter label=" + runLabel + "=" + p.Session.ID
	p.Cache.Say("these stay up until cgrouplab clean, and their containers for an hour at most:")
	for _, e := range p.engines {
		p.Cache.Say("  %s %s %s %s", e.Name(), map[string]string{engine.Docker: "--host", engine.Podman: "--url"}[e.Name()], e.Address, list)
	}
	for _, command := range p.Kept {
		p.Cache.Say("  %s", command)
	}
	for spec, guest := range p.guests {
		guest.Disconnect()
		p.Cache.Say("  cgrouplab vm shell --attach %s    # %s", guest.Socket(), spec)
	}
}
