package check

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

var cgroupFilePattern = regexp.MustCompile(`^[a-z_]+(\.[A-Za-z0-9_]+)+$`)

// ResolveMetric returns the metric that ref names: one of those known, a reported value, or a raw file.
func ResolveMetric(ref Ref, known []metric.Metric) (metric.Metric, error) {
	args := ref[0].Args
	switch {
	case ref[0].Name == "reported" && len(ref) == 2 && args == nil && ref[1].Args == nil:
		return metric.Metric{Name: ref.String(), Heading: ref[1].Name, Kind: metric.Number, Type: metric.Noisy}, nil
	case ref[0].Name != "file":
		return LookUp("observation", ref, known)
	case len(ref) > 1 || len(args) < 1 || len(args) > 2:
		return metric.Metric{},
			errors.New(`file takes a name and perhaps a key, as in file("cpu.max") or file("memory.stat", "anon")`)
	case !cgroupFilePattern.MatchString(args[0]):
		return metric.Metric{}, fmt.Errorf("%q is not the name of a cgroup file, such as cpu.max", args[0])
	}

	o := metric.Metric{Name: "file", Heading: strings.Join(args, " "), Kind: metric.Text, Type: metric.Noisy}
	if len(args) == 2 {
		o.Kind = metric.Number
	}
	return o, nil
}

// LookUp returns the metric that ref names. what says in an error what kind of name it is.
func LookUp(what string, ref Ref, known []metric.Metric) (metric.Metric, error) {
	if o, ok := metric.Find(ref.String(), known); ok {
		return o, nil
	}
	names := make([]string, len(known))
	for i, o := range known {
		names[i] = o.Name
	}
	return metric.Metric{}, suggest.Unknown(what, ref.String(), names)
}
