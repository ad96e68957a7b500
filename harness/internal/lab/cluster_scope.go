package lab

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// podMetrics are the metrics of a pod. They exclude those that only an engine or the agent can measure.
var podMetrics = slices.DeleteFunc(slices.Concat(metric.PodMetrics, containerMetrics), func(o metric.Metric) bool {
	return slices.Contains([]string{
		metric.Signal, metric.Refusal, metric.Warnings, metric.EngineMemoryMax, metric.DurationMS,
	}, o.Name)
})

// resolve returns the metric that ref names in the cluster.
func (k *Cluster) resolve(ref check.Ref) (o metric.Metric, err error) {
	args, rest := ref[0].Args, ref[1:]
	shaped := func(most int, bare bool) bool {
		return len(args) > 0 && len(args) <= most && bare == (len(rest) == 0)
	}
	switch name := ref[0].Name; {
	case name == "evicted" && args == nil && len(rest) == 0:
		o = metric.Metric{Name: name, Heading: "Evicted", Kind: metric.List}
	case name == "endpoints" && shaped(1, true):
		o = metric.Metric{Name: name, Heading: "Endpoints", Kind: metric.Number}
		err = k.requireKnown("service", args[0])
	case name == "pod" && shaped(2, false):
		if err = k.requireKnown("pod", args[0]); err == nil {
			o, err = k.resolveMetric(rest, podMetrics, metric.PodConditions)
		}
	case name == "pods" && shaped(2, false):
		if _, err = labels.Parse(args[0]); err == nil && len(args) == 2 {
			err = suggest.OneOf("node", args[1], k.NodeNames()...)
		}
		if err == nil {
			o, err = check.LookUp("count of pods", rest, metric.SelectorMetrics)
		}
	case name == "node" && shaped(1, false) && rest[0].Name != "file" && rest[0].Name != "reported":
		if err = suggest.OneOf("node", args[0], k.NodeNames()...); err == nil {
			o, err = k.resolveMetric(rest, metric.NodeMetrics, metric.NodeConditions)
		}
	case ref.String() == metric.GoVersion: // which go_at_least reads
		o, err = check.LookUp("observation", ref, metric.WorkloadMetrics)
	default:
		err = fmt.Errorf(
			`a case with a cluster cannot read %s; write pod("NAME").X, pods("SELECTOR").count, `+
				`node("node-1").X, endpoints("SERVICE") or evicted`, ref)
	}

	return o, err
}

func (k *Cluster) resolveMetric(ref check.Ref, known []metric.Metric, conditions []string) (metric.Metric, error) {
	o := metric.Metric{Name: ref.String(), Heading: ref.Last().Name, Kind: metric.Text}
	switch ref[0].Name {
	case "conditions":
		o.OneOf = []string{"True", "False", "Unknown", ""}
	case "reasons":
		o.Type = metric.Noisy
	default:

		return check.ResolveMetric(ref, known)
	}
	if len(ref) != 2 || ref[0].Args != nil || ref[1].Args != nil {
		return o, errors.New("name a condition, as in conditions.Ready")
	}
	return o, suggest.OneOf("condition", ref[1].Name, conditions...)
}
