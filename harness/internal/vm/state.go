package vm

import (
	"context"
	"debug/elf"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/link"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

//go:embed boot.sh
var bootScript string

// The files of a state.
const (
	diskName    = "disk.qcow2"
	swapName    = "swap.qcow2"
	payloadName = "payload.tar"
	memoryName  = "memory"
	enginesName = "engines.json"
)

// How long a cold boot may take.
const (
	acceleratedBoot = 90 * time.Second
	emulatedBoot    = 6 * time.Minute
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
	disk, err := os.Stat(filepath.Join(root, "root.img"))
	if err != nil {
		return machine{}, err
	}
	attempt := func(accelerator string) (machine, error) {
		mach := machine{spec: spec, accelerator: accelerator, root: root}
		key := cache.Key(qemu, bootScript, spec.String(), disk.ModTime().UTC().String(), fmt.Sprint(files, mach.args("", false)))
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

// payload returns the programs that a guest needs beyond its root.
func (m *Maker) payload(ctx context.Context, spec Spec) ([]image.File, error) {
	wire, err := m.Builder.Program(ctx, image.Wire, arch)
	files := []image.File{{Path: "/cgrouplab/wire", Source: wire.Path}}
	if name, version, pinned := strings.Cut(spec.Runtime, "@"); pinned && err == nil {
		dir, err := m.Builder.Tools.Conda(ctx, "linux-64", name, version)
		if err != nil {
			return nil, fmt.Errorf("%s %s comes from conda-forge, and could not be had: %w", name, version, err)
		}
		runtime, err := withLibraries(dir, name)
		return append(files, runtime...), err
	}
	return files, err
}

// withLibraries returns a runtime from a conda directory, and those libraries
// there that it is linked with, since they may be newer than Debian's.
func withLibraries(dir, name string) ([]image.File, error) {
	files := []image.File{{Path: "/cgrouplab/runtime", Source: filepath.Join(dir, "bin", name)}}
	program, err := elf.Open(files[0].Source)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	libraries, err := program.ImportedLibraries()
	for _, library := range libraries {
		source := filepath.Join(dir, "lib", library)
		if _, err := os.Stat(source); err == nil {
			files = append(files, image.File{Path: "/usr/local/lib/" + library, Source: source})
		}
	}
	return files, err
}

// saveState boots a machine, asks its engines what they are, and saves it.
func (m *Maker) saveState(ctx context.Context, mach machine, files []image.File) error {
	c := m.Builder.Cache
	if err := c.Require(1<<30, "saving a guest"); err != nil {
		return err
	}
	c.Say("booting %s to save its state, once: it takes up to a minute and about 500 MB of disk", mach.spec)
	return m.boot(ctx, mach, files, func(g *Guest) error { return g.monitor.save(ctx) })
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
	err = m.boot(ctx, mach, files, func(*Guest) error { took = time.Since(start); return nil })
	return took, err
}

// boot boots a machine on new disks, and calls ready once its engines answer.
func (m *Maker) boot(ctx context.Context, mach machine, files []image.File, ready func(*Guest) error) error {
	if err := makeDisks(ctx, mach, files); err != nil {
		return err
	}
	limit := acceleratedBoot
	if mach.accelerator == emulation {
		limit = emulatedBoot
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was not ready after %v", limit))
	defer cancel()
	g, err := m.launch(ctx, mach, nil)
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
	if err != nil {
		return g.failure("did not boot: " + err.Error())
	}
	return nil
}

func makeDisks(ctx context.Context, mach machine, files []image.File) error {
	runtime, _, _ := strings.Cut(mach.spec.Runtime, "@")
	options := fmt.Sprintf("swap=%t runtime=%s driver=%s rootless=%t\n", mach.spec.Swap > 0, runtime, mach.spec.Driver, mach.spec.Rootless)
	for name, text := range map[string]string{"boot.sh": bootScript, "options": options} {
		source := filepath.Join(mach.state, name)
		if err := os.WriteFile(source, []byte(text), 0o666); err != nil {
			return err
		}
		files = append(files, image.File{Path: "/cgrouplab/" + name, Source: source})
	}
	err := image.Save(image.Archive(files...), filepath.Join(mach.state, payloadName))
	for _, args := range [][]string{
		{"-F", "raw", "-b", filepath.Join(mach.root, "root.img"), filepath.Join(mach.state, diskName)},
		{filepath.Join(mach.state, swapName), fmt.Sprint(max(mach.spec.Swap, mib))},
	} {
		_, createErr := proc.Output(proc.Command(ctx, "qemu-img", append([]string{"create", "-q", "-f", "qcow2"}, args...)...))
		err = errors.Join(err, createErr)
	}
	return err
}

// recordEngines stores what the guest's engines say of themselves. Every restored
// guest is this one, and under emulation the asking takes seconds.
func (g *Guest) recordEngines(ctx context.Context) error {
	versions, err := packages(g.root)
	if err != nil {
		return err
	}
	for _, name := range g.spec.Engines() {
		e, err := g.Engine(ctx, name)
		if err != nil {
			return err
		}
		info := e.Info
		info.Swap = new(g.spec.Swap > 0) // boot.sh fails if it cannot turn it on
		info.Host.Spec, info.Host.Packages = g.spec.String(), versions
		info.Host.Accelerator, info.Host.Emulated = g.accelerator, g.accelerator == emulation
		g.infos[name] = &info
	}
	data, err := json.Marshal(g.infos)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(g.state, enginesName), data, 0o666)
}

// Engines returns the engines that a guest has.
func (s Spec) Engines() []string {
	if s.Rootless {
		return []string{engine.Podman}
	}
	return engine.Names
}
