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
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

//go:embed recipe.sh
var buildScript string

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
	return c.Ensure(ctx, cache.RootFS, spec.Release+"-"+cache.Key(buildScript, spec.kernelRelease()),
		func(dir string) error {
			if err := c.RequireDiskSpace(rootfsDiskSpace, "preparing a VM"); err != nil {
				return err
			}
			c.Log.Info(fmt.Sprintf("preparing Debian %s for VMs, once: it takes 1 to 3 minutes, downloads "+
				"about 250 MB, "+
				"and needs 4 GB of disk, of which 1 GB stays", spec.Release))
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
			err = build(ctx, []string{"sh", "-c", buildScript, "recipe", spec.Release, spec.kernelRelease()},
				archive, log)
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
	return os.Getenv(builderVariable) == "" && os.Geteuid() == 0 && runtime.GOARCH == arch && hasTool &&
		slices.Contains(strings.Fields(string(release)), "ID=debian")
}

// buildOnHost runs the build script in namespaces of its own, so that none of its
// mounts and processes can outlive it.
func (m *Manager) buildOnHost(ctx context.Context, command []string, archive, log io.Writer) error {
	scratch := filepath.Join(m.Session.Dir, "recipe")
	defer os.RemoveAll(scratch)
	cmd := proc.Command(ctx, "unshare",
		slices.Concat([]string{"--mount", "--pid", "--mount-proc", "--kill-child"}, command, []string{scratch})...)
	proc.KillOnCancel(cmd)
	cmd.Stdout, cmd.Stderr = archive, log
	return cmd.Run()
}

func (m *Manager) buildInContainer(ctx context.Context, command []string, archive, log io.Writer) error {
	e, err := m.Local(ctx)
	if err != nil {
		return fmt.Errorf("it is built in a Debian container unless you are root on Debian, and %w", err)
	}
	img, err := e.EnsurePulled(ctx, cmp.Or(os.Getenv(builderVariable), "debian:bookworm-slim"))
	if err != nil {
		return err
	}
	if img.Arch != arch {
		return fmt.Errorf("VMs are %s and the Debian image is %s; pull it with --platform linux/%[1]s", arch, img.Arch)
	}
	container, err := e.Create(ctx, engine.Spec{
		Image:   img.ID,
		Command: append(command, "/work", "install"),
		Builder: true,
		Labels:  m.Session.Labels(time.Now().Add(buildTimeout)),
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
	if err == nil && (!state.Ended || state.ExitCode != 0) {
		return fmt.Errorf("the build script ended with code %d", state.ExitCode)
	}
	return err
}

// packages returns the versions of those packages in a rootfs that affect results.
func packages(root string) (map[string]string, error) {
	list, err := os.ReadFile(filepath.Join(root, "packages"))
	versions := map[string]string{}
	for line := range strings.Lines(string(list)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains([]string{
			"linux-image-cloud-amd64", "systemd", "docker.io", "containerd", "podman", "conmon", "runc", "crun",
		}, name) {
			versions[name] = version
		}
	}
	return versions, err
}
