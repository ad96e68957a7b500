// Package explain says what the requests and limits in a manifest, a Compose file
// or a docker run line will become, and what will go wrong. It runs nothing: its
// formulas are those of package model, which the labs hold against real kernels.
package explain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// MaxSize bounds an input.
const MaxSize = 64 << 20

// A Node is what is known of where the containers will run. A zero field is not known.
type Node struct {
	Cgroup         string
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
	// Eviction is its turn under memory pressure, from 1, or "never".
	Eviction metric.Value `json:"eviction_order,omitzero"`

	line       int
	containers []*Container
	tenant     model.Tenant
	static     bool // a kubelet never evicts such a pod
	// unranked names what its turn depends on, if that is not in the input.
	unranked string
}

// A Container is what one will get. A value that is not known is absent.
type Container struct {
	Name string `json:"container"`
	Role string `json:"role,omitempty"` // init or sidecar
	Line int    `json:"line"`

	MemoryMax metric.Value `json:"memory_max,omitzero"`
	SwapMax   metric.Value `json:"swap_max,omitzero"`
	Quota     metric.Value `json:"cpu_quota_us,omitzero"`
	Period    metric.Value `json:"cpu_period_us,omitzero"`
	Shares    metric.Value `json:"cpu_shares,omitzero"`
	Weight    metric.Value `json:"cpu_weight,omitzero"`
	Score     metric.Value `json:"oom_score_adj,omitzero"`
	// GoMaxProcs is by the version of Go, for a go line of that version.
	GoMaxProcs metric.Values `json:"gomaxprocs_by_go,omitempty"`
	Probes     []Probe       `json:"probes,omitempty"`
	Warnings   []Warning     `json:"warnings"`

	// limit is the memory limit as it is written, or 0.
	limit int64
	// env holds the variables that are given. With envFrom there may be others.
	env     map[string]variable
	envFrom bool
	// namespace is its cgroup namespace, or "" for the default; cpus is the size of
	// its cpuset, or 0; cpuLine is where its CPU limit is written.
	namespace     string
	cpus, cpuLine int
}

type variable struct {
	value string
	known bool
	line  int
}

// A Warning is something that will go wrong.
type Warning struct {
	Rule        string `json:"rule"`
	Line        int    `json:"line"`
	Consequence string `json:"consequence"`
	Fix         string `json:"fix"`
	Lab         string `json:"lab"`
}

// An Explanation is all that is said of one input.
type Explanation struct {
	file      string
	node      Node
	workloads []*Workload
}

// Read explains the text of a file.
func Read(file string, data []byte, node Node) (*Explanation, error) {
	workloads, err := read(file, data, node)
	if err != nil {
		return nil, yamltree.In(file, err)
	}
	for _, w := range workloads {
		if len(node.Usage) > 0 && w.QoS == "" {
			return nil, fmt.Errorf("%s: --usage is for pods, as only a kubelet evicts; leave it out", file)
		}
		for _, c := range w.containers {
			c.complete(node)
		}
	}
	return &Explanation{file, node, workloads}, nil
}

func read(file string, data []byte, node Node) ([]*Workload, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if isRunLine(data) {
		return readRunLines(string(data), node)
	}
	docs, err := parse(data)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, yamltree.Errorf(1, "it is empty; give Kubernetes manifests, a Compose file or a docker run line")
	case len(docs) == 1 && yamltree.Get(docs[0], "services") != nil && yamltree.Get(docs[0], "kind") == nil:
		return readCompose(file, docs[0], node)
	}
	workloads, err := readManifests(docs, node)
	if err == nil && workloads == nil {
		return nil, yamltree.Errorf(docs[0].Line, "nothing in it runs a container: it begins with a %s; give a file with a Pod, or a workload such as a Deployment", textOf(docs[0], "kind"))
	}
	return workloads, err
}

// What JSON allows and YAML does not: an object straight after another, as from
// jq, and a character as two escapes.
var (
	nextObject = regexp.MustCompile(`(?m)(\}\r?\n)\{`)
	surrogate  = regexp.MustCompile(`\\u[dD][89a-fA-F]`)
)

func parse(data []byte) ([]*yaml.Node, error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)) == nil {
		data = surrogate.ReplaceAllLiteral(nextObject.ReplaceAll(data, []byte("$1--- {")), []byte(`\u25`))
	}
	docs, err := yamltree.Parse(data)
	return docs, cmp.Or(unrendered(data, err), err)
}

// unrendered returns a better error if a template's mark is what does not parse.
func unrendered(data []byte, err error) error {
	placed, ok := errors.AsType[*yamltree.Error](err)
	if !ok {
		return nil
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		before, _, found := bytes.Cut(line, []byte("{{"))
		if found && number <= placed.Line && !bytes.ContainsAny(before, `"'#`) && (number >= placed.Line-2 || len(bytes.TrimSpace(before)) == 0) {
			return yamltree.Errorf(number, "%.80q is a template; render it first, as with helm template", bytes.TrimSpace(line))
		}
	}
	return nil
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
	c.Warnings = append(c.Warnings, Warning{Rule: rule, Line: line, Consequence: fmt.Sprintf(format, args...), Fix: fix, Lab: lab})
}

// complete adds what follows from the limits, wherever they were written.
func (c *Container) complete(node Node) {
	if c.Weight.IsZero() && !c.Shares.IsZero() {
		c.Weight = agreed(node.weights(int64(c.Shares.Float()))...)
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

// onEach returns a value that depends on the cgroup version, if that is known or
// makes no difference.
func (n Node) onEach(value func(cgroup string) metric.Value) metric.Value {
	return agreed(value(cmp.Or(n.Cgroup, "v1")), value(cmp.Or(n.Cgroup, "v2")))
}

// agreed returns the value that all the possibilities have, or none.
func agreed(possible ...metric.Value) metric.Value {
	if len(slices.Compact(slices.Clone(possible))) > 1 {
		return metric.Value{}
	}
	return possible[0]
}

// pages returns a memory limit as the kernel holds it; 0 is none.
func pages(limit int64) metric.Value {
	if limit <= 0 {
		return metric.Unlimited
	}
	return metric.Num(limit / model.Page * model.Page)
}

func textOf(n *yaml.Node, path ...string) string {
	if found := yamltree.Get(n, path...); found != nil && !yamltree.IsNull(found) {
		return found.Value
	}
	return ""
}

// lineOf returns the line of a field, or of the nearest thing above it.
func lineOf(n *yaml.Node, path string) int { return yamltree.Nearest(n, path).Line }
