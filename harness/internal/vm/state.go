package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/link"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The files of a state.
const (
	diskName    = "disk.qcow2"
	swapName    = "swap.qcow2"
	payloadName = "payload.tar"
	memoryName  = "memory"
	enginesName = "engines.json"
)

// How long a cold boot may take. An emulated one now and then hangs for good, so
// the first is given up early. The second allows for a machine that is only slow.
const (
	acceleratedBoot    = 90 * time.Second
	firstEmulatedBoot  = 2 * time.Minute
	secondEmulatedBoot = 6 * time.Minute
)

// A Maker prepares and starts guests for one session.
type Maker struct {
	Builder *image.Builder
	Session *cache.Session
	// Local returns an engine on this machine, and Labels those for its containers.
	Local  func(context.Context) (*engine.Engine, error)
	Labels func(deadline time.Time) map[string]string
	// Keep lets guests outlive the harness.
	Keep bool

	started atomic.Int32
}

// prepare returns a machine whose state is in the cache. It falls back to
// emulation, and remembers to, if a guest boots only that way.
func (m *Maker) prepare(ctx context.Context, spec Spec) (machine, error) {
	c := m.Builder.Cache
	qemu, err := QEMU(ctx)
	if err != nil {
		return machine{}, err
	}
	root, err := m.root(ctx, spec)
	if err != nil {
		return machine{}, err
	}
	files, err := m.payload(ctx, spec)
	if err != nil {
		return machine{}, err
	}
	// A root that was built again has other blocks under the same name.
	modified := func(file string) string {
		if info, err := os.Stat(file); err == nil {
			return info.ModTime().UTC().String()
		}
		return ""
	}
	attempt := func(accelerator string) (machine, error) {
		mach := machine{spec: spec, accelerator: accelerator, root: root}
		key := cache.Key(qemu, bootScript, spec.roleScript(), spec.String(), modified(filepath.Join(root, "root.img")), modified(spec.Kubelet), fmt.Sprint(files, mach.args("", false)))
		_, err := c.Ensure(ctx, cache.States, key, func(dir string) error {
			mach.state = dir
			return m.saveState(ctx, mach, files)
		})
		mach.state = c.Path(cache.States, key)
		return mach, err
	}
	first := accelerator(c)
	mach, err := attempt(first)
	if err == nil || first == emulation || ctx.Err() != nil {
		return mach, err
	}
	c.Say("the guest did not boot with %s, so trying emulation", first)
	if mach, err = attempt(emulation); err == nil {
		_, err = c.Ensure(ctx, cache.States, brokenAccelerator, func(string) error { return nil })
	}
	return mach, err
}

// Prepare does all that Start would have to do first.
func (m *Maker) Prepare(ctx context.Context, spec Spec) error {
	_, err := m.prepare(ctx, spec)
	return err
}

// saveState boots a machine, asks its engines what they are, and saves it.
func (m *Maker) saveState(ctx context.Context, mach machine, files []image.File) error {
	c := m.Builder.Cache
	if err := c.Require(1<<30, "saving a guest"); err != nil {
		return err
	}
	c.Say("booting %s to save its state, once: it takes up to a minute and about 500 MB of disk", mach.spec)
	save := func(g *Guest) error { return g.monitor.save(ctx) }
	if mach.accelerator != emulation {
		return m.boot(ctx, mach, files, acceleratedBoot, save)
	}
	if err := m.boot(ctx, mach, files, firstEmulatedBoot, save); !errors.As(err, new(slowBoot)) {
		return err
	}
	c.Say("%s is not ready after %v, so it boots once more", mach.spec, firstEmulatedBoot)
	return m.boot(ctx, mach, files, secondEmulatedBoot, save)
}

// TimeBoot returns how long a guest takes to be ready without a saved state.
func (m *Maker) TimeBoot(ctx context.Context, spec Spec) (took time.Duration, err error) {
	mach, err := m.prepare(ctx, spec)
	if err != nil {
		return 0, err
	}
	files, err := m.payload(ctx, spec)
	if err != nil {
		return 0, err
	}
	if mach.state, err = os.MkdirTemp(m.Session.Dir, "boot"); err != nil {
		return 0, err
	}
	start := time.Now()
	err = m.boot(ctx, mach, files, secondEmulatedBoot, func(*Guest) error { took = time.Since(start); return nil })
	return took, err
}

// A slowBoot is the error of a boot that ran out of time.
type slowBoot struct{ error }

// boot boots a machine on new disks, and calls ready once its engines answer.
func (m *Maker) boot(ctx context.Context, mach machine, files []image.File, limit time.Duration, ready func(*Guest) error) error {
	if err := makeDisks(ctx, mach, files); err != nil {
		return err
	}
	late := fmt.Errorf("it was not ready after %v", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	g, err := m.launch(ctx, mach, false)
	if err != nil {
		return err
	}
	defer g.Close()
	if err = g.connect(ctx, link.SetupPort); err == nil {
		err = g.recordEngines(ctx)
	}
	if err == nil {
		err = ready(g)
	}
	if err == nil {
		return nil
	}
	if err = g.Failure("did not boot: " + err.Error()); errors.Is(context.Cause(ctx), late) {
		return slowBoot{err}
	}
	return err
}

// recordEngines stores what the guest's engines say of themselves. Every restored
// guest is this one, and under emulation the asking takes seconds.
func (g *Guest) recordEngines(ctx context.Context) error {
	for _, name := range g.spec.Engines() {
		e, err := g.Engine(ctx, name)
		if err != nil {
			return err
		}
		info := e.Info
		info.Swap = new(g.spec.Swap > 0) // boot.sh fails if it cannot turn it on
		if err := g.Describe(&info.Host); err != nil {
			return err
		}
		g.infos[name] = &info
	}
	data, err := json.Marshal(g.infos)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(g.state, enginesName), data, 0o666)
}

// Describe adds to a host's facts those that are the guest's own.
func (g *Guest) Describe(h *result.Host) (err error) {
	h.Spec, h.Accelerator, h.Emulated = g.spec.String(), g.accelerator, g.accelerator == emulation
	h.Packages, err = packages(g.root)
	return err
}

// Engines returns the engines that a guest has.
func (s Spec) Engines() []string {
	switch {
	case s.Kubelet != "":
		return nil
	case s.Rootless:
		return []string{engine.Podman}
	}
	return engine.Names
}
