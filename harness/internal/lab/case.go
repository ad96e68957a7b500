package lab

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const (
	defaultTimeout = time.Minute
	// DefaultContainer is the name of a case's container where it has only one.
	DefaultContainer = "app"
)

// A Case is one experiment: a case of the file with one combination of its matrix.
type Case struct {
	Lab   *Lab
	Name  string
	Order int // its place in Lab.Cases
	// Label stands for Name in tables and charts, unless it is "". Highlight makes the case stand out there.
	Label     string
	Highlight bool
	// Params holds its matrix values, and Axes their keys in order.
	Params map[string]string
	Axes   []string

	Containers []*Container
	Parents    []*Parent // each after those that it lies under
	Cluster    *Cluster  // in place of both, for a Kubernetes case
	// Network says that the containers share one network namespace.
	Network bool
	Needs   Needs
	Timeout time.Duration
	Repeat  int
	Steps   []*Step
	Expect  []check.Expectation
	Columns []Column
	// NoChecks is "expect: none". HasQuorum says that some check has at_least.
	NoChecks, HasQuorum bool
	// Cautions say how the case may differ from what its author expects, in ways that leave its verdict sound.
	Cautions []Remark

	// Baselines are the cases that its checks compare it with. CompareGroup holds every case that is linked to it that
	// way, including itself. It runs after the cases with a lower Depth.
	Baselines, CompareGroup []*Case
	Depth                   int

	spec caseSpec
	// template holds the case's keys before the lab's variables were filled in.
	template       *yaml.Node
	mistakes       []Remark
	declaredRepeat int
	numericParams  map[string]bool
	names          []string // of its containers, parents and steps
	dependents     []*Case
	baselineLine   int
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
func (c *Case) ParamValues() metric.Values {
	values := metric.Values{}
	for key, text := range c.Params {
		values["params."+key] = metric.Str(text)
		if n, ok := metric.ParseNumber(text); ok && c.numericParams[key] {
			values["params."+key] = n
		}
	}
	return values
}

func (c *Case) build(template *yaml.Node, m matrix, n int, options Options) error {
	c.template = template
	node, err := c.Lab.fillVariables(template)
	if err != nil {
		return err
	}
	var spec caseSpec
	if err := yamltree.Decode(node, &spec); err != nil {
		return err
	}
	c.Name, c.Needs, c.Timeout = spec.Name, spec.Needs, cmp.Or(spec.Timeout.Duration, defaultTimeout)
	c.Label = strings.TrimSpace(spec.Label)
	c.Params, c.numericParams = map[string]string{}, map[string]bool{}
	for i, value := range m.combination(n) {
		key := m[i].key
		c.Axes, c.Params[key], c.numericParams[key] = append(c.Axes, key), label(value), m[i].numeric()
	}

	c.declaredRepeat = 1
	if spec.Repeat != nil {
		c.declaredRepeat = *spec.Repeat
		if c.declaredRepeat < 1 || c.declaredRepeat > MaxRepeat {
			return yamltree.Errorf(spec.Line("repeat"), "repeat is %d; give a number from 1 to %d",
				c.declaredRepeat, MaxRepeat)
		}
	}
	c.spec, c.Repeat = spec, cmp.Or(options.Repeat, c.declaredRepeat)
	if err := cmp.Or(c.buildContainers(spec), c.buildNetwork(spec), c.Needs.validate()); err != nil {
		return err
	}
	return c.buildSteps(spec)
}

// Programs returns all that the case runs.
func (c *Case) Programs() []*Container {
	if c.Cluster != nil {
		return slices.Collect(maps.Values(c.Cluster.Images))
	}
	return slices.Concat(c.Containers, c.LoadContainers())
}

// Line returns the line at which the case begins.
func (c *Case) Line() int { return c.spec.Line() }
