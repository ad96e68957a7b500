package container

import (
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// defaultStopTimeout is that of docker stop.
const defaultStopTimeout = 10 * time.Second

// engineSpec returns what the engine is asked to create.
func (c *container) engineSpec() engine.Spec {
	deadline := time.Now().Add(c.sandbox.lifetime() + c.backend.gracePeriod())
	spec := engine.Spec{
		Image:           c.program.image.ID,
		Command:         c.program.command,
		Env:             append(backend.Environ(c.spec.Env), "CGROUPLAB=1"),
		User:            c.spec.User,
		Workdir:         c.spec.Workdir,
		Labels:          c.backend.pool.Session.Labels(deadline),
		Limits:          c.backend.onDisk(c.spec.Limits),
		Parent:          c.cgroupParent,
		NetworkDisabled: c.spec.Workload != "" && !c.spec.ReceivesRequests(),
	}
	if c.network.owner != "" {
		c.network.join(&spec)
	} else {
		spec.Hosts = c.ownHosts()
	}
	if c.spec.RunsHealthcheck() {
		spec.Healthcheck = c.program.image.Healthcheck
	}
	if !c.spec.HasAgent() {
		spec.NoStdin = true
		if c.spec.UsesGoTrace() {
			spec.Env = append(spec.Env, "GODEBUG="+backend.GoDebug(c.spec, c.program.image.Env))
		}
		return spec
	}
	options := c.agentOptions()
	spec.Command, spec.Env = slices.Concat(options.Command(), spec.Command),
		observe.WithEnv(spec.Env, options.ExtraEnv())
	if !c.program.includesAgent {
		spec.Volume = agent.Dir
	}
	return spec
}

func (c *container) agentOptions() observe.AgentOptions {
	files := backend.FilesToRead(c.spec.FileReads(), c.spec.Limits, c.backend.Host().Cgroup)
	if c.sandbox.spec.Needs.Alone {
		files = append(files, agent.HostCPU) // for checkContention
	}
	options := observe.AgentOptions{
		Files:    files,
		Interval: c.backend.sampleInterval(),
		Timeout:  c.sandbox.lifetime(),
		GoDebug:  backend.GoDebug(c.spec, c.program.image.Env),
		Env:      slices.Concat(c.program.image.Env, backend.Environ(c.spec.Env)),
		Flags: []string{
			"-stop-timeout=" + c.stopTimeout().String(),
			fmt.Sprint("-stop-signal=", c.program.stopSignal),
			fmt.Sprint("-gate=", len(c.spec.Limits.CgroupConf) > 0),
		},
	}
	if c.spec.TrackGrowth {
		options.Flags = append(options.Flags, "-track-growth")
	}
	// A workload or a package is known to be one Go program.
	if (c.sandbox.spec.Needs.Alone || c.spec.TrackGrowth) && c.spec.Image != "" {
		options.Flags = append(options.Flags, "-processes")
	}
	return options
}

func (c *container) stopTimeout() time.Duration {
	if given := c.spec.Limits.StopTimeout; given != nil {
		return given.Duration
	}
	return defaultStopTimeout
}
