package backend

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// The intervals between two samples. They are coprime with the default CPU period of 100 ms, so that samples do not
// always fall at the same point in a period.
const (
	NativeInterval   = 61 * time.Millisecond
	EmulatedInterval = 233 * time.Millisecond
)

// ObserverConfig returns what to observe of a container.
func ObserverConfig(spec *lab.Container) observe.Config {
	capture := map[string]*regexp.Regexp{}
	for name, pattern := range spec.Capture {
		capture[name] = pattern.Regexp
	}
	return observe.Config{
		Name:     spec.Name(),
		HasAgent: spec.HasAgent(),
		Files:    spec.FileReads(),
		Capture:  capture,
		GoTrace:  spec.UsesGoTrace(),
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

// AgentOptions are the settings of the agent in one container.
type AgentOptions struct {
	Files             []string
	Interval, Timeout time.Duration
	// GoDebug is the workload's GODEBUG, or "" to leave that as it is.
	GoDebug string
	// Env holds the container's variables as NAME=VALUE, of which a later one replaces an earlier.
	Env []string
	// Flags are any further flags of the agent.
	Flags []string
}

// Command returns the words to put before the workload's command.
func (o AgentOptions) Command() []string {
	words := []string{
		agent.Path, "-files=" + strings.Join(o.Files, ","), "-every=" + o.Interval.String(),
		"-timeout=" + o.Timeout.String(), "-godebug=" + o.GoDebug,
	}
	if limit := o.malformedGoMemLimit(); limit != "" {
		words = append(words, "-gomemlimit="+limit)
	}
	return slices.Concat(words, o.Flags, []string{"--"})
}

// ExtraEnv returns the variables that the container has to be given after its own. The agent is a Go program, so a
// malformed GOMEMLIMIT would crash it. Such a value is turned off here, and the agent passes it on to the workload.
func (o AgentOptions) ExtraEnv() []string {
	if o.malformedGoMemLimit() == "" {
		return nil
	}
	return []string{"GOMEMLIMIT=off"}
}

func (o AgentOptions) malformedGoMemLimit() string {
	limit := ""
	for _, variable := range o.Env {
		if value, ok := strings.CutPrefix(variable, "GOMEMLIMIT="); ok {
			limit = value
		}
	}
	if _, valid := model.ParseGoMemLimit(limit); valid {
		return ""
	}
	return limit
}

// DetachedAgent returns the options of an agent whose frames are read later, on a host of either cgroup version.
func DetachedAgent(spec *lab.Container, timeout time.Duration) AgentOptions {
	return AgentOptions{
		Files:    FilesToRead(spec.FileReads(), spec.Limits, cgroup.Versions...),
		Interval: EmulatedInterval, Timeout: timeout, GoDebug: GoDebug(spec, nil), Env: Environ(spec.Env),
	}
}

// GoDebug returns the GODEBUG that turns on the Go runtime's trace, added to the lab's GODEBUG or, if the lab sets
// none, to the image's. It returns "" for a container that is not traced.
func GoDebug(spec *lab.Container, imageEnv []string) string {
	if !spec.UsesGoTrace() {
		return ""
	}
	settings := observe.GoTraceSettings
	for _, variable := range slices.Concat(imageEnv, Environ(spec.Env)) {
		if own, ok := strings.CutPrefix(variable, "GODEBUG="); ok {
			settings = own + "," + observe.GoTraceSettings
		}
	}
	return settings
}

// WithEnv returns variables, given as NAME=VALUE, with others that replace those of the same name.
func WithEnv(env, others []string) []string {
	env = slices.Clone(env)
	for _, other := range others {
		name, _, _ := strings.Cut(other, "=")
		env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	}
	return append(env, others...)
}

// Environ returns variables as NAME=VALUE, sorted by name.
func Environ(env map[string]string) []string {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables
}
