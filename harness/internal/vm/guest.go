package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/link"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const (
	// patience is how long a call to an engine in a guest may take.
	patience     = 90 * time.Second
	restoreLimit = time.Minute
)

var sockets = map[string]string{engine.Docker: "/run/docker.sock", engine.Podman: "/run/lab/podman.sock"}

// A Guest is a running QEMU.
type Guest struct {
	machine
	Port

	dir     string // of its sockets
	qemu    *proc.Daemon
	monitor *monitor
	infos   map[string]*engine.Info
	engines cache.Memo[string, *engine.Engine]
}

// Start restores a guest, and first prepares whatever the cache lacks.
func (m *Maker) Start(ctx context.Context, spec Spec) (*Guest, error) {
	for again := false; ; again = true {
		mach, err := m.prepare(ctx, spec)
		if err != nil {
			return nil, err
		}
		g, err := m.restore(ctx, mach)
		if err == nil || again || ctx.Err() != nil {
			return g, err
		}
		// A state can be whole and still be of no use, as on another CPU.
		m.Builder.Cache.Say("the saved state of %s does not restore; making it again", spec)
		m.Builder.Cache.Drop(cache.States, filepath.Base(mach.state))
	}
}

func (m *Maker) restore(ctx context.Context, mach machine) (*Guest, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, restoreLimit, fmt.Errorf("it was not ready after %v", restoreLimit))
	defer cancel()
	g, err := m.launch(ctx, mach, true)
	if err != nil {
		return nil, err
	}
	infos, err := os.ReadFile(filepath.Join(mach.state, enginesName))
	if err = errors.Join(err, json.Unmarshal(infos, &g.infos), g.monitor.resume(ctx)); err == nil {
		err = g.connect(ctx, link.RunPort)
	}
	if err == nil {
		// Its clock has stood still since it was saved.
		err = g.Run(ctx, "date", "--set", fmt.Sprintf("@%.3f", float64(time.Now().UnixMilli())/1000))
	}
	if err != nil {
		defer g.Close()
		return nil, g.Failure("did not restore: " + err.Error())
	}
	return g, nil
}

// launch starts QEMU, to boot or to restore.
func (m *Maker) launch(ctx context.Context, mach machine, restore bool) (*Guest, error) {
	name := fmt.Sprint("guest", m.started.Add(1))
	g := &Guest{machine: mach, dir: filepath.Join(m.Session.Short, name), infos: map[string]*engine.Info{}}
	if err := os.Mkdir(g.dir, 0o700); err != nil {
		return nil, err
	}
	cmd := exec.Command(qemuName, mach.args(g.dir, restore)...)
	cmd.Dir, cmd.Env = mach.state, append(os.Environ(), "TMPDIR="+m.Session.Dir)
	var err error
	options := proc.Options{Session: m.Session.ID, Log: filepath.Join(m.Session.Dir, name+".log"), Keep: m.Keep && restore}
	if g.qemu, err = proc.Start(cmd, options); err != nil {
		return nil, err
	}
	err = g.qemu.Await(ctx, "QEMU", restoreLimit, func(ctx context.Context) (err error) {
		g.monitor, err = dialMonitor(ctx, g.dir)
		return err
	})
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Guest) connect(ctx context.Context, port string) (err error) {
	g.Port, err = Connect(ctx, filepath.Join(g.dir, port))
	return err
}

// Engine returns one of the guest's engines.
func (g *Guest) Engine(ctx context.Context, name string) (*engine.Engine, error) {
	return g.engines.Do(name, func() (*engine.Engine, error) {
		dial := func(context.Context) (net.Conn, error) { return g.DialEngine(name) }
		e, err := engine.Dial(ctx, name, g.spec.String(), dial, g.infos[name], patience)
		if err != nil {
			return nil, g.Failure("has no " + name + " that answers")
		}
		e.Explain = func(what string) error { return g.Failure("failed: " + what) }
		return e, nil
	})
}

// CPUTime returns what QEMU has used so far, or 0 where that cannot be known.
func (g *Guest) CPUTime() time.Duration { return g.qemu.CPUTime() }

// Socket returns the path at which Connect reaches the guest.
func (g *Guest) Socket() string { return filepath.Join(g.dir, link.RunPort) }

// Ended is closed when QEMU has ended.
func (g *Guest) Ended() <-chan struct{} { return g.qemu.Done() }

// Failure returns an error that shows the end of the guest's console.
func (g *Guest) Failure(what string) error {
	select {
	case <-g.qemu.Done():
		what += ", and QEMU has ended"
	case <-time.After(100 * time.Millisecond):
	}
	return g.qemu.Failure(fmt.Sprintf("the guest %s %s", g.spec, what))
}

// Close ends the guest, and with it all that was done in it.
func (g *Guest) Close() {
	g.qemu.Stop(5 * time.Second)
	g.Disconnect()
	if g.monitor != nil {
		_ = g.monitor.conn.Close() // its other end is gone
	}
}

// DialEngine connects to the socket of one of the guest's engines.
func (g *Guest) DialEngine(name string) (net.Conn, error) { return g.Dial(sockets[name]) }
