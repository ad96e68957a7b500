package vm

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

var (
	//go:embed recipe.sh
	buildScript string
	//go:embed binfmt.sh
	binfmtScript string
)

// builderVariable names the Debian image in which to follow the build script. Setting
// it chooses a container even where the build script could run directly.
const builderVariable = "CGROUPLAB_BUILDER_IMAGE"

const (
	// rootfsDiskSpace is the most disk space that the build script uses.
	rootfsDiskSpace = 4 << 30
	buildTimeout    = time.Hour
)

// rootfs returns the cache directory with the rootfs for a spec.
func (m *Manager) rootfs(ctx context.Context, spec Spec) (string, error) {
	c := m.Builder.Cache
	args := []string{spec.Release, spec.kernelRelease().name, spec.Arch}
	return c.Ensure(ctx, cache.RootFS, spec.Release+"-"+cache.Key(buildScript, fmt.Sprint(args)),
		func(dir string) error {
			if err := c.RequireDiskSpace(rootfsDiskSpace, "preparing a VM"); err != nil {
				return err
			}
			c.Log.Info(fmt.Sprintf("preparing Debian %s with Linux %s for %s VMs, once: it takes a few minutes, "+
				"downloads about 250 MB, and needs 4 GB of disk, of which 1 GB stays",
				spec.Release, spec.Kernel, spec.Arch))
			ctx, cancel := context.WithTimeout(ctx, buildTimeout)
			defer cancel()

			// tar keeps the disk's holes, which Go's archive/tar would fill.
			untar := proc.Command(ctx, "tar", "-x", "-f", "-", "-C", dir)
			archive, err := untar.StdinPipe()
			if err != nil {
				return err
			}
			if err := untar.Start(); err != nil {
				return err
			}
			log, logged := m.progress()
			build := m.buildInContainer
			if canBuildOnHost() {
				build = m.buildOnHost
			}
			err = build(ctx, spec.Arch, append([]string{"sh", "-c", buildScript, "recipe"}, args...), archive, log)
			if err = errors.Join(err, log.Close(), archive.Close(), untar.Wait()); err != nil {
				return fmt.Errorf("the VM's rootfs could not be built: %w\n%s", err, proc.Tail(<-logged))
			}
			return nil
		})
}

// progress returns a writer for the build script's log. It shows each step as it begins, and returns the whole log once
// it is closed.
func (m *Manager) progress() (io.WriteCloser, <-chan string) {
	r, w := io.Pipe()
	whole := make(chan string, 1)
	go func() {
		var log strings.Builder
		for lines := bufio.NewScanner(io.TeeReader(r, &log)); lines.Scan(); {
			if step, ok := strings.CutPrefix(lines.Text(), "step: "); ok {
				m.Builder.Cache.Log.Info(fmt.Sprintf("  %s", step))
			}
		}
		_, _ = io.Copy(&log, r) // what follows a line too long to scan
		whole <- log.String()
	}()
	return w, whole
}

// canBuildOnHost reports whether the build script can run on this machine as it is.
func canBuildOnHost() bool {
	release, _ := os.ReadFile("/etc/os-release")
	_, hasTool := proc.Find("mmdebstrap")
	return os.Getenv(builderVariable) == "" && os.Geteuid() == 0 && hasTool &&
		slices.Contains(strings.Fields(string(release)), "ID=debian")
}

// buildOnHost runs the build script in namespaces of its own, so that none of its
// mounts and processes can outlive it.
func (m *Manager) buildOnHost(ctx context.Context, arch string, command []string, archive, log io.Writer) error {
	scratch := filepath.Join(m.Session.Dir, "recipe")
	defer os.RemoveAll(scratch)
	foreign := arch != runtime.GOARCH
	if foreign {
		qemuArch := strings.TrimPrefix(architectures[arch].qemu, "qemu-system-")
		command = append([]string{"sh", "-c", binfmtScript, "binfmt", qemuArch}, command...)
	}
	cmd := proc.Command(ctx, "unshare",
		slices.Concat([]string{"--mount", "--pid", "--mount-proc", "--kill-child"}, command, []string{scratch})...)
	proc.KillOnCancel(cmd)
	if foreign {
		proc.InUserNamespace(cmd)
	}
	cmd.Stdout, cmd.Stderr = archive, log
	return cmd.Run()
}

func (m *Manager) buildInContainer(ctx context.Context, arch string, command []string, archive, log io.Writer) error {
	e, err := m.Local(ctx)
	if err != nil {
		return fmt.Errorf("it is built in a Debian container unless you are root on Debian, and %w", err)
	}
	// The image is for the engine's own architecture, whatever the VM's is: mmdebstrap can build for any.
	native := e.Info.Host.Arch
	img, err := e.EnsurePulled(ctx, cmp.Or(os.Getenv(builderVariable), "debian:bookworm-slim"), native)
	if err != nil {
		return err
	}
	container, err := e.Create(ctx, engine.Spec{
		Image:   img.ID,
		Command: append(command, "/work", "install"),
		Builder: true,
		// The packages' scripts then run in a chroot under an emulator, and Rosetta needs /proc there.
		MayMount: arch != native,
		Labels:   m.Session.Labels(time.Now().Add(buildTimeout)),
	})
	if err != nil {
		return err
	}
	defer container.Remove(ctx)
	stream, err := container.Start(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if err := stream.Copy(archive, log); err != nil {
		return err
	}
	state, err := container.WaitFor(ctx, e.Timeout, engine.HasEnded)
	switch {
	case err != nil || state.Ended && state.ExitCode == 0:
		return err
	case arch != native:
		return fmt.Errorf("the build script ended with code %d; check that %s can run %s programs, which on Linux "+
			"takes the package qemu-user-static", state.ExitCode, e.Name(), arch)
	}
	return fmt.Errorf("the build script ended with code %d", state.ExitCode)
}

// packages returns the versions of those packages in a rootfs that affect results.
func packages(root string) (map[string]string, error) {
	list, err := os.ReadFile(filepath.Join(root, "packages"))
	versions := map[string]string{}
	for line := range strings.Lines(string(list)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains([]string{
			"linux-image-cloud-amd64", "linux-image-cloud-arm64",
			"systemd", "docker.io", "containerd", "podman", "conmon", "runc", "crun",
		}, name) {
			versions[name] = version
		}
	}
	return versions, err
}
