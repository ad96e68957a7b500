package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// StartEphemeral starts an installed engine with a socket and a data root of the
// session's own, and with nothing that would change the machine's network.
func StartEphemeral(ctx context.Context, name string, sess *session.Session, keep bool) (*Engine, error) {
	p := ephemeralDaemon{session: sess, name: name, systemd: cgroups.PathExists("/run/systemd/system")}
	command := p.dockerd
	if name == Podman {
		command = p.podman
	}
	e, err := p.start(ctx, command, keep)
	if err != nil {
		return nil, err
	}
	if e.Info.Host.Driver == "cgroupfs" && !e.Info.Host.Rootless {
		e.Parent = sess.EngineCgroup()
	}
	e.Fetch = p.fromUsersStore
	if name == Podman {
		e.defaultUlimits = ulimitsWithinOurs()
	}
	return e, nil
}

// ServeUsersPodman starts podman's service on the user's own store, with a socket of the session's. podman needs no
// service, so its user can have containers although none is running.
func ServeUsersPodman(ctx context.Context, sess *session.Session) (*Engine, error) {
	p := ephemeralDaemon{session: sess, name: Podman}
	return p.start(ctx, func() (*exec.Cmd, error) {
		podman, ok := proc.Find("podman")
		if !ok {
			return nil, notInstalled(Podman)
		}
		return exec.Command(podman, "system", "service", "--time=0", "unix://"+p.run(".sock")), nil
	}, false)
}

func (p ephemeralDaemon) start(ctx context.Context, command func() (*exec.Cmd, error), keep bool) (*Engine, error) {
	sess, name := p.session, p.name
	cmd, err := command()
	if err != nil {
		return nil, err
	}
	// conmon leaves a file named oom in its working directory.
	cmd.Dir = sess.Dir
	daemon, err := proc.Start(cmd, proc.Options{Session: sess.ID, Log: p.data(".log"), Keep: keep})
	if err != nil {
		return nil, err
	}
	stop := func() { daemon.Stop(10 * time.Second) }
	var e *Engine
	err = daemon.WaitReady(ctx, "the ephemeral "+name, time.Minute, func(ctx context.Context) (err error) {
		e, err = connect(ctx, name, socketEndpoint(p.run(".sock")), nil, nil, localTimeout)
		return err
	})
	if err != nil {
		stop()
		return nil, err
	}
	e.stop, e.Failure = stop, daemon.Failure
	return e, nil
}

// ephemeralDaemon writes the configuration of an ephemeral daemon, and returns its command.
type ephemeralDaemon struct {
	session *session.Session
	name    string
	systemd bool
}

func (p ephemeralDaemon) data(suffix string) string {
	return filepath.Join(p.session.Dir, p.name+suffix)
}
func (p ephemeralDaemon) run(suffix string) string {
	return filepath.Join(p.session.SocketDir, p.name+suffix)
}

func (p ephemeralDaemon) dockerd() (*exec.Cmd, error) {
	dockerd, ok := proc.Find("dockerd")
	if !ok {
		return nil, notInstalled(Docker)
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("docker is installed but not running, and only root can start it: run sudo systemctl " +
			"start docker, or use --engine podman")
	}
	// This keeps the machine's configuration out, and images out of the machine's containerd.
	config := fmt.Sprintf(`{"features": {"containerd-snapshotter": false}, "labels": [%q]}`, ownNetworkLabel)
	err := os.WriteFile(p.data(".json"), []byte(config), 0o600)
	namespace := "cgrouplab-" + p.session.ID
	cmd := exec.Command(dockerd, "--config-file="+p.data(".json"), "--host=unix://"+p.run(".sock"),
		"--data-root="+p.data(""), "--exec-root="+p.run(""), "--pidfile="+p.run(".pid"),
		"--containerd-namespace="+namespace, "--containerd-plugins-namespace="+namespace+"-plugins",
		"--shutdown-timeout=2",
		"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false")
	// Even with those flags, dockerd deletes the docker0 bridge of its network namespace.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if !p.systemd || !cgroups.IsCgroup2UnifiedMode() { // so its driver is cgroupfs
		cmd.Args = append(cmd.Args, "--cgroup-parent="+p.session.EngineCgroup())
	}
	return cmd, err
}

func (p ephemeralDaemon) podman() (*exec.Cmd, error) {
	podman, ok := proc.Find("podman")
	if !ok {
		return nil, notInstalled(Podman)
	}
	args := []string{
		"--root=" + p.data(""), "--runroot=" + p.run(""), "--tmpdir=" + p.run("-tmp"), "--events-backend=file",
	}
	if !p.systemd {
		args = append(args, "--cgroup-manager=cgroupfs")
	}
	// Older releases of crun refuse a hybrid hierarchy.
	if runc, ok := proc.Find("runc"); ok && cgroups.IsCgroup2HybridMode() {
		args = append(args, "--runtime="+runc)
	}
	cmd := exec.Command(podman, append(args, "system", "service", "--time=0", "unix://"+p.run(".sock"))...)
	if ulimits := ulimitsWithinOurs(); ulimits != nil {
		conf := fmt.Sprintf("[containers]\ndefault_ulimits = [%q, %q]\n", ulimits[0], ulimits[1])
		cmd.Env = append(os.Environ(), "CONTAINERS_CONF="+p.data(".conf"))
		return cmd, os.WriteFile(p.data(".conf"), []byte(conf), 0o600)
	}
	return cmd, nil
}

// ulimitsWithinOurs returns our own hard limits on files and tasks, if we cannot raise them. As root podman sets higher
// ones, and without CAP_SYS_RESOURCE its containers then fail to start.
func ulimitsWithinOurs() []string {
	var files, tasks unix.Rlimit
	canRaise, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0)
	if errors.Join(err, unix.Getrlimit(unix.RLIMIT_NOFILE, &files), unix.Getrlimit(unix.RLIMIT_NPROC, &tasks)) != nil ||
		canRaise == 1 {
		return nil
	}
	// podman sets its own limit on tasks to pid_max as it starts, even downwards.
	text, _ := os.ReadFile("/proc/sys/kernel/pid_max")
	if pidMax, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
		tasks.Max = min(tasks.Max, pidMax)
	}
	return []string{fmt.Sprintf("nofile=%d:%[1]d", files.Max), fmt.Sprintf("nproc=%d:%[1]d", tasks.Max)}
}

// fromUsersStore exports an image from the user's podman store. podman needs no service, so its users have images even
// though nothing is running, while an ephemeral daemon starts with none.
func (p ephemeralDaemon) fromUsersStore(ctx context.Context, ref string) (io.ReadCloser, error) {
	if _, err := proc.Output(proc.Command(ctx, "podman", "image", "exists", ref)); err != nil {
		return nil, errNoImage
	}
	archive := p.data("-" + cache.Key(ref) + ".tar")
	defer os.Remove(archive)
	if _, err := proc.Output(proc.Command(ctx, "podman", "save", "--quiet", "--output", archive, ref)); err != nil {
		return nil, err
	}
	return os.Open(archive)
}

func notInstalled(name string) error {
	return fmt.Errorf("%s %w: run make setup in cgrouplab's checkout, or install it with apt-get install %s or your "+
		"system's equivalent",
		name, ErrNotInstalled, map[string]string{Docker: "docker.io", Podman: "podman"}[name])
}
