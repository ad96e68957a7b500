package backend

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// ObserverConfig returns what to observe of a container.
func ObserverConfig(spec *lab.Container) observe.Config {
	capture := map[string]*regexp.Regexp{}
	for name, pattern := range spec.Capture {
		capture[name] = pattern.Regexp
	}
	return observe.Config{
		Name:        spec.Name(),
		HasAgent:    spec.HasAgent(),
		Files:       spec.FileReads(),
		Capture:     capture,
		GoTrace:     spec.UsesGoTrace(),
		TrackGrowth: spec.TrackGrowth,
		GoGC:        spec.Env["GOGC"],
	}
}

// FilesToRead returns the cgroup files to sample: those that hold metrics, those that checks read with file(), and
// those that cgroup-conf writes.
func FilesToRead(reads [][]string, l limits.Limits, versions ...cgroup.Version) []string {
	files := slices.Collect(maps.Keys(l.CgroupConf))
	for _, version := range versions {
		files = append(files, cgroup.FileNames(version)...)
	}
	for _, args := range reads {
		files = append(files, args[0])
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// DetachedAgent returns the options of an agent whose frames are read later, on a host of either cgroup version.
func DetachedAgent(spec *lab.Container, timeout time.Duration) observe.AgentOptions {
	return observe.AgentOptions{
		Files:    FilesToRead(spec.FileReads(), spec.Limits, cgroup.Versions...),
		Interval: observe.EmulatedInterval, Timeout: timeout, GoDebug: GoDebug(spec, nil), Env: Environ(spec.Env),
	}
}

// GoDebug returns the GODEBUG that turns on the Go runtime's trace, added to the lab's GODEBUG or, if the lab sets
// none, to the image's. It returns "" for a container that is not traced.
func GoDebug(spec *lab.Container, imageEnv []string) string {
	if !spec.UsesGoTrace() {
		return ""
	}
	trace := observe.GoTraceSettings
	if spec.TrackGrowth {
		trace += "," + observe.GoPacerSetting
	}
	settings := trace
	for _, variable := range slices.Concat(imageEnv, Environ(spec.Env)) {
		if own, ok := strings.CutPrefix(variable, "GODEBUG="); ok {
			settings = own + "," + trace
		}
	}
	return settings
}

// Environ returns variables as NAME=VALUE, sorted by name.
func Environ(env map[string]string) []string {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables
}
