package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// Local returns the user's engine of that name, or starts an ephemeral daemon if the engine is installed but not
// running. Without a name it returns the preferred engine.
func (p *Pool) Local(ctx context.Context, name string) (*engine.Engine, error) {
	return p.local.Do(name, func() (*engine.Engine, error) {
		if name == "" {
			return p.anyLocal(ctx)
		}
		e, err := p.running(ctx, name)
		if errors.Is(err, engine.ErrNotRunning) {
			if e, err = engine.StartEphemeral(ctx, name, p.Session, p.Keep); err == nil {
				p.Cache.Log.Info(fmt.Sprintf("%s is installed but not running, so this run has an ephemeral daemon",
					name))
				p.register(e)
			}
		}
		return e, err
	})
}

// anyLocal prefers an engine that is running to one that it would have to start.
func (p *Pool) anyLocal(ctx context.Context) (*engine.Engine, error) {
	for _, name := range engine.Names {
		// An engine that the user has named is never replaced by another.
		if e, err := p.running(ctx, name); err == nil || errors.As(err, new(engine.NamedError)) {
			return e, err
		}
	}
	var errs []error
	for _, name := range engine.Names {
		e, err := p.Local(ctx, name)
		if err == nil {
			return e, nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func (p *Pool) running(ctx context.Context, name string) (*engine.Engine, error) {
	return p.found.Do(name, func() (*engine.Engine, error) {
		e, err := engine.Find(ctx, name, p.Cache)
		if err == nil {
			p.register(e)
		}
		return e, err
	})
}

// register completes a local engine's facts, and adds it to those that Close closes.
func (p *Pool) register(e *engine.Engine) {
	e.Info.Host.Spec, e.Log = Local, p.Cache.Log
	e.Log.Debug("connect to engine", "engine", e.Name(), "address", e.Address, "version", e.Info.Host.EngineVersion)
	if strings.HasPrefix(e.Address, "unix://") {
		addKernelFacts(&e.Info, os.DirFS("/"), os.Getuid())
		// This machine can itself be emulated. QEMU gives this vendor only when it has no accelerator.
		e.Info.Host.Emulated = cpuid.CPU.HypervisorVendorID == cpuid.QEMU
	}
	if e.Info.Snap {
		e.Log.Info("this Docker is the snap, which cannot start a container with no-new-privileges, so containers " +
			"run without that")
	}
	if e.Info.SELinux && e.IsEphemeral() {
		e.Log.Info("SELinux has no labels for the ephemeral podman's store, so its containers run with " +
			"label=disable; to keep the labels, run systemctl --user start podman.socket")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.engines = append(p.engines, e)
}

// UsersEngines returns those of the named engines, or of all, that may hold the user's own containers. It starts no
// ephemeral daemon, which would hold none.
func (p *Pool) UsersEngines(ctx context.Context, names []string) ([]*engine.Engine, error) {
	var found []*engine.Engine
	var errs []error
	for _, name := range engine.Names {
		if len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		e, err := p.running(ctx, name)
		if name == engine.Podman && errors.Is(err, engine.ErrNotRunning) {
			if e, err = engine.ServeUsersPodman(ctx, p.Session); err == nil {
				p.register(e)
			}
		}
		if err == nil {
			err = e.Confirm()
		}
		switch {
		case err == nil:
			found = append(found, e)
		case len(names) > 0 || errors.As(err, new(engine.NamedError)):
			return nil, err
		case !errors.Is(err, engine.ErrNotRunning) && !errors.Is(err, engine.ErrNotInstalled):
			p.Cache.Log.Info(fmt.Sprintf("%s is left out: %v", name, err))
		}
		errs = append(errs, err)
	}
	if found == nil {
		return nil, errors.Join(errs...)
	}
	return found, nil
}
