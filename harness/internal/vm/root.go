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
var recipe string

// builderVariable names the Debian image in which to follow the recipe. Setting
// it chooses a container even where the recipe could run directly.
const builderVariable = "CGROUPLAB_BUILDER_IMAGE"

const (
	// rootDisk is the most room that the recipe takes while it works.
	rootDisk    = 4 << 30
	recipeLimit = time.Hour
)

// root returns the cache's directory with the root for a spec.
func (m *Maker) root(ctx context.Context, spec Spec) (string, error) {
	c := m.Builder.Cache
	return c.Ensure(ctx, cache.Roots, spec.Release+"-"+cache.Key(recipe, spec.kernelRelease()), func(dir string) error {
		if err := c.Require(rootDisk, "preparing a guest"); err != nil {
			return err
		}
		c.Say("preparing Debian %s for guests, once: it takes 1 to 3 minutes, downloads about 250 MB, and needs 4 GB of disk, of which 1 GB stays", spec.Release)
		ctx, cancel := context.WithTimeout(ctx, recipeLimit)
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
		follow := m.followInContainer
		if direct() {
			follow = m.followHere
		}
		err = follow(ctx, []string{"sh", "-c", recipe, "recipe", spec.Release, spec.kernelRelease()}, archive, log)
		if err = errors.Join(err, log.Close(), archive.Close(), untar.Wait()); err != nil {
			return fmt.Errorf("the guest's root could not be built: %w\n%s", err, proc.Tail(<-logged))
		}
		return nil
	})
}

// progress returns a writer for the recipe's log. It shows the steps as they
// come, and gives the whole once it is closed.
func (m *Maker) progress() (io.WriteCloser, <-chan string) {
	r, w := io.Pipe()
	whole := make(chan string, 1)
	go func() {
		var log strings.Builder
		for lines := bufio.NewScanner(io.TeeReader(r, &log)); lines.Scan(); {
			if step, ok := strings.CutPrefix(lines.Text(), "step: "); ok {
				m.Builder.Cache.Say("  %s", step)
			}
		}
		_, _ = io.Copy(&log, r) // what follows a line too long to scan
		whole <- log.String()
	}()
	return w, whole
}

// direct reports whether the recipe can run on this machine as it is.
func direct() bool {
	release, _ := os.ReadFile("/etc/os-release")
	_, hasTool := proc.Find("mmdebstrap")
	return os.Getenv(builderVariable) == "" && os.Geteuid() == 0 && runtime.GOARCH == arch && hasTool &&
		slices.Contains(strings.Fields(string(release)), "ID=debian")
}

// followHere runs the recipe in namespaces of its own, so that none of its
// mounts and processes can outlive it.
func (m *Maker) followHere(ctx context.Context, command []string, archive, log io.Writer) error {
	scratch := filepath.Join(m.Session.Dir, "recipe")
	defer os.RemoveAll(scratch)
	cmd := proc.Command(ctx, "unshare", slices.Concat([]string{"--mount", "--pid", "--mount-proc", "--kill-child"}, command, []string{scratch})...)
	proc.Abrupt(cmd)
	cmd.Stdout, cmd.Stderr = archive, log
	return cmd.Run()
}

func (m *Maker) followInContainer(ctx context.Context, command []string, archive, log io.Writer) error {
	e, err := m.Local(ctx)
	if err != nil {
		return fmt.Errorf("it is built in a Debian container unless you are root on Debian, and %w", err)
	}
	img, err := e.Obtain(ctx, cmp.Or(os.Getenv(builderVariable), "debian:bookworm-slim"), m.Builder.Cache.Say)
	if err != nil {
		return err
	}
	if img.Arch != arch {
		return fmt.Errorf("guests are %s and the Debian image is %s; pull it with --platform linux/%[1]s", arch, img.Arch)
	}
	container, err := e.Create(ctx, engine.Spec{
		Image: img.ID, Command: append(command, "/work", "install"), Builder: true, Labels: m.Labels(time.Now().Add(recipeLimit)),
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
	state, err := container.Await(ctx, e.Patience, engine.HasEnded)
	if err == nil && (!state.Ended || state.ExitCode != 0) {
		return fmt.Errorf("the recipe ended with code %d", state.ExitCode)
	}
	return err
}

// packages returns the versions of a root's packages that bear on results.
func packages(root string) (map[string]string, error) {
	list, err := os.ReadFile(filepath.Join(root, "packages"))
	versions := map[string]string{}
	for line := range strings.Lines(string(list)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains([]string{"linux-image-cloud-amd64", "systemd", "docker.io", "containerd", "podman", "conmon", "runc", "crun"}, name) {
			versions[name] = version
		}
	}
	return versions, err
}
