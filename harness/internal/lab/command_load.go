package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// commandMemory is the memory limit of a load's command. It keeps one that leaks from exhausting the host.
var commandMemory = limits.Size{Text: "1g", Bytes: 1 << 30}

// The keys that only one kind of load takes.
var (
	urlLoadKeys = strings.Fields(`url requests requests-file rate duration method header body timeout
		stop-on-error`)
	commandLoadKeys = []string{"image", "env", "capture", "target", "port"}
)

// A LoadCommand is the command of a load step.
type LoadCommand struct {
	// Container runs the command. It is none of the case's Containers, and checks cannot read its cgroup.
	Container *Container
	// Captures holds the sorted names of the values that the step takes from the command's output.
	Captures []string
	// Port is the target's port to wait for, or 0 for any.
	Port int
}

// LoadContainers returns the containers that run the commands of the case's load steps.
func (c *Case) LoadContainers() []*Container {
	var containers []*Container
	for _, step := range c.Steps {
		if step.Command != nil {
			containers = append(containers, step.Command.Container)
		}
	}
	return containers
}

func (c *Case) buildCommandLoad(step *Step, k *loadSpec, running map[string]bool) error {
	if c.Cluster != nil {
		return errors.New("a case with a cluster cannot run a command as a load; give url, rate and duration, or " +
			"run the command in a pod")
	}
	if err := k.validateCommand(); err != nil {
		return err
	}
	if k.Target == "" && len(c.Containers) > 1 {
		return fmt.Errorf("the case has several containers, so say which one the load is for, as in target: %s",
			c.Containers[0].name)
	}
	step.Target = cmp.Or(k.Target, c.Containers[0].name)
	if err := c.checkTarget(step.Target, running, true); err != nil {
		return yamltree.At(k.Line("target"), err)
	}
	target := c.container(step.Target)
	target.receivesRequests, target.receivesCommandLoad = true, true
	container := &Container{
		Position: k.Position, name: "load", Image: k.Image, Entrypoint: k.Command, Env: k.Env, Capture: k.Capture,
		Limits: limits.Limits{Memory: commandMemory, MemorySwap: commandMemory},
	}
	if k.Image == "" {
		container.Image, container.Workload, container.Package = target.Image, target.Workload, target.Package
		container.Go, container.GoMod, container.Tags, container.dir = target.Go, target.GoMod, target.Tags, target.dir
	}
	step.Command = &LoadCommand{Container: container, Captures: slices.Sorted(maps.Keys(k.Capture)), Port: k.Port}
	step.Text = "on " + step.Target + ": " + shellescape.QuoteCommand(k.Command)
	// Other work would distort what the command measures.
	c.Needs.Alone = true
	return container.validate()
}

func (k loadSpec) validateCommand() error {
	if i := slices.IndexFunc(urlLoadKeys, k.Has); i >= 0 {
		return yamltree.Errorf(k.Line(urlLoadKeys[i]),
			"a load with a command takes no %s; remove that, or the command", urlLoadKeys[i])
	}
	switch {
	case len(k.Command) == 0 || k.Command[0] == "":
		return yamltree.Errorf(k.Line("command"), "the command is empty; write one such as [redis-benchmark, -q]")
	case k.Has("port") && (k.Port < 1 || k.Port > math.MaxUint16):
		return yamltree.Errorf(k.Line("port"), "the port is %d; give one from 1 to 65535", k.Port)
	}
	for _, name := range slices.Sorted(maps.Keys(k.Capture)) {
		if err := validateCaptureName(name); err != nil {
			return yamltree.At(k.Line("capture", name), err)
		}
	}
	if k.Has("image") {
		return yamltree.At(k.Line("image"), validateImageName(k.Image))
	}
	return nil
}

// validateCaptureName rejects a name that would hide another value of the step, such as its target's cpu_ms.
func validateCaptureName(name string) error {
	if _, ofLoad := metric.Find(name, metric.LoadMetrics); ofLoad {
		return nil
	}
	_, isMetric := metric.Describe(name)
	switch {
	case !identifierPattern.MatchString(name):
		return fmt.Errorf("checks could not read the capture %q; give a name of letters, digits and _", name)
	case isMetric || check.Reserved(name) || slices.Contains(reservedNames, name):
		return fmt.Errorf("the name %q means something else in checks; give the capture another", name)
	}
	return nil
}

// metrics describes the captures. One that has the name of a URL load's metric also has its heading and unit.
func (l *LoadCommand) metrics() []metric.Metric {
	var metrics []metric.Metric
	for _, name := range l.Captures {
		m, known := metric.Find(name, metric.LoadMetrics)
		if !known {
			m = metric.Metric{Name: name, Heading: name, Kind: metric.Number}
		}
		m.Type = metric.Noisy
		metrics = append(metrics, m)
	}
	return metrics
}

// isCapture reports whether some load step of the case captures a value of that name.
func (c *Case) isCapture(name string) bool {
	return slices.ContainsFunc(c.Steps, func(s *Step) bool {
		return s.Command != nil && slices.Contains(s.Command.Captures, name)
	})
}
