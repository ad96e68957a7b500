// Package gocheck tells from a Go binary's build information which GOMAXPROCS it
// will choose. It cannot see a call of runtime.GOMAXPROCS in the program's own code.
package gocheck

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// A Cell is a program's choice in one kind of container.
type Cell struct {
	GoVersion  string         `json:"go_version"`
	Cgroup     cgroup.Version `json:"cgroup"`
	Namespace  string         `json:"cgroupns"`
	GoMaxProcs int            `json:"gomaxprocs"`
	// Misses says that it runs more threads than its limit calls for.
	Misses bool   `json:"misses"`
	Cause  string `json:"cause,omitempty"`
	Why    string `json:"reason,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

// firstAutomaxprocs is the release from which automaxprocs reads each cgroup version.
var firstAutomaxprocs = map[cgroup.Version]model.Version{cgroup.V1: {1, 0}, cgroup.V2: {1, 5}}

// byGoLine is model.BySetting where the program was built that way.
const byGoLine = "go-line"

var advice = map[string]struct{ why, fix string }{
	model.ByVariable: {"the GOMAXPROCS variable is set, and wins over the limit", "unset it, or lower it to %d"},
	model.ByOldGo: {"Go reads no CPU limit before 1.25",
		"build with Go 1.26 and a go line of 1.25 or more, or set GOMAXPROCS=%d"},
	model.BySetting: {"GODEBUG has containermaxprocs=0", "take that out of GODEBUG, or set GOMAXPROCS=%d"},
	model.ByBug: {"Go 1.25 looks for its cgroup at the wrong path (golang/go#76390)",
		"build with Go 1.26, run with --cgroupns=private, or set GOMAXPROCS=%d"},
	byGoLine: {"its go.mod has a go line below 1.25, or a godebug line with containermaxprocs=0",
		"raise the go line to 1.25 or more and build with Go 1.26, or set GOMAXPROCS=%d"},
}

// Check returns a cell for each cgroup version and namespace. Of env, a list of
// NAME=VALUE, the last entry for a name counts.
func Check(name string, binary io.ReaderAt, env []string, cpus int, limit float64) ([]Cell, error) {
	info, err := buildinfo.Read(binary)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Go program: it has no build information; name the binary itself, with "+
			"--path if it is in an image", name)
	}
	exact, _, _ := strings.Cut(strings.TrimPrefix(info.GoVersion, "go"), " ")
	var program model.GoProgram
	if program.Version, err = model.ParseVersion(exact); err != nil {
		return nil, fmt.Errorf("%s was built with %q, which is no release of Go", name, info.GoVersion)
	}
	var built []string
	for _, setting := range info.Settings {
		built = append(built, setting.Key+"="+setting.Value)
	}
	if goos := last(built, "GOOS"); goos != "" && goos != "linux" {
		return nil, fmt.Errorf("%s is built for %s, which has no cgroups; check the binary that you deploy, built "+
			"with GOOS=linux", name, goos)
	}
	given := last(strings.Split(last(env, "GODEBUG"), ","), "containermaxprocs")
	program.IgnoresQuota = given == "0" ||
		given == "" && last(strings.Split(last(built, "DefaultGODEBUG"), ","), "containermaxprocs") == "0"
	program.Fixed, _ = strconv.Atoi(last(env, "GOMAXPROCS")) // the runtime too passes over what is no number
	var automaxprocs model.Version
	for _, m := range info.Deps {
		if m.Path == "go.uber.org/automaxprocs" && last(env, "GOMAXPROCS") == "" && limit > 0 {
			automaxprocs, _ = model.ParseVersion(m.Version) // one that is replaced counts as absent
		}
	}

	var cells []Cell
	for _, version := range cgroup.Versions {
		for _, namespace := range []string{"host", "private"} {
			place := model.GoEnv{Cgroup: version, Namespace: namespace, CPUs: cpus, Limit: limit}
			c := Cell{GoVersion: exact, Cgroup: version, Namespace: namespace}
			procs, cause := program.GoMaxProcs(place)
			if cause == model.BySetting && given == "" {
				cause = byGoLine
			}
			switch c.GoMaxProcs = procs; {
			case automaxprocs.AtLeast(firstAutomaxprocs[version]):
				c.GoMaxProcs = max(int(limit), 1)
				c.Why = "it links go.uber.org/automaxprocs, which rounds the limit down if the program calls it"
			case limit > 0 && procs > place.ExpectedProcs():
				c.Misses = true
				c.Cause = cause
				c.Why = advice[cause].why
				c.Fix = fmt.Sprintf(advice[cause].fix, place.ExpectedProcs())
			}
			cells = append(cells, c)
		}
	}
	return cells, nil
}

func last(pairs []string, name string) (value string) {
	for _, pair := range pairs {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			value = rest
		}
	}
	return value
}
