package cgroupread

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// parentFiles are the limits that a parent cgroup can tighten, and its use of them.
var parentFiles = []string{
	"memory.max", "cpu.max", "pids.max", "memory.limit_in_bytes", "cpu.cfs_quota_us", "cpu.cfs_period_us",
	"memory.current", "memory.usage_in_bytes", "memory.kmem.usage_in_bytes", "memory.stat", "cpu.stat",
}

// A Reader answers requests. It keeps each file open, which makes a sample several times cheaper. The zero Reader is
// ready to use.
type Reader struct {
	groups map[Container]*openGroup
	buffer [64 << 10]byte
}

type openGroup struct {
	group owncgroup.Group
	// files holds the descriptor of each file that has been asked for, or -1 if there is no such file.
	files        map[string]int
	stackedDisks string
}

// Read answers a request.
func (r *Reader) Read(request Request) Response {
	var response Response
	for _, c := range request.Containers {
		sample, err := r.sample(c, request)
		if err != nil {
			r.forget(c)
			sample = Sample{Unreadable: err.Error()}
		}
		response.Samples = append(response.Samples, sample)
	}
	if request.DiskOf != "" {
		response.Disk = describeDisk(request.DiskOf)
	}
	return response
}

// Close closes all files.
func (r *Reader) Close() {
	for c := range r.groups {
		r.forget(c)
	}
}

func (r *Reader) forget(c Container) {
	if open := r.groups[c]; open != nil {
		for _, fd := range open.files {
			if fd >= 0 {
				_ = syscall.Close(fd) // it was only read
			}
		}
	}
	delete(r.groups, c)
}

func (r *Reader) sample(c Container, request Request) (Sample, error) {
	open, err := r.open(c)
	if err != nil {
		return Sample{}, err
	}
	sample := Sample{Files: make(map[string]string, len(request.Files))}
	for _, name := range request.Files {
		fd, asked := open.files[name]
		if !asked {
			fd = -1
			// On v1 a controller that the engine does not use leaves the container in another's cgroup.
			if file := open.group.File(path.Base(name)); strings.Contains(file, c.ID) {
				fd, _ = syscall.Open(file, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
			}
			open.files[name] = fd
		}
		if fd < 0 {
			continue
		}
		switch n, err := syscall.Pread(fd, r.buffer[:], 0); {
		case errors.Is(err, syscall.ENODEV):
			return Sample{}, errGone
		case err == nil && n < len(r.buffer):
			sample.Files[name] = string(r.buffer[:n])
		}
	}
	if len(sample.Files) == 0 {
		return Sample{}, errors.New("none of its cgroup's files can be read")
	}
	if slices.Contains(request.Files, agent.HostCPU) {
		stat, _ := os.ReadFile("/proc/stat") // what cannot be read stays unmeasured
		sample.Files[agent.HostCPU], _, _ = strings.Cut(string(stat), "\n")
	}
	if text, isRead := sample.Files[oomControl]; isRead {
		sample.Files[oomControl] = withInnerKills(text, path.Dir(open.group.File(oomControl)))
	}
	if request.Details {
		sample.Parents, sample.Limits = readParents(open.group), readProcessLimits(c.Pid)
	}
	if open.stackedDisks != "" {
		sample.Files[owncgroup.StackedDisksFile] = open.stackedDisks
	}
	// A cgroup outlives its last process by a moment, and what is left in it then is not the container's state.
	if err := syscall.Kill(c.Pid, 0); errors.Is(err, syscall.ESRCH) {
		return Sample{}, errGone
	}
	return sample, nil
}

const oomControl = "memory.oom_control"

var killsLine = regexp.MustCompile(`(?m)^oom_kill (\d+)$`)

// withInnerKills returns the text of a cgroup's memory.oom_control with the kills of the cgroups below it added, since
// cgroup v1 counts a kill only where the victim was.
func withInnerKills(text, dir string) string {
	var stat syscall.Stat_t
	if syscall.Stat(dir, &stat) != nil || stat.Nlink <= 2 { // it has no subdirectory
		return text
	}
	total := 0
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == oomControl {
			if m := killsLine.FindStringSubmatch(readText(file, "")); m != nil {
				kills, _ := strconv.Atoi(m[1]) // the pattern has checked it
				total += kills
			}
		}
		return nil // a cgroup may be removed meanwhile
	})
	return killsLine.ReplaceAllString(text, fmt.Sprint("oom_kill ", total))
}

