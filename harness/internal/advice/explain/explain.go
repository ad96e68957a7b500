// Package explain says what the requests and limits in a manifest, a Compose file
// or a docker run line will become, and what will go wrong. It runs nothing: its
// formulas are those of package model, which the labs hold against real kernels.
package explain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// A Node is what is known of where the containers will run. A zero field is not known.
type Node struct {
	Cgroup         cgroup.Version
	Memory         int64
	CPUs           int
	Runtime        string
	RuntimeVersion model.Version
	// Driver is the cgroup driver, Systemd or Cgroupfs. If it is not known, the values are those of Cgroupfs.
	Driver Driver
	// Usage holds the memory in use, by the name of a pod or workload.
	Usage map[string]int64
}

// A Driver is the way in which a runtime makes cgroups.
type Driver string

// The drivers.
const (
	Cgroupfs Driver = "cgroupfs"
	Systemd  Driver = "systemd"
)

// A Workload is a pod or its template, a Compose service, a docker run line, or a custom resource.
type Workload struct {
	Name      string `json:"workload"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	// Path leads to the pod's spec in a custom resource.
	Path string `json:"pod_spec_path,omitempty"`
	// ByOperator marks the resources of a custom resource that are outside any pod template.
	ByOperator bool   `json:"decided_by_operator,omitempty"`
	QoS        string `json:"qos,omitempty"`
	QoSReason  string `json:"qos_reason,omitempty"`
	// These are what the scheduler counts for the whole pod.
	MilliCPU metric.Value `json:"pod_cpu_request_m,omitzero"`
	Memory   metric.Value `json:"pod_memory_request,omitzero"`
	// Kubernetes is the version whose rules a pod is held to.
	Kubernetes string `json:"kubernetes,omitempty"`
	// RenderedFrom is the directory of the overlay or the chart that it comes from.
	RenderedFrom string  `json:"rendered_from,omitempty"`
	Totals       *Totals `json:"namespace_totals,omitempty"`
	// Requests and Limits are the pod's own, with the API server's defaults.
	Requests quantities `json:"pod_requests,omitempty"`
	Limits   quantities `json:"pod_limits,omitempty"`
	// Eviction is its place in the eviction order under memory pressure, from 1, or "never".
	Eviction metric.Value `json:"eviction_order,omitzero"`

	// demand is nil unless it is a pod that the API server would take if there were no quotas.
	demand *demand
	// ignored holds the rules that it turns off for itself.
	ignored     finding.Ignored
	isFromChart bool
	at          manifest.Position
	containers  []*Container
	usage       model.PodUsage
	static      bool // a kubelet never evicts such a pod
	// missingClass names the PriorityClass that its place depends on, if that is not in the input.
	missingClass string
}

// A Container is what one will get. A value that is not known is absent.
type Container struct {
	Name string `json:"container"`
	Role string `json:"role,omitempty"` // init or sidecar
	File string `json:"file"`
	Line int    `json:"line"`
	// A summary has no prediction for the containers that it cannot list.
	*prediction
	// Warnings holds its errors and warnings, and Advice its other findings.
	Warnings []finding.Finding `json:"warnings"`
	Advice   []finding.Finding `json:"advice,omitempty"`

	// limitOf leads from a request that is too high to its limit.
	limitOf map[finding.Place]finding.Place
}

// A prediction holds a container's values.
type prediction struct {
	// Resizing says that the values are those of the pod's status, and that its spec asks for others.
	Resizing bool `json:"resizing,omitempty"`

	MemoryMax   metric.Value `json:"memory_max,omitzero"`
	SwapMax     metric.Value `json:"swap_max,omitzero"`
	Quota       metric.Value `json:"cpu_quota_us,omitzero"`
	Period      metric.Value `json:"cpu_period_us,omitzero"`
	Shares      metric.Value `json:"cpu_shares,omitzero"`
	Weight      metric.Value `json:"cpu_weight,omitzero"`
	OOMScoreAdj metric.Value `json:"oom_score_adj,omitzero"`
	// OtherLimits holds the limits that have no field of their own, by the flag of docker run or the pod's key.
	OtherLimits map[string][]string `json:"other_limits,omitempty"`
	// GoMaxProcs is by the version of Go, for a go line of that version.
	GoMaxProcs  metric.Values `json:"gomaxprocs_by_go,omitempty"`
	Probes      []Probe       `json:"probes,omitempty"`
	TimeToStart *TimeToStart  `json:"time_to_start,omitempty"`
	// Budget is the memory that its settings allow, and Collector is the one that its JVM will use.
	Budget    tuning.Budget `json:"memory_budget,omitzero"`
	Collector string        `json:"collector,omitempty"`
	// OOMGroup is 1 if an OOM kill takes all its processes.
	OOMGroup metric.Value `json:"memory_oom_group,omitzero"`
	// ExclusiveCPUs is how many CPUs the static CPU manager would give it, in place of a quota.
	ExclusiveCPUs int64 `json:"exclusive_cpus_if_static,omitempty"`
	// Requests and Limits are those of a pod's container, with the API server's defaults.
	Requests quantities `json:"requests,omitempty"`
	Limits   quantities `json:"limits,omitempty"`

	// memoryLimit and memoryRequest are as they are written, or 0.
	memoryLimit, memoryRequest int64
	// givenSwap is the swap that --memory-swap gives it.
	givenSwap int64
	// env holds the variables that are given. With envFrom there may be others.
	env     map[string]tuning.Variable
	envFrom bool
	// isGo and isNotGo say that its image, command or variables show Go, or another language.
	isGo, isNotGo bool
	// systemdQuota is the quota that the systemd driver would make of its own, if that is another.
	systemdQuota metric.Value
	// exactQuota is the other possibility, where Quota is not known because the runtime is not.
	exactQuota metric.Value
	// namespace is its cgroup namespace, or "" for the default; cpus is the size of
	// its cpuset, or 0; cpuAt is where its CPU limit is written.
	namespace string
	cpus      int
	cpuAt     manifest.Position
}

// add adds findings. One that has no place is put at the container.
func (c *Container) add(findings ...finding.Finding) {
	for _, f := range findings {
		f.Place = cmp.Or(f.Place, finding.Place{File: c.File, Line: c.Line})
		switch {
		case slices.Contains(c.Warnings, f) || slices.Contains(c.Advice, f):
		case f.Fails():
			c.Warnings = append(c.Warnings, f)
		default:
			c.Advice = append(c.Advice, f)
		}
	}
}

// warn adds a finding about a line of the container's own file.
func (c *Container) warn(rule finding.Name, line int, fix, format string, args ...any) {
	c.warnAt(rule, manifest.Position{File: c.File, Line: line}, fix, format, args...)
}

func (c *Container) warnAt(rule finding.Name, at manifest.Position, fix, format string, args ...any) {
	c.add(rule.New(format, args...).At(placeOf(at)).WithFix("%s", fix))
}

func placeOf(at manifest.Position) finding.Place { return finding.Place{File: at.File, Line: at.Line} }

func (c *Container) addOtherLimit(name string, values ...string) {
	if c.OtherLimits == nil {
		c.OtherLimits = map[string][]string{}
	}
	c.OtherLimits[name] = append(c.OtherLimits[name], values...)
}

// applyDriver rounds the quota as the systemd driver does. If that depends on the runtime, the quota is not known.
func (c *Container) applyDriver(node Node) {
	if c.Quota.IsZero() || c.Quota == metric.Unlimited || node.Driver == Cgroupfs {
		return
	}
	rounded := metric.Num(model.SystemdQuota(int64(c.Quota.Float()), int64(c.Period.Float())))
	switch {
	case rounded == c.Quota || node.Runtime != "" && !model.WritesSystemdQuota(node.Runtime, node.RuntimeVersion):
	case node.Driver == Systemd && node.Runtime != "":
		c.Quota = rounded
	default:
		c.systemdQuota = rounded
	}
}

// complete adds what follows from the limits, wherever they were written.
func (c *Container) complete(spec *manifest.Container, node Node) {
	if c.Weight.IsZero() && !c.Shares.IsZero() {
		c.Weight = commonValue(node.weights(int64(c.Shares.Float()))...)
	}
	c.applyDriver(node)
	c.judgeProgram(spec, node)
	c.explainGo(node)
	if c.MemoryMax == metric.Unlimited {
		c.adviseOnNoLimit(spec.InPod != nil && c.memoryRequest == 0)
	}
	if node.Driver == Systemd && !c.systemdQuota.IsZero() {
		c.exactQuota, c.Quota = c.Quota, metric.Value{}
	}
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
	w := &Workload{
		Name: source.Name, Kind: source.Kind, Namespace: source.Namespace, Path: source.Path, at: source.Position,
	}
	var requests corev1.ResourceList
	if source.Pod != nil {
		requests = w.predictPod(source.Pod)
	}
	for _, spec := range source.Containers {
		c := &Container{
			Name: spec.Name, Role: spec.Role, File: spec.File, Line: spec.Line, Warnings: []finding.Finding{},
			prediction: &prediction{envFrom: spec.EnvFrom},
		}
		switch {
		case spec.Custom != nil:
			w.ByOperator = true
			c.checkCustom(spec, node)
		case spec.InPod != nil:
			inForce, resizing := spec.InPod.InForce()
			c.Resizing = resizing
			podContainer{Container: c, PodContainer: inForce, class: w.QoS}.predict(node)
			podContainer{Container: c, PodContainer: spec.InPod, class: w.QoS}.check()
			c.complete(spec, node)
		default:
			c.predictFromFlags(spec.Engine, node)
			c.complete(spec, node)
		}
		c.env = nil
		w.containers = append(w.containers, c)
	}
	if source.Pod != nil {
		w.judgePodBudget(source.Pod)
		w.addDemand(source.Pod, requests, node)
	}
	return w
}
