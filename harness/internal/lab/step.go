package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The verbs of a step.
const (
	Start   = "start"
	Stop    = "stop"
	Update  = "update"
	Exec    = "exec"
	Healthy = "healthy"
	Ready   = "ready"
	Get     = "get"
	Load    = "load"
	Kubectl = "kubectl"
	Surge   = "surge"
	PromQL  = "promql"
	Wait    = "wait"
	Hold    = "hold"
)

var verbs = []string{Start, Stop, Update, Exec, Healthy, Ready, Get, Load, Kubectl, Surge, PromQL, Wait, Hold}

// stepSpec is a step as it is written: one verb and its options.
type stepSpec struct {
	yamltree.Position
	Start   string                   `json:"start,omitzero" jsonschema:"start a container, a manifest, or a node's kubelet or containerd"`
	Stop    string                   `json:"stop,omitzero" jsonschema:"stop any of those"`
	Update  map[string]limits.Limits `json:"update,omitzero" jsonschema:"change the limits of containers or parents"`
	Exec    map[string][]string      `json:"exec,omitzero" jsonschema:"run a second process in a container"`
	Healthy string                   `json:"healthy,omitzero" jsonschema:"repeat a container's health check until it passes"`
	Ready   string                   `json:"ready,omitzero" jsonschema:"repeat a request to this URL until it gets a status below 400 or, for tcp://HOST:PORT, wait until that port is open"`
	Get     string                   `json:"get,omitzero" jsonschema:"make one request to this URL, once its port is open"`
	Load    *loadSpec                `json:"load,omitzero" jsonschema:"send requests at a fixed rate, or run a command that makes a load"`
	Kubectl yamltree.List            `json:"kubectl,omitzero" jsonschema:"run kubectl on the case's cluster"`
	Surge   *surgeSpec               `json:"surge,omitzero" jsonschema:"move pods off a node by relabelling copies of them"`
	PromQL  string                   `json:"promql,omitzero" jsonschema:"ask a Prometheus that scrapes the nodes' cAdvisor for one number"`
	Wait    expression               `json:"wait,omitzero" jsonschema:"wait until this is true"`
	Hold    expression               `json:"hold,omitzero" jsonschema:"this has to stay true for as long as for says"`

	For     Duration          `json:"for,omitzero" jsonschema:"how long to hold"`
	Name    string            `json:"name,omitzero" jsonschema:"keeps the step's values for later checks and the table"`
	Expect  []expectationSpec `json:"expect,omitzero" jsonschema:"checks as the step ends, with counters for the step alone"`
	Always  expressions       `json:"always,omitzero" jsonschema:"what has to be true all through the step"`
	Timeout Duration          `json:"timeout,omitzero" jsonschema:"how long the step may take; the rest of the case's timeout by default"`
}

// A Step is one action or wait in a case.
type Step struct {
	Verb string
	Line int
	// Text describes the step for a timeline.
	Text string
	Name string

	Target  string       // of start, stop, exec, healthy, get, load and surge
	Args    []string     // of exec, healthy and kubectl; the selector of surge, or the query of promql
	Changes []Change     // of update
	Request load.Request // of get, and of a load with a URL
	Command *LoadCommand // of a load with a command
	// Until is the condition of a wait. That of a hold is the first of Always.
	Until   *check.Expectation
	For     time.Duration
	Timeout time.Duration

	Always []check.Expectation
	Expect []check.Expectation
}

// A Change is new limits for a container or a parent.
type Change struct {
	Target string
	Limits limits.Limits
}

// buildSteps checks what the steps act on. Their expressions come later.
func (c *Case) buildSteps(spec caseSpec) error {
	started := func(name string) bool {
		return slices.ContainsFunc(spec.Steps, func(s stepSpec) bool { return s.Start == name })
	}
	running := map[string]bool{}
	for _, container := range c.Containers {
		container.startedByStep = started(container.name)
		running[container.name] = !container.startedByStep
	}
	if c.Cluster != nil {
		running = c.Cluster.startable(started)
	}
	var total time.Duration
	for _, declared := range spec.Steps {
		step, err := c.buildStep(declared, running)
		if err != nil {
			return yamltree.At(declared.Line(), err)
		}
		total += step.For + step.Request.Duration
		if total >= c.Timeout {
			return yamltree.Errorf(declared.Line("for"),
				"the holds and loads so far last %v, and the case's timeout is %v; raise it", total, c.Timeout)
		}
		c.Steps = append(c.Steps, step)
	}
	return nil
}

