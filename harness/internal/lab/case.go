package lab

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const (
	defaultTimeout = time.Minute
	// Lone is the name of a case's container where it has only one.
	Lone = "app"
)

// A Case is one experiment: a case of the file with one combination of its matrix.
type Case struct {
	Lab   *Lab
	Name  string
	Order int // its place in Lab.Cases
	// Params holds its matrix values, and Axes their keys in order.
	Params map[string]string
	Axes   []string

	Containers []*Container
	Needs      Needs
	Timeout    time.Duration
	Repeat     int
	// Expect is empty under "expect: none".
	Expect  []check.Expectation
	Columns []Column

	numericParams map[string]bool
}

// ID names the case among all others, as in "oom/over-limit go=1.25".
func (c *Case) ID() string {
	id := c.Lab.Name + "/" + c.Name
	for _, key := range c.Axes {
		id += " " + key + "=" + c.Params[key]
	}
	return id
}

// ParamValues returns the matrix values as checks read them.
func (c *Case) ParamValues() result.Values {
	values := result.Values{}
	for key, text := range c.Params {
		values["params."+key] = result.Str(text)
		if n, ok := result.ParseNumber(text); ok && c.numericParams[key] {
			values["params."+key] = n
		}
	}
	return values
}

// Controllers returns the cgroup controllers that enforce the case's limits.
func (c *Case) Controllers() []string {
	var controllers []string
	for _, container := range c.Containers {
		controllers = append(controllers, container.Limits.controllers()...)
	}
	return controllers
}

// Summarised reports whether a summary judges the case's repeats.
func (c *Case) Summarised() bool {
	return slices.ContainsFunc(c.Expect, func(e check.Expectation) bool { return e.AtLeast > 0 })
}

func (c *Case) build(node *yaml.Node, m matrix, n int, options Options) error {
	var keys caseKeys
	if err := decode(node, &keys); err != nil {
		return err
	}
	c.Name, c.Needs, c.Timeout = keys.Name, keys.Needs, cmp.Or(keys.Timeout.Duration, defaultTimeout)
	c.Params, c.numericParams = map[string]string{}, map[string]bool{}
	for i, value := range m.combination(n) {
		key := m[i].key
		c.Axes, c.Params[key], c.numericParams[key] = append(c.Axes, key), label(value), m[i].numeric()
	}

	written := 1
	if keys.Repeat != nil {
		if written = *keys.Repeat; written < 1 || written > MaxRepeat {
			return yamltree.Errorf(keys.line("repeat"), "repeat is %d; give a number from 1 to %d", written, MaxRepeat)
		}
	}
	c.Repeat = cmp.Or(options.Repeat, written)

	keys.name = Lone
	c.Containers = []*Container{&keys.Container}
	if err := cmp.Or(keys.validate(), c.Needs.validate()); err != nil {
		return err
	}

	if !keys.Expect.none && len(keys.Expect.list) == 0 {
		return yamltree.Errorf(keys.line(), "the case %q has no checks; add some under expect, or write expect: none to record without judging", c.Name)
	}
	var err error
	c.Expect, err = c.compileAll(keys.Expect.list, written)
	return err
}

func (c *Case) compileAll(list []expectation, written int) ([]check.Expectation, error) {
	compiled := make([]check.Expectation, len(list))
	for i, e := range list {
		var err error
		if compiled[i], err = e.compile(c.scope); err != nil {
			return nil, err
		}
		if e.AtLeast != nil {
			if *e.AtLeast < 1 || *e.AtLeast > written {
				return nil, yamltree.Errorf(e.line("at_least"), "at_least is %d; give a number from 1 to the case's repeat, %d", *e.AtLeast, written)
			}
			// The same share of --repeat, rounded up.
			compiled[i].AtLeast = (*e.AtLeast*c.Repeat + written - 1) / written
		}
		c.note(compiled[i].Exprs()...)
	}
	return compiled, nil
}

