package lab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// ofContainer is everything that can be read of a container by a plain name.
var ofContainer = slices.Concat(result.OfContainer, result.OfCgroup, result.OfWorkload)

var cgroupFilePattern = regexp.MustCompile(`^[a-z_]+(\.[A-Za-z0-9_]+)+$`)

// scope says what a name in one of the case's expressions stands for.
func (c *Case) scope(ref check.Ref) (result.Observation, error) {
	switch head, rest := ref[0].Name, ref[1:]; {
	case head == "host" && len(rest) > 0:
		return lookUp("fact of the host", rest, result.OfHost)
	case head == "params" && len(rest) > 0:
		o := result.Observation{Name: rest.String(), Heading: rest.String(), Kind: result.Text}
		if c.numericParams[o.Name] {
			o.Kind = result.Number
		}
		return o, suggest.OneOf("matrix axis", o.Name, c.Axes...)
	case head == Lone && len(rest) > 0:
		ref = rest
	}
	return observe(ref, ofContainer)
}

// observe says what ref names in a cgroup about which known can be read.
func observe(ref check.Ref, known []result.Observation) (result.Observation, error) {
	switch args := ref[0].Args; {
	case ref[0].Name == "reported" && len(ref) == 2 && args == nil && ref[1].Args == nil:
		return result.Observation{Name: ref.String(), Heading: ref[1].Name, Kind: result.Number, Nature: result.Noisy}, nil
	case ref[0].Name != "file":
		return lookUp("observation", ref, known)
	case len(ref) > 1 || len(args) < 1 || len(args) > 2:
		return result.Observation{}, errors.New(`file takes a name and perhaps a key, as in file("cpu.max") or file("memory.stat", "anon")`)
	case !cgroupFilePattern.MatchString(args[0]):
		return result.Observation{}, fmt.Errorf("%q is not the name of a cgroup file, such as cpu.max", args[0])
	case len(args) == 2:
		return result.Observation{Name: "file", Heading: args[0] + " " + args[1], Kind: result.Number, Nature: result.Noisy}, nil
	default:
		return result.Observation{Name: "file", Heading: args[0], Kind: result.Text, Nature: result.Noisy}, nil
	}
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

// timed are the observations that other work on the host would spoil.
var timed = []string{"cpu_ms", "nr_throttled", "throttled_ms", "nr_bursts", "iterations", "gc_cpu_ms", "cpu_stall_ms"}

// note learns from the case's expressions which files to read, and whether the
// case has to run alone.
func (c *Case) note(exprs ...*check.Expr) {
	for _, x := range exprs {
		for _, read := range x.Reads {
			c.Needs.Alone = c.Needs.Alone || slices.Contains(timed, read.Name)
			if last := read.Ref.Last(); last.Name == "file" && last.Args != nil {
				for _, container := range c.Containers {
					container.files = append(container.files, last.Args)
				}
			}
		}
	}
}