func (c *Case) buildStep(s stepSpec, running map[string]bool) (*Step, error) {
	given := slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return !s.Has(verb) })
	switch {
	case len(given) == 0:
		return nil, fmt.Errorf("the step has no verb; give one of %s", strings.Join(verbs, ", "))
	case len(given) > 1:
		return nil, fmt.Errorf("the step has both %s and %s; give each its own step", given[0], given[1])
	case given[0] == Hold && !s.Has("for"):
		return nil, errors.New("a hold needs for, such as for: 5s")
	case given[0] != Hold && s.Has("for"):
		return nil, yamltree.Errorf(s.Line("for"), "only a hold takes for; to bound a %s, give timeout", given[0])
	case s.Has("timeout") && s.Timeout.Duration <= s.For.Duration:
		return nil, yamltree.Errorf(s.Line("timeout"), "the timeout of %v would cut the hold of %v short; raise it",
			s.Timeout, s.For)
	}
	step := &Step{
		Verb:    given[0],
		Line:    s.Line(),
		Name:    s.Name,
		For:     s.For.Duration,
		Timeout: s.Timeout.Duration,
		Target:  s.Start + s.Stop,
	}
	if s.Has("name") {
		if err := c.reserveName(s.Name); err != nil {
			return nil, yamltree.At(s.Line("name"), err)
		}
	}
	var err error
	switch verb := step.Verb; {
	case verb == Wait || verb == Hold:
		step.Text = s.Wait.text + s.Hold.text
	case c.Cluster != nil && slices.Contains([]string{Kubectl, Surge, PromQL, Update, Exec, Healthy}, verb):
		err = c.Cluster.buildStep(step, s)
	case verb == Kubectl || verb == Surge || verb == PromQL:
		err = fmt.Errorf("%s needs a cluster; add cluster: {nodes: 1}", verb)
	case verb == Update:
		err = c.buildUpdate(step, s, running)
	case verb == Exec:
		err = c.buildExec(step, s, running)
	case verb == Healthy:
		err = c.buildHealthy(step, s, running)
	case verb == Load && s.Load.Has("command"):
		err = c.buildCommandLoad(step, s.Load, running)
	case verb == Ready && c.Cluster != nil:
		err = errors.New(`a pod has its own probes; write wait: pod("NAME").ready`)
	case verb == Get || verb == Load || verb == Ready:
		err = c.buildRequestStep(step, s, running)
	default:
		step.Text, err = step.Target, c.checkTarget(step.Target, running, step.Verb == Stop)
		running[step.Target] = step.Verb == Start
	}
	step.Text = step.Verb + " " + step.Text
	return step, yamltree.At(s.Line(step.Verb), err)
}

// checkTarget checks that a step names a container, which at that point has been
// started, or has not.
func (c *Case) checkTarget(name string, running map[string]bool, started bool) error {
	switch isRunning, known := running[name]; {
	case !known:
		kind := "container"
		if c.Cluster != nil {
			kind = "manifest"
		}
		return suggest.Unknown(kind, name, slices.Collect(maps.Keys(running)))
	case started && !isRunning:
		return fmt.Errorf("%s is not running at this step; start it first (a container that any step starts does not "+
			"start by itself)", name)
	case !started && isRunning:
		return fmt.Errorf("%s has been started already; stop it first", name)
	}
	return nil
}

func (c *Case) buildExec(step *Step, s stepSpec, running map[string]bool) error {
	for step.Target, step.Args = range s.Exec {
		step.Text = "in " + step.Target + ": " + shellescape.QuoteCommand(step.Args)
	}
	if len(s.Exec) != 1 || len(step.Args) == 0 {
		return errors.New("exec takes one container and a command, as in exec: {app: [/memhog, -max=64MiB]}")
	}
	if err := c.checkTarget(step.Target, running, true); err != nil {
		return err
	}
	if !c.container(step.Target).HasAgent() {
		return fmt.Errorf("exec goes through the agent, and %s has init: false; remove that", step.Target)
	}
	return nil
}

func (c *Case) buildUpdate(step *Step, s stepSpec, running map[string]bool) error {
	var texts []string
	for key := range yamltree.Pairs(yamltree.Get(s.Node(), Update)) {
		name, l := key.Value, s.Update[key.Value]
		container := c.container(name)
		var err error
		if c.parent(name) == nil {
			err = c.checkTarget(name, running, true)
		}
		if err == nil && len(l.Flags()) == 0 {
			err = fmt.Errorf("the update of %s changes nothing; give it limits", name)
		}
		if err := cmp.Or(err, l.RequireOnly("an update", adjustableLimits()),
			validateLimits(l, container != nil && container.HasAgent())); err != nil {
			return yamltree.At(key.Line, err)
		}
		// What cgroup-conf writes is read back.
		for file := range l.CgroupConf {
			if container != nil {
				container.files = append(container.files, []string{file})
			} else {
				c.parent(name).files = append(c.parent(name).files, []string{file})
			}
		}
		step.Changes = append(step.Changes, Change{name, l})
		texts = append(texts, name+" "+strings.Join(l.Flags(), " "))
	}
	step.Text = strings.Join(texts, ", ")
	if texts == nil {
		return errors.New("update takes containers or parents with limits, as in update: {app: {cpus: 2}}")
	}
	return nil
}

func (c *Case) buildRequestStep(step *Step, s stepSpec, running map[string]bool) error {
	if err := s.buildRequest(step, c.Lab); err != nil {
		return err
	}
	if step.Timeout != 0 && step.Timeout <= step.Request.Duration {
		return yamltree.Errorf(s.Line("timeout"), "the timeout of %v would cut the load of %v short; raise it",
			step.Timeout, step.Request.Duration)
	}
	// Other work would make the load generator fall behind.
	c.Needs.Alone = c.Needs.Alone || step.Verb == Load
	if c.Cluster != nil {
		return c.Cluster.requireKnown("pod", step.Target)
	}
	target := c.containerAt(step.Target)
	if target == nil {
		return fmt.Errorf("requests go only to the case's own containers, and %s is none; write http://%s:PORT/",
			step.Target, c.Containers[0].name)
	}
	step.Target, target.receivesRequests = target.name, true
	return c.checkTarget(step.Target, running, true)
}

// metrics returns the metrics that a step has.
func (s *Step) metrics() []metric.Metric {
	if s.Command != nil {
		return slices.Concat(metric.StepMetrics, metric.StatusMetrics, s.Command.metrics())
	}
	further := map[string][]metric.Metric{
		Exec: metric.StatusMetrics, Get: metric.StatusMetrics, PromQL: metric.QueryMetrics,
		Load: slices.Concat(metric.StatusMetrics, metric.LoadMetrics), Ready: metric.ReadyMetrics,
		Healthy: metric.ReadyMetrics,
	}
	return slices.Concat(metric.StepMetrics, further[s.Verb])
}
