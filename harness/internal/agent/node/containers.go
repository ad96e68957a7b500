//go:build linux

package main

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// The kubelet links each container's log here once it has started it, as POD_NAMESPACE_CONTAINER-ID.log.
var logs = "/var/log/containers/"

const (
	tasks = "/run/containerd/io.containerd.runtime.v2.task/k8s.io/"
	// maxOutput limits the output of one container in one response.
	maxOutput = 256 << 10
)

// containers holds each container that has been seen, by the name of its log.
type containers map[string]*container

type container struct {
	nodestats.Container
	// restarts counts the earlier starts of the same container.
	restarts int
	group    owncgroup.Group
	sent     map[string]string
	// log stays open, as the kubelet may remove it before its end is read.
	log     *os.File
	lines   *bufio.Reader
	partial string
	// These record that the container has ended, and that it has been in a response.
	gone, reported bool
	// promisedMore says that the last response had MoreOutput. The next has to take that back, even if it has no
	// output.
	promisedMore bool
}

// newContainer reads the names in a log's link, which leads to
// NAMESPACE_POD_UID/CONTAINER/RESTARTS.log.
func newContainer(link string) *container {
	target, _ := os.Readlink(logs + link) // without it, no pod claims the container
	owner := append(strings.Split(path.Base(path.Dir(path.Dir(target))), "_"), "", "")
	id := strings.TrimSuffix(link[strings.LastIndex(link, "-")+1:], ".log")
	restarts, _ := strconv.Atoi(strings.TrimSuffix(path.Base(target), ".log"))
	return &container{
		restarts:  restarts,
		Container: nodestats.Container{ID: id, Pod: owner[1], PodUID: owner[2], Name: path.Base(path.Dir(target))},
	}
}

// collect returns what has changed, with the starts of each container in order.
func (known containers) collect(files []string) (all []nodestats.Container) {
	entries, _ := os.ReadDir(logs) // there is none before the first pod
	listed := map[string]bool{}
	for _, entry := range entries {
		name := entry.Name()
		listed[name] = true
		if known[name] == nil {
			known[name] = newContainer(name)
		}
	}
	byRestarts := func(a, b string) int { return cmp.Compare(known[a].restarts, known[b].restarts) }
	for _, name := range slices.SortedFunc(maps.Keys(known), byRestarts) {
		c := known[name]
		state, wasAlive := c.Container, c.Pid != 0
		c.readCgroup(&state, files)
		c.readLog(&state, name)
		hasOutput := state.Stdout+state.Stderr != "" || state.MoreOutput
		if c.Pid != 0 || wasAlive || !c.reported || c.promisedMore || hasOutput {
			all, c.reported, c.promisedMore = append(all, state), true, state.MoreOutput
		}
		if !listed[name] && c.Pid == 0 && !state.MoreOutput {
			_ = c.log.Close() // it was only read
			delete(known, name)
		}
	}
	return all
}

func (c *container) readCgroup(state *nodestats.Container, files []string) {
	if c.Pid == 0 && !c.gone {
		c.find(state)
	}
	changed := map[string]string{}
	for i := 0; i < len(files) && c.Pid != 0; i++ {
		if text := read(c.group.File(files[i])); text != "" && text != c.sent[files[i]] {
			changed[files[i]], c.sent[files[i]] = text, text
		}
	}
	// Only what was read while it lived counts: a zombie has no VmRSS.
	if c.Pid != 0 && !strings.Contains(read("/proc/"+strconv.Itoa(c.Pid)+"/status"), "VmRSS:") {
		c.Pid, c.gone, changed = 0, true, nil
	}
	state.Pid, state.MainPid, state.Files = c.Pid, c.MainPid, changed
}

// find looks for the container's first process, which runc names once it has
// set the limits.
func (c *container) find(state *nodestats.Container) {
	pid := read(tasks + c.ID + "/init.pid")
	proc := "/proc/" + pid + "/"
	membership, score := read(proc+"cgroup"), read(proc+"oom_score_adj")
	if pid == "" || score == "" || !strings.Contains(membership, c.ID) {
		return
	}
	var err error
	if c.group, err = owncgroup.Parse(membership, read("/proc/self/mountinfo")); err != nil {
		return
	}
	c.Pid, _ = strconv.Atoi(pid) // or there would be no such directory
	c.MainPid = c.Pid
	c.sent, state.Info = map[string]string{}, map[string]string{"oom_score_adj": strings.TrimSpace(score)}

	ours, _ := os.Readlink("/proc/self/ns/cgroup")
	if theirs, err := os.Readlink(proc + "ns/cgroup"); err == nil {
		state.Info["cgroupns"] = "private"
		if theirs == ours {
			state.Info["cgroupns"] = "host"
		}
	}
}

// readLog parses lines of the form "TIME STREAM F|P TEXT", where P marks a partial line.
func (c *container) readLog(state *nodestats.Container, name string) {
	if c.log == nil {
		var err error
		if c.log, err = os.Open(logs + name); err != nil {
			return
		}
		c.lines = bufio.NewReader(c.log)
	}
	streams := map[string]*strings.Builder{"stdout": {}, "stderr": {}}
	state.MoreOutput = true
	for size := 0; size < maxOutput; {
		line, err := c.lines.ReadString('\n')
		c.partial += line
		if err == io.EOF || line == "" {
			state.MoreOutput = c.followRotation(name)
			break
		}
		if fields := strings.SplitN(c.partial, " ", 4); len(fields) == 4 && streams[fields[1]] != nil {
			if fields[2] == "P" {
				fields[3] = strings.TrimSuffix(fields[3], "\n")
			}
			streams[fields[1]].WriteString(fields[3])
		}
		size, c.partial = size+len(line), ""
	}
	state.Stdout, state.Stderr = streams["stdout"].String(), streams["stderr"].String()
}

// followRotation switches to a new log once the old one has been read to its end, and reports whether it switched.
func (c *container) followRotation(name string) bool {
	// The runtime writes to the old one until it has made the new one.
	now, nowErr := os.Stat(logs + name)
	old, oldErr := c.log.Stat()
	read, _ := c.log.Seek(0, io.SeekCurrent)
	if oldErr == nil && nowErr == nil && !os.SameFile(old, now) && read == old.Size() {
		_ = c.log.Close() // it was only read
		c.log = nil
	}
	return c.log == nil
}
