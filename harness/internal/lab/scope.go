package lab

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// Base begins the names by which a check reads the case that it is against.
const Base = "base"

// containerMetrics is everything that can be read of a container by a plain name.
var containerMetrics = slices.Concat(metric.ContainerMetrics, metric.CgroupMetrics, metric.WorkloadMetrics)

var timingSensitiveFile = regexp.MustCompile(`^(cpu\.stat|cpu\.pressure|cpuacct\.)`)

// A scope is what an expression can see from where it stands in a case.
type scope struct {
	steps []*Step // those that have ended by then
	own   *Step   // the step whose own observations it has too
	base  *Case
}

// lookupIn returns the function that resolves names in a scope.
func (c *Case) lookupIn(v scope) check.Scope {
	return func(ref check.Ref) (metric.Metric, error) { return c.resolve(ref, v) }
}

func (c *Case) resolve(ref check.Ref, v scope) (metric.Metric, error) {
	head, rest := ref[0].Name, ref[1:]
	named := func(s *Step) bool { return s.Name == head }
	switch {
	case len(rest) == 0 || ref[0].Args != nil || head == "reported":
	case head == "host":
		return check.LookUp("fact of the host", rest, metric.HostMetrics)
	case head == "params":
		o := metric.Metric{Name: rest.String(), Heading: rest.String(), Kind: metric.Text}
		if c.numericParams[o.Name] {
			o.Kind = metric.Number
		}
		return o, suggest.OneOf("matrix axis", o.Name, c.Axes...)
	case head == Base && v.base == nil:
		return metric.Metric{}, errors.New("base is a check's baseline case; add against: CASE beside the check")
	case head == Base:
		return v.base.resolve(rest, scope{steps: v.base.Steps})
	case slices.ContainsFunc(v.steps, named):
		return c.resolveOwn(rest, v.steps[slices.IndexFunc(v.steps, named)])
	case slices.ContainsFunc(c.Steps, named):
		return metric.Metric{}, fmt.Errorf("the step %s has not ended at this point; read it later, or leave its "+
			"name off in its own expect", head)
	}
	return c.resolveOwn(ref, v.own)
}

// resolveOwn resolves the name of a current value of a container, a parent or a step.
func (c *Case) resolveOwn(ref check.Ref, step *Step) (metric.Metric, error) {
	head := ref[0].Name
	container, parent := c.container(head), c.parent(head)
	if step != nil {
		if o, ok := metric.Find(ref.String(), step.metrics()); ok {
			return o, nil
		}
	}
	if _, ok := metric.Find(ref.String(), metric.StatusMetrics, metric.LoadMetrics, metric.QueryMetrics); ok {
		return metric.Metric{}, fmt.Errorf("%s is known only of a step that measures it, such as a get or a load; "+
			"read it in that step's expect, or as NAME.%[1]s", ref)
	}
	switch {
	case c.Cluster != nil:
		return c.Cluster.resolve(ref)
	case container != nil && len(ref) > 1:
		return check.ResolveMetric(ref[1:], containerMetrics)
	case parent != nil && len(ref) > 1:
		return check.ResolveMetric(ref[1:], metric.CgroupMetrics)
	case len(ref) > 1 && head != "reported" && head != "file":
		return metric.Metric{}, suggest.Unknown("name", head,
			append([]string{"host", "params", "reported"}, c.names...))
	}
	o, err := check.ResolveMetric(ref, containerMetrics)
	// go_at_least reads go_version, which has a value where the containers agree.
	if err == nil && len(c.Containers) > 1 && head != metric.GoVersion {
		err = fmt.Errorf("the case has several containers, so say whose %s this is, as in %s.%[1]s",
			ref, c.Containers[0].name)
	}
	return o, err
}

// ValueName returns how a check of the case spells a value of a container. In a cluster, the container is POD or
// POD/CONTAINER.
func (c *Case) ValueName(container, name string) string {
	switch {
	case c.Cluster != nil:
		return check.Ref{{Name: "pod", Args: strings.Split(container, "/")}, {Name: name}}.String()
	case len(c.Containers) == 1:
		return name
	}
	return cmp.Or(container, c.Containers[0].name) + "." + name
}
