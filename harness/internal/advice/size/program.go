package size

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// These names are given to the measured step, and to the one that finds the program ready, if they have none.
const defaultStepName, defaultReadyName = "sized", "started"

// A program is the container that is sized, with the case around it.
type program struct {
	spec      *lab.Case
	container *lab.Container
	// prefix begins the names of the container's values.
	prefix string
	// step is the step that the goal is about, or nil for a job. stepName is its name.
	step     *lab.Step
	stepName string

	// ready is the step that waits until it is ready, or nil. It has to pass within readyWithin, unless that is 0.
	ready       *lab.Step
	readyName   string
	readyWithin time.Duration

	// length replaces that of a load of requests, unless it is 0. Any other measured step runs extraLoads more times.
	length     time.Duration
	extraLoads int
	earlyEnd   backend.EarlyEnd
	timeout    time.Duration
	goTrace    bool
}

// settings are what differs between the runs of a search.
type settings struct {
	memory int64
	// The CPU figures and the heap are 0 where they are not set.
	cpuRequest, cpuLimit, heap int64
	env                        map[string]string
	// maxMajorFaults ends a server's run early, unless it is 0.
	maxMajorFaults float64
	tracksGrowth   bool
}

// newProgram chooses a container of a case, or returns why it cannot be sized. The name may be "" if there is one.
func newProgram(c *lab.Case, name string) (*program, error) {
	if c.Cluster != nil || c.Parents != nil {
		return nil, fmt.Errorf("%s has parents or a cluster; size takes a case of plain containers", c.ID())
	}
	var names []string
	for _, container := range c.Containers {
		names = append(names, container.Name())
	}
	switch {
	case name == "" && len(names) > 1:
		return nil, fmt.Errorf("%s has several containers; choose one of %s with --container",
			c.ID(), strings.Join(names, ", "))
	case name == "":
		name = names[0]
	case !slices.Contains(names, name):
		return nil, suggest.Unknown("container", name, names)
	}
	p := &program{spec: c, container: c.Containers[slices.Index(names, name)], timeout: c.Timeout}
	switch {
	case p.container.LimitsFrom != "":
		return nil, fmt.Errorf("%s has limits-from, and size chooses the limits; remove that", name)
	case !p.container.HasAgent():
		return nil, errors.New("size reads the cgroup through the agent; remove init: false")
	case c.NeedsHelper() || slices.ContainsFunc(c.Steps, func(s *lab.Step) bool {
		return s.Verb == lab.Update || s.Verb == lab.Stop
	}):
		return nil, fmt.Errorf("%s has cgroup-conf, an update or a stop, which would undo what size sets; remove that",
			c.ID())
	}
	if len(names) > 1 {
		p.prefix = name + "."
	}
	p.goTrace = p.container.Workload == ""
	p.step = measuredStep(c.Steps)
	if p.step != nil {
		p.stepName = cmp.Or(p.step.Name, defaultStepName)
	}
	for _, step := range c.Steps[:max(p.firstLoad(), 0)] {
		if (step.Verb == lab.Ready || step.Verb == lab.Healthy) && step.Target == name && p.ready == nil {
			p.ready, p.readyName = step, cmp.Or(step.Name, defaultReadyName)
		}
	}
	return p, nil
}

// measuredStep returns the last load or, if there is none, the last exec.
func measuredStep(steps []*lab.Step) *lab.Step {
	for _, verb := range []string{lab.Load, lab.Exec} {
		for _, step := range slices.Backward(steps) {
			if step.Verb == verb {
				return step
			}
		}
	}
	return nil
}

// firstLoad returns the index of the first step that is a load or is measured, or -1.
func (p *program) firstLoad() int {
	return slices.IndexFunc(p.spec.Steps, func(s *lab.Step) bool { return s.Verb == lab.Load || s == p.step })
}

// loadStart returns when a run's load began, or false if the run did not get that far.
func (p *program) loadStart(r *result.Record) (atMS float64, found bool) {
	for _, event := range r.Timeline {
		if p.step != nil && event.Step == p.firstLoad()+1 {
			return event.AtMS, true
		}
	}
	return 0, false
}

// describeLoad returns "" for a job.
func (p *program) describeLoad() string {
	if p.step == nil {
		return ""
	}
	return strings.TrimPrefix(p.step.Text, lab.Load+" ")
}

// value returns one of the container's values at the end of a run.
func (p *program) value(r *result.Record, name string) metric.Value { return r.Observed[p.prefix+name] }

// qualified returns the name under which a record holds a value that a goal can read.
func (p *program) qualified(name string) string {
	if p.step == nil {
		return name
	}
	return p.stepName + "." + name
}

// recordOf returns what a record holds of the container. It is empty if the case did not start.
func (p *program) recordOf(r *result.Record) result.Container {
	for _, c := range r.Containers {
		if c.Name == p.container.Name() {
			return c
		}
	}
	return result.Container{}
}

// timeMeasure returns the name of the measure of speed that a run has, or "". Of a load's percentiles it prefers p90,
// because a few slow requests decide p99, and those come by chance too.
func (p *program) timeMeasure(r *result.Record) string {
	names := []string{metric.P90MS, metric.P50MS, metric.MaxMS}
	switch {
	case p.step == nil && p.value(r, metric.Running).True():
		return ""
	case p.step == nil:
		return p.prefix + metric.DurationMS
	case p.step.Request.Rate == 0:
		return metric.ElapsedMS
	}
	return names[max(slices.IndexFunc(names, func(n string) bool { return !r.Observed[p.qualified(n)].IsZero() }), 0)]
}

