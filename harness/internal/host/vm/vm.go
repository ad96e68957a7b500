package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const (
	// engineTimeout is how long a call to an engine in a VM may take.
	engineTimeout  = 90 * time.Second
	restoreTimeout = time.Minute
)

var sockets = map[string]string{engine.Docker: "/run/docker.sock", engine.Podman: "/run/lab/podman.sock"}

// A VM is a running QEMU.
type VM struct {
	machine
	Conn

	dir     string // of its sockets
	qemu    *proc.Daemon
	monitor *monitor
	infos   map[string]*engine.Info
	log     *slog.Logger
	engines cache.Memo[string, *engine.Engine]
}

// Start restores a VM, and first prepares whatever the cache lacks.
func (m *Manager) Start(ctx context.Context, spec Spec) (*VM, error) {
	for again := false; ; again = true {
		mach, err := m.prepare(ctx, spec)
		if err != nil {
			return nil, err
		}
		if mach.accelerator == emulation {
			m.explainEmulation.Do(func() {
				c := m.Builder.Cache
				c.Log.Info("VMs are emulated, which is slow, because " + WhyEmulated(c, spec))
			})
		}
		v, err := m.restore(ctx, mach)
		if err == nil || again || ctx.Err() != nil {
			return v, err
		}
		// An intact snapshot can still fail to restore, for example on another CPU.
		m.Builder.Cache.Log.Info(fmt.Sprintf("the saved state of %s does not restore; making it again", spec))
		m.Builder.Cache.Invalidate(cache.Snapshots, filepath.Base(mach.snapshot))
	}
}

func (m *Manager) restore(ctx context.Context, mach machine) (*VM, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, restoreTimeout,
		fmt.Errorf("it was not ready after %v", restoreTimeout))
	defer cancel()
	v, err := m.launch(ctx, mach, true)
	if err != nil {
		return nil, err
	}
	infos, err := os.ReadFile(filepath.Join(mach.snapshot, enginesName))
	if err = errors.Join(err, json.Unmarshal(infos, &v.infos), v.monitor.resume(ctx)); err == nil {
		err = v.connect(ctx, mux.RunPort)
	}
	if err == nil {
		// The VM's clock has been stopped since the snapshot was saved.
		err = v.Run(ctx, "date", "--set", fmt.Sprintf("@%.3f", float64(time.Now().UnixMilli())/1000))
	}
	if err != nil {
		defer v.Close()
		return nil, v.Failure("did not restore: " + err.Error())
	}
	return v, nil
}

// launch starts QEMU, to boot or to restore.
func (m *Manager) launch(ctx context.Context, mach machine, restore bool) (*VM, error) {
	name := fmt.Sprint("vm", m.started.Add(1))
	v := &VM{
		machine: mach,
		dir:     filepath.Join(m.Session.SocketDir, name),
		infos:   map[string]*engine.Info{},
		log:     m.Builder.Cache.Log,
	}
	if err := os.Mkdir(v.dir, 0o700); err != nil {
		return nil, err
	}
	cmd := exec.Command(architectures[mach.spec.Arch].qemu, mach.args(v.dir, restore)...)
	v.log.Debug("start QEMU", "vm", mach.spec, "args", cmd.Args[1:])
	cmd.Dir, cmd.Env = mach.snapshot, append(os.Environ(), "TMPDIR="+m.Session.Dir)
	var err error
	options := proc.Options{
		Session: m.Session.ID, Log: filepath.Join(m.Session.Dir, name+".log"), Keep: m.Keep && restore,
	}
	if v.qemu, err = proc.Start(cmd, options); err != nil {
		return nil, err
	}
	err = v.qemu.WaitReady(ctx, "QEMU", restoreTimeout, func(ctx context.Context) (err error) {
		v.monitor, err = dialMonitor(ctx, v.dir)
		return err
	})
	if err != nil {
		v.Close()
		return nil, bootError{error: err}
	}
	return v, nil
}

func (v *VM) connect(ctx context.Context, port string) (err error) {
	v.Conn, err = Connect(ctx, filepath.Join(v.dir, port))
	return err
}

// Engine returns one of the VM's engines.
func (v *VM) Engine(ctx context.Context, name string) (*engine.Engine, error) {
	return v.engines.Do(name, func() (*engine.Engine, error) {
		dial := func(context.Context) (net.Conn, error) { return v.DialEngine(name) }
		e, err := engine.Dial(ctx, name, v.spec.String(), dial, v.infos[name], engineTimeout)
		if err != nil {
			return nil, v.Failure("has no " + name + " that answers")
		}
		e.Log = v.log
		e.Failure = func(what string) error { return v.Failure("failed: " + what) }
		return e, nil
	})
}

// CPUTime returns what QEMU has used so far, or 0 where that cannot be known.
func (v *VM) CPUTime() time.Duration { return v.qemu.CPUTime() }

// Socket returns the path at which Connect reaches the VM.
func (v *VM) Socket() string { return filepath.Join(v.dir, mux.RunPort) }

// Done is closed when QEMU has ended.
func (v *VM) Done() <-chan struct{} { return v.qemu.Done() }

// Failure returns an error that shows the end of the VM's console.
func (v *VM) Failure(what string) error {
	select {
	case <-v.qemu.Done():
		what += ", and QEMU has ended"
	case <-time.After(100 * time.Millisecond):
	}
	return v.qemu.Failure(fmt.Sprintf("the VM %s %s", v.spec, what))
}

// Close stops the VM and discards its disks.
func (v *VM) Close() {
	v.qemu.Stop(5 * time.Second)
	v.Disconnect()
	if v.monitor != nil {
		_ = v.monitor.conn.Close() // its other end is gone
	}
}

// DialEngine connects to the socket of one of the VM's engines.
func (v *VM) DialEngine(name string) (net.Conn, error) { return v.Dial(sockets[name]) }
