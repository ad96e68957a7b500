// Package host chooses where a case runs: on an engine of this machine, or in a VM that it boots.
package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
)

// A Pool holds the hosts that one session uses.
type Pool struct {
	Cache   *cache.Cache
	Session *session.Session
	Builder *image.Builder
	// Keep leaves engines, VMs and containers up after Close.
	Keep bool
	// Kept holds a command to reach each other thing that Keep leaves running.
	Kept []string

	found, local cache.Memo[string, *engine.Engine]

	// planned holds the VMs that auto has chosen so far, and warned what it has said about them.
	planned   []vm.Spec
	warned    []string
	vmManager *vm.Manager
	started   cache.Memo[vm.Spec, *vm.VM]

	mu      sync.Mutex
	engines []*engine.Engine
	vms     map[vm.Spec]*vm.VM
}

// Close removes all that the session made and stops all that it started.
func (p *Pool) Close(ctx context.Context) error {
	if p.Keep && len(p.engines)+len(p.vms)+len(p.Kept) > 0 {
		p.logKept()
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	for _, machine := range p.vms {
		machine.Close()
	}
	errs := make([]error, len(p.engines))
	var wg sync.WaitGroup
	for i, e := range p.engines {
		wg.Go(func() {
			e := e.Reset() // it may only have stalled
			defer e.Close()
			// An ephemeral daemon's containers are removed with it, even if it has died.
			errs[i] = e.CheckHealth(ctx)
			if errs[i] == nil {
				_, errs[i] = removeLabelled(ctx, e, session.RunLabel+"="+p.Session.ID,
					func(engine.Listed) bool { return true })
			}
			if e.IsEphemeral() {
				errs[i] = nil
			}
		})
	}
	wg.Wait()
	left, err := errors.Join(errs...), session.Teardown(ctx, p.Session)
	// Remaining containers may recreate their parent cgroups, so the session is kept for Clean.
	if left != nil {
		err = errors.Join(left, err, os.MkdirAll(p.Session.Dir, 0o700))
	}
	return err
}

// logKept says how to look at what the session leaves up.
func (p *Pool) logKept() {
	list := "ps --all --filter label=" + session.RunLabel + "=" + p.Session.ID
	p.Cache.Log.Info("these stay up until cgrouplab clean, and their containers for an hour at most:")
	for _, e := range p.engines {
		p.Cache.Log.Info(fmt.Sprintf("  %s %s %s %s", e.Name(),
			map[string]string{engine.Docker: "--host", engine.Podman: "--url"}[e.Name()], e.Address, list))
	}
	for _, command := range p.Kept {
		p.Cache.Log.Info(fmt.Sprintf("  %s", command))
	}
	for spec, machine := range p.vms {
		machine.Disconnect()
		p.Cache.Log.Info(fmt.Sprintf("  cgrouplab vm shell --attach %s    # %s", machine.Socket(), spec))
	}
}
