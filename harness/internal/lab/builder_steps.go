package lab

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// CommandLoad describes a load step that runs a command. Only Command is required.
type CommandLoad struct {
	Image   string
	Command []string
	// Capture holds a regular expression with one group for each value to take from the command's output.
	Capture map[string]string
	Env     map[string]string
	// Target is the container to load, and Port is its port to wait for.
	Target string
	Port   int
}

// CommandLoadStep returns a load step that runs a command.
func CommandLoadStep(load CommandLoad) Builder {
	var step Builder
	if load.Image != "" {
		step.set(load.Image, "load", "image")
	}
	step.setList(load.Command, "load", "command")
	if load.Target != "" {
		step.set(load.Target, "load", "target")
	}
	if load.Port != 0 {
		step.set(strconv.Itoa(load.Port), "load", "port")
	}
	for _, name := range slices.Sorted(maps.Keys(load.Env)) {
		step.set(load.Env[name], "load", "env", name)
	}
	for _, name := range slices.Sorted(maps.Keys(load.Capture)) {
		step.set(load.Capture[name], "load", "capture", name)
	}
	return step
}

// StartStep returns a step that starts a container.
func StartStep(container string) Builder { return stepOf(Start, container) }

// HealthyStep returns a step that waits until a container passes its health check.
func HealthyStep(container string) Builder { return stepOf(Healthy, container) }

// CompletedStep returns a step that waits until a container has exited with 0.
func CompletedStep(container string) Builder {
	return stepOf(Wait, fmt.Sprintf("%s.%s == %q", container, metric.Outcome, metric.OutcomeCompleted))
}

func stepOf(verb, value string) Builder {
	var step Builder
	step.set(value, verb)
	return step
}
