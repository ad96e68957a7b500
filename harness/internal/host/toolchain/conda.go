package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// Conda returns a directory with a package from conda-forge, and with those
// that it depends on. Platform is conda's name of one, or "" for this machine.
func (f *Finder) Conda(ctx context.Context, platform, name, version string) (string, error) {
	entry := strings.TrimSuffix(name+"-"+version+"-"+platform, "-")
	return f.Cache.Ensure(ctx, cache.Tools, entry, func(dir string) error {
		micromamba, ok := proc.Find("micromamba")
		if !ok {
			return errors.New("micromamba is not installed")
		}
		f.Cache.Log.Info(fmt.Sprintf("fetching %s %s from conda-forge", name, version))
		scratch := dir + cache.ScratchSuffix
		defer os.RemoveAll(scratch)
		// micromamba wants to make the directory itself.
		if err := os.Remove(dir); err != nil {
			return err
		}
		args := []string{"create", "--yes", "--quiet", "--no-rc", "--root-prefix", scratch, "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", name + "==" + version}
		if platform != "" {
			args = append(args, "--platform", platform)
		}
		cmd := proc.Command(ctx, micromamba, args...)
		// With a home of its own, it does not list the directory among the user's environments.
		cmd.Env = append(os.Environ(), "HOME="+scratch, "CONDA_PKGS_DIRS="+filepath.Join(scratch, "pkgs"))
		_, err := proc.Output(cmd)
		return err
	})
}