// build returns the case with these settings. Its checks are the goal, that nothing is killed, and that the container
// has an outcome, if one is given. With stopEarly, a load ends at the first OOM kill or failed request.
func (p *program) build(s settings, g goal, outcome string, stopEarly bool) lab.Builder {
	b := p.spec.Builder()
	name := p.container.Name()
	b.ClearLimits(name, "cpus", "cpu-quota", "cpu-period", "cpu-shares", "memory-reservation")
	b.ClearEnv(name, goVariable)
	b.ClearGoTrace(name)
	b.ChangeContainer(name, func(c *lab.Builder) {
		s.apply(c)
		c.SetCold()
		if p.goTrace {
			c.SetGoTrace()
		}
	})
	b.SetAlone()

	noKill := p.prefix + "oom_kills == 0"
	b.AddChecks(fmt.Sprintf("%smemory_max == %s", p.prefix, checkSize(s.memory/model.PageSize*model.PageSize)), noKill)
	if outcome != "" {
		b.AddChecks(fmt.Sprintf("%soutcome == %q", p.prefix, outcome))
	}
	for _, other := range p.spec.Containers {
		if other != p.container && other.HasAgent() {
			b.AddChecks(other.Name()+".oom_kills == 0",
				fmt.Sprintf(`%s.outcome in ["%s"]`, other.Name(), strings.Join(healthyOutcomes, `", "`)))
		}
	}
	if p.step == nil {
		b.AddChecks(g.checks...)
		return b
	}

	steps := b.Steps()
	for i, step := range p.spec.Steps {
		if stopEarly && step.Verb == lab.Load && step.Target == name {
			steps[i].AddAlways(noKill)
		}
		waitsForIt := step.Verb == lab.Load || step.Verb == lab.Ready || step.Verb == lab.Healthy
		if s.maxMajorFaults > 0 && waitsForIt && step.Target == name {
			steps[i].AddAlways(fmt.Sprintf("%s%s < %.0f", p.prefix, metric.MajorFaults, s.maxMajorFaults))
		}
		allowsErrors := step == p.step && g.allowsErrors()
		if stopEarly && step.Request.Rate > 0 && mustSucceed(step) && !allowsErrors {
			steps[i].SetStopOnError()
		}
	}
	if i := slices.Index(p.spec.Steps, p.ready); i >= 0 {
		steps[i].SetName(p.readyName)
		if p.readyWithin > 0 && !s.tracksGrowth {
			steps[i].AddChecks(p.readyCheck())
		}
	}
	i := slices.Index(p.spec.Steps, p.step)
	if p.length > 0 {
		steps[i].SetLoadDuration(p.length)
		steps[i].ClearTimeout()
	}
	again := steps[i].Unnamed()
	if checks := g.onErrors().checks; checks != nil {
		again.AddChecks(checks...)
	}
	steps[i].SetName(p.stepName)
	if g.checks != nil {
		steps[i].AddChecks(g.checks...)
	}
	// The named step comes after its repeats, so that speed is measured once the program has filled. In a run that
	// tracks growth it comes before them, as the last of them may be left out.
	repeatsAt := i
	if s.tracksGrowth {
		repeatsAt = i + 1
	}
	b.SetSteps(slices.Insert(steps, repeatsAt, slices.Repeat([]lab.Builder{again}, p.extraLoads)...)...)
	b.SetTimeout(p.timeout)
	return b
}

func (p *program) readyCheck() string {
	return fmt.Sprintf("%s < %d", metric.ReadyMS, p.readyWithin.Milliseconds())
}

// mustSucceed reports whether a step fails whenever its action does, which is so unless a check reads the result.
func mustSucceed(step *lab.Step) bool {
	return len(step.Expect) > 0 && step.Expect[0].Implied && step.Expect[0].When == nil
}

// loadLength returns how long the measured step takes, given a run of it.
func (p *program) loadLength(r *result.Record) time.Duration {
	return cmp.Or(p.step.Request.Duration, milliseconds(r.Observed[p.qualified(metric.ElapsedMS)].Float()))
}

// lengthened returns the program with a longer load: requests for a length, or a command that runs so many more times.
func (p program) lengthened(length time.Duration, extraLoads int) *program {
	if p.step.Request.Rate > 0 {
		p.length = length
	} else {
		p.extraLoads = extraLoads
	}
	p.timeout += (2 * length).Round(time.Second)
	return &p
}

// apply sets a container's limits. Swap is off, as under a kubelet.
func (s settings) apply(c *lab.Builder) {
	c.SetLimit("memory", dockerSize(s.memory))
	c.SetLimit("memory-swap", dockerSize(s.memory))
	if s.cpuRequest > 0 {
		c.SetLimit("cpu-shares", fmt.Sprint(model.Shares(s.cpuRequest)))
	}
	if s.cpuLimit > 0 {
		c.SetLimit("cpus", dockerCPUs(s.cpuLimit))
	}
	if s.tracksGrowth {
		c.SetTrackGrowth()
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		c.SetEnv(name, s.env[name])
	}
}

// String names a run with these settings.
func (s settings) String() string {
	if s.cpuLimit == 0 {
		return "memory=" + dockerSize(s.memory)
	}
	return fmt.Sprintf("memory=%s cpu=%dm", dockerSize(s.memory), s.cpuLimit)
}

func dockerSize(bytes int64) string { return inMiB(bytes, "m") }

func checkSize(bytes int64) string { return inMiB(bytes, "*MiB") }

// inMiB leaves a size in bytes if it is no whole number of MiB, as one from a user's file may not be.
func inMiB(bytes int64, unit string) string {
	if bytes%mib != 0 {
		return fmt.Sprint(bytes)
	}
	return fmt.Sprint(bytes/mib, unit)
}

func dockerCPUs(milliCPU int64) string { return fmt.Sprint(float64(milliCPU) / 1000) }

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
