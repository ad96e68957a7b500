package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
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
		e, err := engine.Find(ctx, name)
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
	}
	if e.Info.Snap {
		e.Log.Info("this Docker is the snap, which cannot start a container with no-new-privileges, so containers " +
			"run without that")
	}
	if e.Info.SELinux && e.IsEphemeral() {
		e.Log.Info("SELinux has no labels for the ephemeral podman's store, so its containers run with label=disable; " +
			"to keep the labels, run systemctl --user start podman.socket")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.engines = append(p.engines, e)
}
