//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/manager"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// A tree is the parents of one case, under a root of its own.
type tree struct {
	root    string
	systemd bool
	parents map[string]cgroups.Manager
	made    []cgroups.Manager
}

func newTree(root string, systemd bool) *tree {
	return &tree{root: root, systemd: systemd, parents: map[string]cgroups.Manager{}}
}

// name returns a parent as engines spell it. systemd nests slices by their dashes.
func (t *tree) name(parent []string) string {
	names := append([]string{t.root}, parent...)
	if t.systemd {
		return strings.Join(names, "-") + ".slice"
	}
	return "/" + strings.Join(names, "/")
}

func (t *tree) manager(parent []string) (cgroups.Manager, error) {
	name := t.name(parent)
	if m := t.parents[name]; m != nil {
		return m, nil
	}
	config := &cgroups.Cgroup{Path: name, Resources: &cgroups.Resources{SkipDevices: true}}
	if t.systemd {
		config.Path, config.Systemd, config.Name, config.Parent = "", true, name, "-.slice"
	}
	if len(parent) > 0 {
		above := parent[:len(parent)-1]
		if _, err := t.manager(above); err != nil {
			return nil, err
		}
		if t.systemd {
			config.Parent = t.name(above)
		}
	}
	m, err := manager.New(config)
	if err != nil {
		return nil, err
	}
	if m.Exists() {
		return nil, fmt.Errorf("the cgroup %s already exists, so it is not this run's", name)
	}
	t.parents[name], t.made = m, append(t.made, m)
	return m, m.Apply(-1)
}

// locate returns a function that gives the path of a file of the order's cgroup.
func (t *tree) locate(order agent.Order) (func(file string) string, error) {
	if order.Parent != nil {
		m, err := t.manager(order.Parent)
		return func(file string) string {
			controller, _, _ := strings.Cut(file, ".")
			if dir := m.Path(controller); dir != "" {
				return path.Join(dir, file)
			}
			return ""
		}, err
	}
	membership, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", order.Pid))
	if err != nil {
		return nil, err
	}
	mountinfo, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	// The process may have ended, and its number gone to another.
	group, err := owncgroup.Parse(string(membership), string(mountinfo))
	ours := func(path string) bool { return order.Container != "" && strings.Contains(path, order.Container) }
	if err == nil && !ours(string(membership)) {
		err = errors.New("the container has no cgroup of its own")
	}
	return func(file string) string {
		if name := group.File(file); ours(name) {
			return name
		}
		return ""
	}, err
}

func (t *tree) carryOut(order agent.Order) agent.Reply {
	locate, err := t.locate(order)
	if err != nil {
		return agent.Reply{Failure: err.Error()}
	}
	reply := agent.Reply{Name: t.name(order.Parent), Files: map[string]string{}}
	if r := order.Resources; r != nil && order.Parent != nil {
		err := t.parents[reply.Name].Set(&cgroups.Resources{
			Memory: r.Memory, MemorySwap: r.MemorySwap, MemoryReservation: r.MemoryReservation,
			CpuQuota: r.CPUQuota, CpuPeriod: uint64(r.CPUPeriod), CpusetCpus: r.Cpuset, PidsLimit: r.Pids,
			CpuShares: uint64(r.CPUShares), CpuWeight: cgroups.ConvertCPUSharesToCgroupV2Value(uint64(r.CPUShares)),
			SkipDevices: true, SkipFreezeOnSet: true,
		})
		if err != nil {
			return agent.Reply{Refusal: err.Error()}
		}
	}
	files := slices.Sorted(maps.Keys(order.Write))
	// On v1 memory may never be above memory and swap, so to raise both, swap goes first.
	if both := "memory.memsw.limit_in_bytes"; slices.Contains(files, both) {
		_ = write(locate(both), order.Write[both]) // it is written again in its turn
	}
	for _, file := range files {
		if !slices.Contains(agent.Writable, file) {
			return agent.Reply{Failure: file + " is not a file that a lab may write"}
		}
		switch err := write(locate(file), order.Write[file]); {
		case errors.Is(err, fs.ErrNotExist):
			return agent.Reply{Absent: file}
		case err != nil:
			return agent.Reply{Refusal: fmt.Sprintf("writing %s to %s: %v", order.Write[file], file, errors.Unwrap(err))}
		}
	}
	for _, file := range order.Read {
		if text, err := os.ReadFile(locate(path.Base(file))); err == nil {
			reply.Files[file] = string(text)
		}
	}
	return reply
}

func write(file, value string) error {
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}

// remove ends whatever still runs under the parents, and removes them.
func (t *tree) remove() (err error) {
	for _, m := range slices.Backward(t.made) {
		pids, _ := m.GetAllPids() // one that stays fails the removal
		for _, pid := range pids {
			// A process in another PID namespace is listed as 0, which kill(2) takes for our own process group.
			if pid > 1 {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		err = errors.Join(err, m.Destroy())
	}
	return err
}
