package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The files of a snapshot.
const (
	diskName    = "disk.qcow2"
	swapName    = "swap.qcow2"
	payloadName = "payload.tar"
	memoryName  = "memory"
	enginesName = "engines.json"
)

// These are the timeouts of a cold boot. An emulated boot occasionally hangs, so the first attempt is abandoned early.
// The second allows for a machine that is only slow.
const (
	acceleratedBootTimeout    = 90 * time.Second
	firstEmulatedBootTimeout  = 2 * time.Minute
	secondEmulatedBootTimeout = 6 * time.Minute
)

// emulatedBootAttempts allows for a kernel that crashes as it boots. Linux patches its own code then, and QEMU can let
// another CPU run a stale copy of it.
const emulatedBootAttempts = 3

// A Manager prepares and starts VMs for one session.
type Manager struct {
	Builder *image.Builder
	Session *session.Session
	// Local returns an engine on this machine.
	Local func(context.Context) (*engine.Engine, error)

	// Keep lets VMs outlive the harness.
	Keep bool

	started          atomic.Int32
	explainEmulation sync.Once
}

// prepare returns a machine whose snapshot is in the cache. If a VM boots only under emulation, it falls back to that
// and records the fact.
func (m *Manager) prepare(ctx context.Context, spec Spec) (machine, error) {
	c := m.Builder.Cache
	qemu, err := QEMU(ctx, spec)
	if err != nil {
		return machine{}, err
	}
	root, err := m.rootfs(ctx, spec)
	if err != nil {
		return machine{}, err
	}
	files, err := m.payload(ctx, spec)
	if err != nil {
		return machine{}, err
	}
	// A rebuilt rootfs has different contents under the same name.
	modified := func(file string) string {
		if info, err := os.Stat(file); err == nil {
			return info.ModTime().UTC().String()
		}
		return ""
	}
	attempt := func(accelerator string) (machine, error) {
		mach := machine{spec: spec, accelerator: accelerator, rootfs: root}
		key := cache.Key(qemu, bootScript, spec.roleScript(), spec.String(), modified(filepath.Join(root, "root.img")),
			modified(spec.Kubelet), fmt.Sprint(files, mach.args("", false)))
		_, err := c.Ensure(ctx, cache.Snapshots, key, func(dir string) error {
			mach.snapshot = dir
			return m.saveSnapshot(ctx, mach, files)
		})
		mach.snapshot = c.Path(cache.Snapshots, key)
		return mach, err
	}
	first, _ := localVirtualisation(c).accelerator(spec.Arch)
	mach, err := attempt(first)
	if err == nil || first == emulation || ctx.Err() != nil {
		return mach, err
	}
	c.Log.Info(fmt.Sprintf("the VM did not boot with %s, so trying emulation", first))
	if mach, err = attempt(emulation); err == nil {
		_, err = c.Ensure(ctx, cache.Snapshots, brokenAccelerator, func(string) error { return nil })
	}
	return mach, err
}

// Prepare does all that Start would have to do first.
func (m *Manager) Prepare(ctx context.Context, spec Spec) error {
	_, err := m.prepare(ctx, spec)
	return err
}

// saveSnapshot boots a machine, records its engines' facts, and saves it.
func (m *Manager) saveSnapshot(ctx context.Context, mach machine, files []image.File) error {
	c := m.Builder.Cache
	if err := c.RequireDiskSpace(1<<30, "saving a VM"); err != nil {
		return err
	}
	c.Log.Info(fmt.Sprintf("booting %s to save its state, once: it takes up to a minute and about 500 MB of disk",
		mach.spec))
	save := func(v *VM) error { return v.monitor.save(ctx) }
	if mach.accelerator != emulation {
		return m.boot(ctx, mach, files, acceleratedBootTimeout, save)
	}
	timeout := firstEmulatedBootTimeout
	for attempt := 1; ; attempt++ {
		err := m.boot(ctx, mach, files, timeout, save)
		failed, ok := errors.AsType[bootError](err)
		if !ok || ctx.Err() != nil || attempt == emulatedBootAttempts ||
			failed.timedOut && timeout == secondEmulatedBootTimeout {
			return err
		}
		if failed.timedOut {
			timeout = secondEmulatedBootTimeout
		}
		c.Log.Info(fmt.Sprintf("%s did not boot, which can happen under emulation, so it boots again", mach.spec))
	}
}

// TimeBoot returns how long a VM takes to become ready without a snapshot.
func (m *Manager) TimeBoot(ctx context.Context, spec Spec) (took time.Duration, err error) {
	mach, err := m.prepare(ctx, spec)
	if err != nil {
		return 0, err
	}
	files, err := m.payload(ctx, spec)
	if err != nil {
		return 0, err
	}
	if mach.snapshot, err = os.MkdirTemp(m.Session.Dir, "boot"); err != nil {
		return 0, err
	}
	start := time.Now()
	err = m.boot(ctx, mach, files, secondEmulatedBootTimeout, func(*VM) error { took = time.Since(start); return nil })
	return took, err
}

// A bootError says that QEMU started, but the VM did not become ready.
type bootError struct {
	error
	timedOut bool
}

func (e bootError) Unwrap() error { return e.error }

// boot boots a machine on new disks, and calls ready once its engines answer.
func (m *Manager) boot(
	ctx context.Context, mach machine, files []image.File, timeout time.Duration, ready func(*VM) error,
) error {
	if err := makeDisks(ctx, mach, files); err != nil {
		return err
	}
	late := fmt.Errorf("it was not ready after %v", timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
	defer cancel()
	v, err := m.launch(ctx, mach, false)
	if err != nil {
		return err
	}
	defer v.Close()
	if err = v.connect(ctx, mux.SetupPort); err == nil {
		err = v.recordEngines(ctx)
	}
	if err != nil {
		return bootError{v.Failure("did not boot: " + err.Error()), errors.Is(context.Cause(ctx), late)}
	}
	return ready(v)
}

// recordEngines stores the facts of the VM's engines. They are the same after every restore, and asking for them takes
// seconds under emulation.
func (v *VM) recordEngines(ctx context.Context) error {
	for _, name := range v.spec.Engines() {
		e, err := v.Engine(ctx, name)
		if err != nil {
			return err
		}
		info := e.Info
		info.Swap = new(v.spec.Swap > 0) // boot.sh fails if it cannot turn it on
		info.SlowDisk = v.spec.SlowDisk
		if err := v.Describe(ctx, &info.Host); err != nil {
			return err
		}
		v.infos[name] = &info
	}
	data, err := json.Marshal(v.infos)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(v.snapshot, enginesName), data, 0o666)
}

// Describe adds the VM's facts to a host's.
func (v *VM) Describe(ctx context.Context, h *result.Host) error {
	switches, err := v.Output(ctx, strings.NewReader(""), "sh", "-c", `[ ! -e "$0" ] || cat "$0"`, cgroup.MGLRUFile)
	if err != nil {
		return err
	}
	h.MGLRU = new(cgroup.MGLRUEnabled(switches))
	h.Spec, h.Accelerator, h.Emulated = v.spec.String(), v.accelerator, v.accelerator == emulation
	h.Packages, err = packages(v.rootfs)
	return err
}

// Engines returns the engines that a VM has.
func (s Spec) Engines() []string {
	switch {
	case s.Kubelet != "":
		return nil
	case s.Rootless:
		return []string{engine.Podman}
	}
	return engine.Names
}
