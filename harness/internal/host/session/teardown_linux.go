package session

import (
	"context"
	"errors"
	"fmt"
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

// system holds the operations by which a teardown changes the machine. Tests replace them.
type system struct {
	cgroupRoot   string
	killSession  func(id string)
	cgroupPids   func(dir string) ([]int, error)
	kill         func(pid int, stillOurs func() bool)
	removeCgroup func(dir string) error
	mountPoints  func(under string) ([]string, error)
	unmount      func(mountPoint string) error
}

var realSystem = system{
	cgroupRoot:   "/sys/fs/cgroup",
	killSession:  func(id string) { proc.KillSession(id, 5*time.Second) },
	cgroupPids:   cgroups.GetAllPids,
	kill:         func(pid int, stillOurs func() bool) { proc.SignalIf(pid, unix.SIGKILL, stillOurs) },
	removeCgroup: cgroups.RemovePath,
	mountPoints:  mountPointsUnder,
	unmount: func(mountPoint string) error {
		return unix.Unmount(mountPoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	},
}

// Teardown removes the processes, cgroups, mounts and files that a session has left on this machine.
// If it cannot confirm that a target belongs to the session, it leaves the target alone and returns an error.
func Teardown(ctx context.Context, sess *Session) error {
	if err := realSystem.release(sess); err != nil {
		return err
	}
	err := sess.Remove()
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Rootless podman's files belong to the user's subordinate IDs.
	paths, err := sess.Contents()
	if err != nil {
		return err
	}
	args := append([]string{"unshare", "rm", "-rf", "--one-file-system", "--"}, paths...)
	if _, err := proc.Output(proc.Command(context.WithoutCancel(ctx), "podman", args...)); err != nil {
		return err
	}
	return sess.Remove()
}

// release ends the session's processes and removes its cgroups and mounts, so that its files can be deleted.
func (s system) release(sess *Session) error {
	dirs, err := sess.OwnDirs()
	if err != nil {
		return err
	}
	s.killSession(sess.ID)
	errs := []error{s.removeCgroups(sess.EngineCgroup()), s.removeCgroups("/" + sess.ParentPrefix() + "*")}
	for _, dir := range dirs {
		errs = append(errs, s.unmountAll(dir))
	}
	return errors.Join(errs...)
}

// removeCgroups removes the cgroups that match a pattern, at the top of the v2 hierarchy and of each v1 hierarchy.
func (s system) removeCgroups(pattern string) error {
	v1, _ := filepath.Glob(s.cgroupRoot + "/*" + pattern) // Glob fails only for a bad pattern
	v2, _ := filepath.Glob(s.cgroupRoot + pattern)
	var errs []error
	for _, dir := range slices.Concat(v1, v2) {
		errs = append(errs, s.emptyAndRemoveCgroup(dir))
	}
	return errors.Join(errs...)
}

func (s system) emptyAndRemoveCgroup(path string) error {
	dir, err := cache.OwnDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // v1 hierarchies have several names, and it was removed under another
	}
	if err != nil {
		return err
	}
	if !strings.HasPrefix(dir, s.cgroupRoot+"/") {
		return fmt.Errorf("%s leads to %s, outside %s, so it was left alone", path, dir, s.cgroupRoot)
	}
	members := func() []int {
		pids, _ := s.cgroupPids(dir) // a process that is missed makes the removal fail
		return pids
	}
	for _, pid := range members() {
		s.kill(pid, func() bool { return slices.Contains(members(), pid) })
	}
	return s.removeCgroup(dir)
}

// unmountAll detaches the mounts under a directory that OwnDir has returned. It is an error if any remains,
// since deleting the directory would then delete what is mounted there.
func (s system) unmountAll(dir string) error {
	mountPoints, err := s.mountPoints(dir)
	if err != nil {
		return fmt.Errorf("listing the mounts under %s: %w", dir, err)
	}
	for _, mountPoint := range mountPoints {
		if mountPoint != dir && !strings.HasPrefix(mountPoint, dir+"/") {
			return fmt.Errorf("the mount %s is not under %s, so nothing was unmounted", mountPoint, dir)
		}
	}
	// Errors matter only if a mount remains: detaching one mount also detaches those that propagate from it.
	var errs []error
	for _, mountPoint := range slices.Backward(slices.Sorted(slices.Values(mountPoints))) {
		errs = append(errs, os.NewSyscallError("unmount "+mountPoint, s.unmount(mountPoint)))
	}
	remaining, err := s.mountPoints(dir)
	if err == nil && len(remaining) > 0 {
		err = errors.Join(fmt.Errorf("%s is still mounted, so %s was kept", remaining[0], dir), errors.Join(errs...))
	}
	return err
}

func mountPointsUnder(dir string) ([]string, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	var mountPoints []string
	for _, m := range mounts {
		mountPoints = append(mountPoints, m.Mountpoint)
	}
	return mountPoints, err
}
