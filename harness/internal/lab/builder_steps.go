package lab

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// LoadStep returns a load step that sends requests at a rate.
func LoadStep(endpoints []load.Endpoint, rate int, duration time.Duration) Builder {
	var step Builder
	requests := make([]Builder, len(endpoints))
	for i, e := range endpoints {
		r := &requests[i]
		r.set(e.URL, "url")
		if e.Method != "" {
			r.set(e.Method, "method")
		}
		if e.Body != "" {
			r.setNode(yamltree.Text(e.Body, 0), []string{"body"})
		}
		for _, name := range slices.Sorted(maps.Keys(e.Header)) {
			r.set(e.Header[name], "header", name)
		}
		if e.Weight > 1 && len(endpoints) > 1 {
			r.set(strconv.Itoa(e.Weight), "weight")
		}
	}
	if len(requests) == 1 {
		step.setNode(requests[0].node, []string{Load})
	} else {
		step.setItems(requests, Load, "requests")
	}
	step.set(strconv.Itoa(rate), Load, "rate")
	step.SetLoadDuration(duration)
	return step
}

// SetLoadDuration sets how long a load step sends requests.
func (b *Builder) SetLoadDuration(duration time.Duration) { b.set(duration.String(), Load, "duration") }

// ClearTimeout leaves a step the rest of its case's timeout.
func (b *Builder) ClearTimeout() { b.unset("timeout") }

// ReadyStep returns a step that waits until a server answers at an address.
func ReadyStep(address string) Builder { return stepOf(Ready, address) }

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