var errGone = errors.New("its first process has ended")

func (r *Reader) open(c Container) (*openGroup, error) {
	if open := r.groups[c]; open != nil {
		return open, nil
	}
	membership, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", c.Pid))
	if err != nil {
		return nil, errGone
	}
	// The ID also proves that the process is the container's, and not one of another machine or PID namespace.
	if c.ID == "" || !strings.Contains(string(membership), c.ID) {
		return nil, errors.New("it has no cgroup of its own")
	}
	mountinfo, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	group, err := owncgroup.Parse(withoutInnerCgroups(string(membership), c.ID), string(mountinfo))
	if err != nil {
		return nil, err
	}
	if r.groups == nil {
		r.groups = map[Container]*openGroup{}
	}
	r.groups[c] = &openGroup{group: group, files: map[string]int{}, stackedDisks: owncgroup.StackedDisks()}
	return r.groups[c], nil
}

// withoutInnerCgroups cuts each path in /proc/PID/cgroup after the container's own cgroup, since a program such as
// systemd moves itself further down. crun's cgroup named "container" is the one that has the limits.
func withoutInnerCgroups(membership, id string) string {
	inner := regexp.MustCompile(`(?m)(` + regexp.QuoteMeta(id) + `[^/\n]*(?:/container)?)(?:/.*)?$`)
	return inner.ReplaceAllString(membership, "$1")
}

// readParents returns the limits of the cgroups above a group, the nearest first.
func readParents(group owncgroup.Group) []map[string]string {
	var parents []map[string]string
	for _, name := range parentFiles {
		controller, _, _ := strings.Cut(name, ".")
		place, ok := group.Place(controller)
		if !ok {
			continue
		}
		dir := place.Dir
		for level := range strings.Count(strings.TrimPrefix(place.Path, strings.TrimSuffix(place.Root, "/")), "/") {
			dir = path.Dir(dir)
			if level == len(parents) {
				parents = append(parents, map[string]string{})
			}
			if text, err := os.ReadFile(path.Join(dir, name)); err == nil {
				parents[level][name] = string(text)
			}
		}
	}
	return parents
}

var (
	openFilesLine = regexp.MustCompile(`(?m)^Max open files +(\d+) +(\d+)`)
	sizeOption    = regexp.MustCompile(`\bsize=(\d+)k`)
)

func readProcessLimits(pid int) map[string]string {
	limits := map[string]string{}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid)) // what cannot be read stays unmeasured
	if m := openFilesLine.FindSubmatch(text); m != nil {
		limits["nofile"], limits["nofile_hard"] = string(m[1]), string(m[2])
	}
	text, _ = os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", pid))
	// A mount of the default size does not state it.
	if shm := topMount(string(text), "/dev/shm"); shm != nil {
		if m := sizeOption.FindStringSubmatch(shm.VFSOptions); m != nil {
			kib, _ := strconv.ParseInt(m[1], 10, 64) // the pattern has checked it
			limits["shm_size"] = strconv.FormatInt(kib<<10, 10)
		}
	}
	// Only the process's own user, and root, may look into its root directory.
	var shm syscall.Statfs_t
	if syscall.Statfs(fmt.Sprintf("/proc/%d/root/dev/shm", pid), &shm) == nil {
		limits["shm_used"] = fmt.Sprint((shm.Blocks - shm.Bfree) * uint64(shm.Bsize))
	}
	return limits
}
