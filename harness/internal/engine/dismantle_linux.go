package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// sessionCgroup holds the containers of a session's private engines, which
// would otherwise leave their own parents behind in the machine's hierarchy.
func sessionCgroup(session *cache.Session) string { return "/cgrouplab-" + session.ID }

// Dismantle removes all that is left of a session on this machine: processes,
// cgroups, mounts and files, each of which bears the session's ID.
func Dismantle(ctx context.Context, session *cache.Session) error {
	ctx = context.WithoutCancel(ctx)
	proc.Sweep(session.ID, 5*time.Second)
	err := errors.Join(removeCgroups(sessionCgroup(session)), removeCgroups("/"+ParentPrefix(session)+"*"), unmount(session.Dir), unmount(session.Short))
	if err != nil {
		return err
	}
	// Rootless podman's files belong to the user's subordinate IDs.
	if err := session.Remove(); errors.Is(err, fs.ErrPermission) {
		if _, err := proc.Output(proc.Command(ctx, "podman", "unshare", "rm", "-rf", "--", session.Dir, session.Short)); err != nil {
			return err
		}
	}
	return session.Remove()
}

func removeCgroups(pattern string) error {
	v1, _ := filepath.Glob("/sys/fs/cgroup/*" + pattern) // fails only for a bad pattern
	v2, _ := filepath.Glob("/sys/fs/cgroup" + pattern)
	var errs []error
	for _, dir := range append(v1, v2...) {
		pids, _ := cgroups.GetAllPids(dir) // none if it is gone
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL) // a process that stays fails the removal
		}
		if cgroups.PathExists(dir) {
			errs = append(errs, cgroups.RemovePath(dir))
		}
	}
	return errors.Join(errs...)
}

func unmount(dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	slices.SortFunc(mounts, func(a, b *mountinfo.Info) int { return strings.Compare(b.Mountpoint, a.Mountpoint) })
	for _, m := range mounts {
		if unmountErr := unix.Unmount(m.Mountpoint, unix.MNT_DETACH); !errors.Is(unmountErr, unix.EINVAL) && !errors.Is(unmountErr, unix.ENOENT) {
			err = errors.Join(err, unmountErr)
		}
	}
	return err
}