func (e expectation) compile(scope check.Scope) (check.Expectation, error) {
	var first error
	condition := func(x expression) *check.Expr {
		if x.line == 0 {
			return nil
		}
		compiled, err := check.Condition(x.text, scope)
		first = cmp.Or(first, yamltree.At(x.line, err))
		return compiled
	}
	out := check.Expectation{Line: e.Check.line, Check: condition(e.Check), When: condition(e.When)}
	if bug := e.KnownBug; bug != nil {
		if bug.Issue == "" || bug.Instead.line == 0 {
			return out, yamltree.Errorf(bug.line(), "a known_bug needs issue, and instead to say what happens in place of the check")
		}
		out.Bug = &check.KnownBug{Issue: bug.Issue, When: condition(bug.When), Instead: condition(bug.Instead)}
	}
	switch {
	case first != nil:
		return out, first
	case out.Check == nil:
		return out, yamltree.Errorf(e.line(), "the entry has no check; add check: EXPRESSION")
	}
	if out.Bug != nil {
		first = yamltree.At(e.KnownBug.Instead.line, mustObserve(out.Bug.Instead))
	}
	return out, cmp.Or(yamltree.At(out.Line, mustObserve(out.Check)), first)
}

// mustObserve refuses an expression whose result the run could not change.
func mustObserve(x *check.Expr) error {
	if !slices.ContainsFunc(x.Reads, func(r check.Read) bool { return r.Ref[0].Name != "params" }) {
		return fmt.Errorf("%q reads no observation, so it tests nothing; name one, such as outcome", x.Text)
	}
	return nil
}

var (
	variablePattern = regexp.MustCompile(`^[^=\x00\s]+$`)
	runtimePattern  = regexp.MustCompile(`^(runc|crun)(@\d+(\.\d+){1,2})?$`)
)

func (c *Container) validate() error {
	given := slices.DeleteFunc(slices.Clone(sources), func(key string) bool { return !c.has(key) })
	switch {
	case len(given) == 0 || c.Workload+c.Image == "":
		return yamltree.Errorf(c.line(), "there is nothing to run; give one of %s", strings.Join(sources, ", "))
	case len(given) > 1:
		return yamltree.Errorf(c.line(given[1]), "both %s and %s are given; keep one", given[0], given[1])
	case c.Workload != "":
		if err := suggest.OneOf("workload", c.Workload, Workloads()...); err != nil {
			return yamltree.At(c.line("workload"), err)
		}
	case c.Image != "":
		if _, err := reference.ParseAnyReference(c.Image); err != nil {
			return yamltree.Errorf(c.line("image"), "%q is not the name of an image; write one such as alpine:3.22", c.Image)
		}
	}
	for name := range c.Env {
		if !variablePattern.MatchString(name) {
			return yamltree.Errorf(c.line("env", name), "%q is not the name of a variable; write NAME: value", name)
		}
	}
	return c.Limits.validate(c.Watched())
}

func (n Needs) validate() error {
	for _, choice := range []struct {
		key, value string
		known      []string
	}{
		{"cgroup", n.Cgroup, []string{"v1", "v2"}},
		{"engine", n.Engine, []string{"docker", "podman"}},
		{"driver", n.Driver, []string{"cgroupfs", "systemd"}},
	} {
		if err := suggest.OneOf(choice.key, choice.value, choice.known...); err != nil && n.has(choice.key) {
			return yamltree.At(n.line(choice.key), err)
		}
	}
	if n.MinCPUs < 0 {
		return yamltree.Errorf(n.line("min_cpus"), "min_cpus is %d; give a number above 0", n.MinCPUs)
	}
	if n.Runtime != "" {
		return yamltree.At(n.line("runtime"), ValidateRuntime(n.Runtime))
	}
	return nil
}

// ValidateRuntime checks a runtime as needs and hosts name it.
func ValidateRuntime(runtime string) error {
	if !runtimePattern.MatchString(runtime) {
		return fmt.Errorf("the runtime %q is not known; write runc, crun, or one with a version such as runc@1.4.1", runtime)
	}
	return nil
}
