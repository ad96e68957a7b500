package host

import (
	"context"
	"fmt"
	"io"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
)

// Open returns a target's engine, and its VM, which it starts, if it has one.
func (p *Pool) Open(ctx context.Context, t Target) (*engine.Engine, *vm.VM, error) {
	if t.Host() == Local {
		e, err := p.Local(ctx, t.Engine)
		return e, nil, err
	}
	machine, err := p.VM(ctx, t.VM)
	if err != nil {
		return nil, nil, err
	}
	e, err := machine.Engine(ctx, t.Engine)
	if err == nil {
		e.Fetch = func(ctx context.Context, ref string) (io.ReadCloser, error) {
			return p.ExportImage(ctx, ref, t.VM.Arch)
		}
	}
	return e, machine, err
}

// VMs returns the session's VM manager.
func (p *Pool) VMs() *vm.Manager {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.vmManager == nil {
		local := func(ctx context.Context) (*engine.Engine, error) { return p.Local(ctx, "") }
		p.vmManager = &vm.Manager{Builder: p.Builder, Session: p.Session, Local: local, Keep: p.Keep}
		p.vms = map[vm.Spec]*vm.VM{}
	}
	return p.vmManager
}

// VM returns a running VM. One that has failed is not tried again.
func (p *Pool) VM(ctx context.Context, spec vm.Spec) (*vm.VM, error) {
	return p.started.Do(spec, func() (*vm.VM, error) {
		machine, err := p.VMs().Start(ctx, spec)
		if err == nil {
			p.vms[spec] = machine
		}
		return machine, err
	})
}

// Release ends a target's VM, if it has one, to free its memory and CPUs.
func (p *Pool) Release(t Target) {
	if machine := p.vms[t.VM]; machine != nil && !p.Keep {
		machine.Close()
		delete(p.vms, t.VM)
		p.started.Forget(t.VM)
	}
}

// ExportImage gets an image for a VM, which has no route to a registry, from
// whichever engine of this machine holds it, or else from its registry.
func (p *Pool) ExportImage(ctx context.Context, ref, arch string) (io.ReadCloser, error) {
	for _, name := range engine.Names {
		if e, err := p.running(ctx, name); err == nil {
			if _, err := e.ImageFor(ctx, ref, arch); err == nil {
				return e.Save(ctx, ref, arch)
			}
		}
	}
	e, err := p.Local(ctx, "")
	if err != nil {
		return nil, err
	}
	// An engine that pulled an image for another architecture would give it the tag that its user means for their own.
	// An image that was built here is not replaced by whatever a registry has under the same name.
	if held, heldErr := e.Image(ctx, ref); arch != e.Info.Host.Arch && (heldErr != nil || held.Pulled) {
		p.Cache.Log.Info("pulling " + ref + " for " + arch)
		archive, _, err := image.Pull(ctx, ref, arch)
		if err != nil {
			return nil, fmt.Errorf("the image %s could not be pulled for %s: %w; check its name", ref, arch, err)
		}
		return archive, nil
	}
	if _, err := e.EnsurePulled(ctx, ref, arch); err != nil {
		return nil, err
	}
	return e.Save(ctx, ref, arch)
}
