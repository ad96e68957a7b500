// Package gocheck tells from a Go binary's build information which GOMAXPROCS it will choose. It cannot see a call of
// runtime.GOMAXPROCS in the program's own code.
package gocheck

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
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
	// Findings has the finding for a miss, and any about GOMEMLIMIT.
	Findings []finding.Finding `json:"findings,omitempty"`
}

// firstAutomaxprocs is the release from which automaxprocs reads each cgroup version.
var firstAutomaxprocs = map[cgroup.Version]model.Version{cgroup.V1: {1, 0}, cgroup.V2: {1, 5}}

// Check returns a cell for each cgroup version and namespace. Of env, a list of NAME=VALUE, the last entry for a name
// counts.
func Check(name string, binary io.ReaderAt, env []string, l tuning.Limits) ([]Cell, error) {
	info, err := buildinfo.Read(binary)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Go program: it has no build information; name the binary itself, with "+
			"--path if it is in an image", name)
	}
	variables := map[string]string{}
	for _, pair := range env {
		key, value, _ := strings.Cut(pair, "=")
		variables[key] = value
	}
	return judge(name, info, tuning.Known(variables), l)
}

func judge(name string, info *buildinfo.BuildInfo, env map[string]tuning.Variable, l tuning.Limits) ([]Cell, error) {
	exact, _, _ := strings.Cut(strings.TrimPrefix(info.GoVersion, "go"), " ")
	version, err := model.ParseVersion(exact)
	if err != nil {
		return nil, fmt.Errorf("%s was built with %q, which is no release of Go", name, info.GoVersion)
	}
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	if goos := built["GOOS"]; goos != "" && goos != "linux" {
		return nil, fmt.Errorf("%s is built for %s, which has no cgroups; check the binary that you deploy, built "+
			"with GOOS=linux", name, goos)
	}
	var automaxprocs model.Version
	for _, m := range info.Deps {
		if m.Path == "go.uber.org/automaxprocs" && env["GOMAXPROCS"].Text == "" && l.CPUs > 0 {
			automaxprocs, _ = model.ParseVersion(m.Version) // one that is replaced counts as absent
		}
	}

	program := tuning.GoProgram(version, built["DefaultGODEBUG"], env)
	var cells []Cell
	for _, cgroupVersion := range cgroup.Versions {
		for _, namespace := range []string{"host", "private"} {
			c := Cell{GoVersion: exact, Cgroup: cgroupVersion, Namespace: namespace}
			procs, cause := program.GoMaxProcs(
				model.GoEnv{Cgroup: cgroupVersion, Namespace: namespace, CPUs: l.NodeCPUs, Limit: l.CPUs})
			if cause == model.BySetting && !tuning.GoProgram(version, "", env).IgnoresQuota {
				cause = tuning.ByGoLine
			}
			c.GoMaxProcs = procs
			if automaxprocs.AtLeast(firstAutomaxprocs[cgroupVersion]) {
				c.GoMaxProcs = max(int(l.CPUs), 1)
				c.Why = "it links go.uber.org/automaxprocs, which rounds the limit down if the program calls it"
			} else if f, misses := tuning.JudgeGoMaxProcs(procs, cause, l); misses {
				c.Misses, c.Cause, c.Why, c.Fix, c.Findings = true, cause, f.Evidence, f.Fix, []finding.Finding{f}
			}
			c.Findings = append(c.Findings, tuning.Read(tuning.Process{Runtime: tuning.Go, Env: env}, l).Findings...)
			for i := range c.Findings {
				c.Findings[i].Subject = name
			}
			cells = append(cells, c)
		}
	}
	return cells, nil
}

// Findings returns those of all the cells.
func Findings(cells []Cell) []finding.Finding {
	var all []finding.Finding
	for _, c := range cells {
		all = append(all, c.Findings...)
	}
	return all
}
