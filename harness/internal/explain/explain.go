// Package explain says what the requests and limits in a manifest, a Compose file
// or a docker run line will become, and what will go wrong. It runs nothing: its
// formulas are those of package model, which the labs hold against real kernels.
package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Node is what is known of where the containers will run. A zero field is not known.
type Node struct {
	Cgroup         cgroup.Version
	Memory         int64
	CPUs           int
	Runtime        string
	RuntimeVersion model.Version
	// Usage holds the memory in use, by the name of a pod or workload.
	Usage map[string]int64
}

// A Workload is a pod or its template, a Compose service, or a docker run line.
type Workload struct {
	Name      string `json:"workload"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	QoS       string `json:"qos,omitempty"`
	QoSReason string `json:"qos_reason,omitempty"`
	// These are what the scheduler counts for the whole pod.
	MilliCPU metric.Value `json:"pod_cpu_request_m,omitzero"`
	Memory   metric.Value `json:"pod_memory_request,omitzero"`
	// Eviction is its place in the eviction order under memory pressure, from 1, or "never".
	Eviction metric.Value `json:"eviction_order,omitzero"`

	line       int
	containers []*Container
	usage      model.PodUsage
	static     bool // a kubelet never evicts such a pod
	// missingClass names the PriorityClass that its place depends on, if that is not in the input.
	missingClass string
}

// A Container is what one will get. A value that is not known is absent.
type Container struct {
	Name string `json:"container"`
	Role string `json:"role,omitempty"` // init or sidecar
	Line int    `json:"line"`

	MemoryMax   metric.Value `json:"memory_max,omitzero"`
	SwapMax     metric.Value `json:"swap_max,omitzero"`
	Quota       metric.Value `json:"cpu_quota_us,omitzero"`
	Period      metric.Value `json:"cpu_period_us,omitzero"`
	Shares      metric.Value `json:"cpu_shares,omitzero"`
	Weight      metric.Value `json:"cpu_weight,omitzero"`
	OOMScoreAdj metric.Value `json:"oom_score_adj,omitzero"`
	// OtherLimits holds limits such as ulimit as they are written, by the flag of docker run.
	OtherLimits map[string][]string `json:"other_limits,omitempty"`
	// GoMaxProcs is by the version of Go, for a go line of that version.
	GoMaxProcs metric.Values `json:"gomaxprocs_by_go,omitempty"`
	Probes     []Probe       `json:"probes,omitempty"`
	Warnings   []Warning     `json:"warnings"`

	// memoryLimit is the memory limit as it is written, or 0.
	memoryLimit int64
	// env holds the variables that are given. With envFrom there may be others.
	env     map[string]manifest.Variable
	envFrom bool
	// namespace is its cgroup namespace, or "" for the default; cpus is the size of
	// its cpuset, or 0; cpuLine is where its CPU limit is written.
	namespace     string
	cpus, cpuLine int
}

// A Warning is something that will go wrong.
type Warning struct {
	Rule        string `json:"rule"`
	Line        int    `json:"line"`
	Consequence string `json:"consequence"`
	Fix         string `json:"fix"`
	Lab         string `json:"lab"`
}

// An Explanation is the result for one input.
type Explanation struct {
	file      string
	node      Node
	workloads []*Workload
}

// Read explains the text of a file.
func Read(file string, data []byte, node Node) (*Explanation, error) {
	workloads, err := manifest.Read(file, data)
	if err != nil {
		return nil, err
	}
	e := &Explanation{file: file, node: node}
	for _, w := range workloads {
		if len(node.Usage) > 0 && w.Pod == nil {
			return nil, fmt.Errorf("%s: --usage is for pods, as only a kubelet evicts; leave it out", file)
		}
		e.workloads = append(e.workloads, explainWorkload(w, node))
	}
	if err := rank(e.workloads, node.Usage); err != nil {
		return nil, yamltree.In(file, err)
	}
	return e, nil
}

// Warnings returns how many there are.
func (e *Explanation) Warnings() (n int) {
	for _, w := range e.workloads {
		for _, c := range w.containers {
			n += len(c.Warnings)
		}
	}
	return n
}

func (c *Container) warn(rule string, line int, lab, fix, format string, args ...any) {
	c.Warnings = append(c.Warnings, Warning{
		Rule: rule, Line: line, Consequence: fmt.Sprintf(format, args...), Fix: fix, Lab: lab,
	})
}

// complete adds what follows from the limits, wherever they were written.
func (c *Container) complete(node Node) {
	if c.Weight.IsZero() && !c.Shares.IsZero() {
		c.Weight = commonValue(node.weights(int64(c.Shares.Float()))...)
	}
	c.explainGo(node)
	c.Warnings = append([]Warning{}, c.Warnings...)
	slices.SortStableFunc(c.Warnings, func(a, b Warning) int { return a.Line - b.Line })
}

// weights returns the weight of some shares under the node's runtime or, if that is
// not known, under an old and a new one.
func (n Node) weights(shares int64) (weights []metric.Value) {
	runtime, versions := n.Runtime, []model.Version{n.RuntimeVersion}
	if runtime == "" {
		runtime, versions = "runc", []model.Version{{1, 0}, {2, 0}}
	}
	for _, version := range versions {
		weight, _ := model.Weight(runtime, version, shares) // the command line has checked the name
		weights = append(weights, metric.Num(weight))
	}
	return weights
}

// onEitherVersion returns a value that depends on the cgroup version, if that is known or
// makes no difference.
func (n Node) onEitherVersion(value func(version cgroup.Version) metric.Value) metric.Value {
	return commonValue(value(cmp.Or(n.Cgroup, cgroup.V1)), value(cmp.Or(n.Cgroup, cgroup.V2)))
}

// commonValue returns the value that all the possibilities have, or none.
func commonValue(possible ...metric.Value) metric.Value {
	if len(slices.Compact(slices.Clone(possible))) > 1 {
		return metric.Value{}
	}
	return possible[0]
}

// roundToPages returns a memory limit as the kernel holds it; 0 is none.
func roundToPages(limit int64) metric.Value {
	if limit <= 0 {
		return metric.Unlimited
	}
	return metric.Num(limit / model.PageSize * model.PageSize)
}

func explainWorkload(source *manifest.Workload, node Node) *Workload {
	w := &Workload{Name: source.Name, Kind: source.Kind, Namespace: source.Namespace, line: source.Line}
	if source.Pod != nil {
		w.predictPod(source.Pod)
	}
	for _, spec := range source.Containers {
		c := &Container{Name: spec.Name, Role: spec.Role, Line: spec.Line, env: spec.Env, envFrom: spec.EnvFrom}
		if spec.InPod != nil {
			m := podContainer{Container: c, PodContainer: spec.InPod, class: w.QoS}
			m.predict(node)
			m.check()
		} else {
			c.predictFromFlags(spec.Engine, node)
		}
		c.complete(node)
		w.containers = append(w.containers, c)
	}
	return w
}
