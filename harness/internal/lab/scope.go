package lab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// Base begins the names by which a check reads the case that it is against.
const Base = "base"

// ofContainer is everything that can be read of a container by a plain name.
var ofContainer = slices.Concat(result.OfContainer, result.OfCgroup, result.OfWorkload)

var cgroupFilePattern = regexp.MustCompile(`^[a-z_]+(\.[A-Za-z0-9_]+)+$`)

// timed are the observations that other work on the host would spoil.
var timed = []string{"cpu_ms", "nr_throttled", "throttled_ms", "nr_bursts", "iterations", "gc_cpu_ms", "cpu_stall_ms"}

var timedFile = regexp.MustCompile(`^(cpu\.stat|cpu\.pressure|cpuacct\.)`)

// A view is what an expression can see from where it stands in a case.
type view struct {
	steps []*Step // those that have ended by then
	own   *Step   // the step whose own observations it has too
	base  *Case
}

// scope returns the names of a view. As they are looked up, the case learns which
// files to read, and whether it has to run alone.
func (c *Case) scope(v view) check.Scope {
	return func(ref check.Ref) (result.Observation, error) {
		o, err := c.resolve(ref, v)
		c.Needs.Alone = c.Needs.Alone || slices.Contains(timed, o.Name) || o.Name == "file" && timedFile.MatchString(o.Heading)
		return o, err
	}
}

func (c *Case) resolve(ref check.Ref, v view) (result.Observation, error) {
	head, rest := ref[0].Name, ref[1:]
	named := func(s *Step) bool { return s.Name == head }
	switch {
	case len(rest) == 0 || ref[0].Args != nil || head == "reported":
	case head == "host":
		return lookUp("fact of the host", rest, result.OfHost)
	case head == "params":
		o := result.Observation{Name: rest.String(), Heading: rest.String(), Kind: result.Text}
		if c.numericParams[o.Name] {
			o.Kind = result.Number
		}
		return o, suggest.OneOf("matrix axis", o.Name, c.Axes...)
	case head == Base && v.base == nil:
		return result.Observation{}, errors.New("base is the case that a check is against; add against: CASE beside the check")
	case head == Base:
		return v.base.resolve(rest, view{steps: v.base.Steps})
	case slices.ContainsFunc(v.steps, named):
		return c.resolveOwn(rest, v.steps[slices.IndexFunc(v.steps, named)])
	case slices.ContainsFunc(c.Steps, named):
		return result.Observation{}, fmt.Errorf("the step %s has not ended at this point; read it later, or leave its name off in its own expect", head)
	}
	return c.resolveOwn(ref, v.own)
}

// resolveOwn resolves a name that is of one moment: a container's, a parent's or
// a step's own.
func (c *Case) resolveOwn(ref check.Ref, step *Step) (result.Observation, error) {
	head := ref[0].Name
	container, parent := c.container(head), c.parent(head)
	if step != nil {
		if o, ok := result.Find(ref.String(), step.observations()); ok {
			return o, nil
		}
	}
	if _, ok := result.Find(ref.String(), result.OfGet, result.OfLoad); ok {
		return result.Observation{}, fmt.Errorf("%s is known only of a step that measures it, a get or a load; read it in that step's expect, or as NAME.%[1]s", ref)
	}
	switch {
	case c.Cluster != nil:
		return c.Cluster.resolve(ref)
	case container != nil && len(ref) > 1:
		return container.observe(ref[1:])
	case parent != nil && len(ref) > 1:
		return observe(ref[1:], result.OfCgroup, &parent.files)
	case len(ref) > 1 && head != "reported" && head != "file":
		return result.Observation{}, suggest.Unknown("name", head, append([]string{"host", "params", "reported"}, c.names...))
	}
	o, err := c.Containers[0].observe(ref)
	// go_at_least reads go_version, which has a value where the containers agree.
	if err == nil && len(c.Containers) > 1 && head != "go_version" {
		err = fmt.Errorf("the case has several containers, so say whose %s this is, as in %s.%[1]s", ref, c.Containers[0].name)
	}
	return o, err
}

func (c *Container) observe(ref check.Ref) (result.Observation, error) {
	c.noteRead(ref)
	return observe(ref, ofContainer, &c.files)
}

func (c *Container) noteRead(ref check.Ref) {
	c.asksRuntime = c.asksRuntime || slices.Contains([]string{"gomaxprocs", "gc_cycles", "heap", "heap_peak"}, ref.String())
}

// observe says what ref names in a cgroup about which known can be read, and
// adds to files if that is a file.
func observe(ref check.Ref, known []result.Observation, files *[][]string) (result.Observation, error) {
	args := ref[0].Args
	switch {
	case ref[0].Name == "reported" && len(ref) == 2 && args == nil && ref[1].Args == nil:
		return result.Observation{Name: ref.String(), Heading: ref[1].Name, Kind: result.Number, Nature: result.Noisy}, nil
	case ref[0].Name != "file":
		return lookUp("observation", ref, known)
	case len(ref) > 1 || len(args) < 1 || len(args) > 2:
		return result.Observation{}, errors.New(`file takes a name and perhaps a key, as in file("cpu.max") or file("memory.stat", "anon")`)
	case !cgroupFilePattern.MatchString(args[0]):
		return result.Observation{}, fmt.Errorf("%q is not the name of a cgroup file, such as cpu.max", args[0])
	}
	*files = append(*files, args)
	o := result.Observation{Name: "file", Heading: strings.Join(args, " "), Kind: result.Text, Nature: result.Noisy}
	if len(args) == 2 {
		o.Kind = result.Number
	}
	return o, nil
}

func lookUp(what string, ref check.Ref, known []result.Observation) (result.Observation, error) {
	if o, ok := result.Find(ref.String(), known); ok {
		return o, nil
	}
	names := make([]string, len(known))
	for i, o := range known {
		names[i] = o.Name
	}
	return result.Observation{}, suggest.Unknown(what, ref.String(), names)
}
