//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/manager"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupwrite"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// A hierarchy holds the parent cgroups of one case, under a root cgroup of its own.
type hierarchy struct {
	root    string
	systemd bool
	parents map[string]cgroups.Manager
	created []cgroups.Manager
}

func newHierarchy(root string, systemd bool) *hierarchy {
	return &hierarchy{root: root, systemd: systemd, parents: map[string]cgroups.Manager{}}
}

// name returns a parent as engines spell it. systemd nests slices by their dashes.
func (h *hierarchy) name(parent []string) string {
	names := append([]string{h.root}, parent...)
	if h.systemd {
		return strings.Join(names, "-") + ".slice"
	}
	return "/" + strings.Join(names, "/")
}

func (h *hierarchy) manager(parent []string) (cgroups.Manager, error) {
	name := h.name(parent)
	if m := h.parents[name]; m != nil {
		return m, nil
	}
	config := &cgroups.Cgroup{Path: name, Resources: &cgroups.Resources{SkipDevices: true}}
	if h.systemd {
		config.Path, config.Systemd, config.Name, config.Parent = "", true, name, "-.slice"
	}
	if len(parent) > 0 {
		above := parent[:len(parent)-1]
		if _, err := h.manager(above); err != nil {
			return nil, err
		}
		if h.systemd {
			config.Parent = h.name(above)
		}
	}
	m, err := manager.New(config)
	if err != nil {
		return nil, err
	}
	if m.Exists() {
		return nil, fmt.Errorf("the cgroup %s already exists, so it is not this run's", name)
	}
	h.parents[name], h.created = m, append(h.created, m)
	return m, m.Apply(-1)
}

// locate returns a function that gives the path of a file in the request's cgroup.
func (h *hierarchy) locate(request cgroupwrite.Request) (func(file string) string, error) {
	if request.Parent != nil {
		m, err := h.manager(request.Parent)
		return func(file string) string {
			controller, _, _ := strings.Cut(file, ".")
			if dir := m.Path(controller); dir != "" {
				return path.Join(dir, file)
			}
			return ""
		}, err
	}
	membership, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", request.Pid))
	if err != nil {
		return nil, err
	}
	mountinfo, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	// The process may have exited, and its ID may have been reused.
	group, err := owncgroup.Parse(string(membership), string(mountinfo))
	ours := func(path string) bool { return request.Container != "" && strings.Contains(path, request.Container) }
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

func (h *hierarchy) handle(request cgroupwrite.Request) cgroupwrite.Response {
	locate, err := h.locate(request)
	if err != nil {
		return cgroupwrite.Response{Failure: err.Error()}
	}
	response := cgroupwrite.Response{Name: h.name(request.Parent), Files: map[string]string{}}
	if request.Parent != nil && !reflect.ValueOf(request.Resources).IsZero() {
		if err := h.parents[response.Name].Set(convert(request.Resources)); err != nil {
			return cgroupwrite.Response{Rejection: err.Error()}
		}
	}
	files := slices.Sorted(maps.Keys(request.Write))
	// On v1 memory may never be above memory and swap, so to raise both, swap goes first.
	if both := "memory.memsw.limit_in_bytes"; slices.Contains(files, both) {
		_ = write(locate(both), request.Write[both]) // it is written again in its turn
	}
	for _, file := range files {
		if !slices.Contains(cgroupwrite.Writable, file) {
			return cgroupwrite.Response{Failure: file + " is not a file that a lab may write"}
		}
		switch err := write(locate(file), request.Write[file]); {
		case errors.Is(err, fs.ErrNotExist):
			return cgroupwrite.Response{MissingFile: file}
		case err != nil:
			return cgroupwrite.Response{
				Rejection: fmt.Sprintf("writing %s to %s: %v", request.Write[file], file, errors.Unwrap(err)),
			}
		}
	}
	for _, file := range request.Read {
		if text, err := os.ReadFile(locate(path.Base(file))); err == nil {
			response.Files[file] = string(text)
		}
	}
	return response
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
func (h *hierarchy) remove() (err error) {
	for _, m := range slices.Backward(h.created) {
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
