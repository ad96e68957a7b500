//go:build go1.22

// Package owncgroup finds the directories of the calling process's cgroup.
//
// It looks once, so it does not notice a move to another cgroup. The agent and
// catcg share it, so it uses the standard library only.
package owncgroup

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
)

// A Place says where one hierarchy keeps the process's cgroup.
type Place struct {
	Line string // the line of /proc/self/cgroup
	Path string // the cgroup, as that line names it
	Root string // the cgroup that is the root of the mount
	Dir  string // the directory with the cgroup's files
}

// A Group is the process's cgroup in each hierarchy that it can see.
type Group struct {
	// places is keyed by v1 controller; the v2 hierarchy is under "".
	places map[string]Place
}

// Find reads the cgroup of the calling process from /proc.
func Find() (Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Group{}, err
	}
	mountinfo, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return Group{}, err
	}
	return Parse(string(membership), string(mountinfo))
}

// Parse finds a process's cgroup in the text of its cgroup and mountinfo files.
func Parse(membership, mountinfo string) (Group, error) {
	mounts := parseMounts(mountinfo)
	g := Group{places: map[string]Place{}}
	for _, line := range strings.Split(membership, "\n") {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) != 3 {
			continue
		}
		for _, controller := range strings.Split(fields[1], ",") {
			// Of several mounts that show the cgroup, the last is on top.
			for _, m := range mounts {
				if dir, ok := m.locate(controller, fields[2]); ok {
					g.places[controller] = Place{Line: line, Path: fields[2], Root: m.root, Dir: dir}
				}
			}
		}
	}
	if _, ok := g.Place("cpu"); !ok && g.Version() == "v2" {
		return Group{}, errors.New("no cgroup mount shows this process's cgroup")
	}
	return g, nil
}

// Version is "v1" where v1 holds the CPU or memory controller, as on a hybrid
// host, and "v2" otherwise.
func (g Group) Version() string {
	if g.places["cpu"].Dir != "" || g.places["memory"].Dir != "" {
		return "v1"
	}
	return "v2"
}

// Place returns the process's cgroup in the hierarchy that has the controller.
func (g Group) Place(controller string) (Place, bool) {
	if g.Version() == "v2" {
		controller = ""
	}
	p, ok := g.places[controller]
	return p, ok
}

// File returns the path that a file such as "memory.max" would have, or "" if
// its controller is not mounted.
func (g Group) File(name string) string {
	controller, _, _ := strings.Cut(path.Base(name), ".")
	p, ok := g.Place(controller)
	if !ok {
		return ""
	}
	return path.Join(p.Dir, name)
}

// Namespace is "private" if the process sees its cgroup as the root of the
// hierarchy, and "host" if it sees the whole path.
func (g Group) Namespace() string {
	if p, _ := g.Place("cpu"); p.Path == "/" {
		return "private"
	}
	return "host"
}

type mount struct {
	root, point string
	controllers []string // just "" for v2
}

// unescape undoes the octal escapes of mountinfo; see proc_pid_mountinfo(5).
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

func parseMounts(mountinfo string) []mount {
	var mounts []mount
	for _, line := range strings.Split(mountinfo, "\n") {
		before, after, _ := strings.Cut(line, " - ")
		where, what := strings.Fields(before), strings.Fields(after)
		if len(where) < 5 || len(what) < 2 {
			continue
		}
		m := mount{root: unescape(where[3]), point: unescape(where[4])}
		switch what[0] {
		case "cgroup2":
			m.controllers = []string{""}
		case "cgroup":
			m.controllers = strings.Split(what[len(what)-1], ",")
		}
		if m.controllers != nil {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// locate returns the directory in which m shows a cgroup. A mount may show only
// a subtree, so its root has to come off the cgroup's path.
func (m mount) locate(controller, cgroup string) (string, bool) {
	rest, under := strings.CutPrefix(cgroup+"/", strings.TrimSuffix(m.root, "/")+"/")
	if !under || strings.HasPrefix(rest, "../") || !slices.Contains(m.controllers, controller) {
		return "", false
	}
	return path.Join(m.point, rest), true
}
