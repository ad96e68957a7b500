package container

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/loadgen"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A container is one container of a case, from its creation to its removal.
type container struct {
	sandbox  *sandbox
	backend  *Backend
	spec     *lab.Container
	observer *observe.Observer
	program  program
	// cgroupParent is the engine's name for its parent cgroup, if the case made one for it.
	cgroupParent string
	// network is the network namespace that it joins, or the zero network if it has its own.
	network network

	// handle is nil until the engine has created the container, and stream until it has started it.
	handle *engine.Container
	stream *engine.Stream
	// done is closed when the observer knows that the latest start has ended. It is nil before the first.
	done chan struct{}

	// startedAt is the time of its latest start, on the timeline.
	startedAt time.Duration
	// outside identifies its latest start, if its cgroup is read from outside. outsideOrder keeps samples in order.
	outside      cgroupread.Container
	outsideOrder sync.Mutex

	// These are set for a container that receives requests.
	loadgenSidecar sidecar
	loadgen        *loadgen.Client
	loadgenErr     error
	// otherPorts are the ports that other containers had opened in a shared network before it started.
	otherPorts []int
}

func newContainer(s *sandbox, spec *lab.Container) *container {
	return &container{
		sandbox:  s,
		backend:  s.backend,
		spec:     spec,
		observer: observe.New(backend.ObserverConfig(spec), s.timeline),
	}
}

// start creates the container if need be, and starts it. A limit that is rejected is an outcome, and not an error.
func (c *container) start(ctx context.Context) error {
	if c.done != nil {
		c.loadgenSidecar.remove(ctx)
		c.stream.Close()
		c.observer.Restart()
	}
	if err := c.noteOtherPorts(ctx); err != nil {
		return err
	}
	spec := c.engineSpec()
	if err := c.createAndStart(ctx, spec); err != nil {
		if !c.limitsWereRejected(ctx, spec, err) {
			return fmt.Errorf("%s could not start the container: %s", c.backend.engine.Name(), engine.Message(err))
		}
		c.observer.Refused(engine.Message(err))
		return nil
	}
	c.startedAt = c.sandbox.timeline.Now()
	c.observer.Started(c.handle.Warnings, c.program.goVersion)
	c.done = make(chan struct{})
	// The container outlives the step that started it.
	go c.monitor(context.WithoutCancel(ctx), c.stream, c.done)

	err := c.applyCgroupConf(ctx)
	if err == nil && isReadFromOutside(c.sandbox.spec, c.spec) {
		err = c.startOutsideSampling(ctx)
	}
	if c.spec.ReceivesRequests() {
		c.startLoadgen(ctx)
	}
	return err
}

// applyCgroupConf writes the files of cgroup-conf, and then tells the agent to start the workload.
func (c *container) applyCgroupConf(ctx context.Context) error {
	if len(c.spec.Limits.CgroupConf) == 0 {
		return nil
	}
	err := c.writeCgroupFiles(ctx, c.spec.Limits)
	if rejected, ok := errors.AsType[backend.RejectedError](err); ok {
		c.observer.Refused(string(rejected))
		return errors.Join(c.handle.Signal(ctx, "KILL"), c.wait(ctx))
	}
	if err == nil {
		c.send(agent.Frame{Kind: agent.Start})
	}
	return err
}

func (c *container) createAndStart(ctx context.Context, spec engine.Spec) error {
	if c.handle == nil {
		handle, err := c.backend.engine.Create(ctx, spec)
		if err != nil {
			return err
		}
		c.handle = handle
		if err := c.copyFiles(ctx, spec); err != nil {
			return err
		}
	}
	stream, err := c.handle.Start(ctx)
	if err != nil {
		return err
	}
	c.stream = stream
	return nil
}

// copyFiles copies the lab's files into the container, and then the agent if the image lacks it.
func (c *container) copyFiles(ctx context.Context, spec engine.Spec) error {
	var files []image.File
	for _, file := range c.spec.Copies() {
		files = append(files, image.File{Path: file.To, Source: file.From})
	}
	if files != nil {
		if err := c.handle.CopyTo(ctx, "/", image.Archive(files...)); err != nil {
			return err
		}
	}
	if spec.Volume == "" {
		return nil
	}
	binary, err := c.backend.pool.Builder.Program(ctx, image.Agent, c.program.image.Arch)
	if err != nil {
		return err
	}
	return c.handle.CopyTo(ctx, agent.Dir, image.Archive(image.File{Path: path.Base(agent.Path), Source: binary.Path}))
}

// limitsWereRejected reports whether the container failed to start because of its limits. The engine's status code does
// not say, so it tries a control: the same container without limits, and with an agent that never starts the workload.
// If the control gets past the point where this container failed, the limits were the cause.
func (c *container) limitsWereRejected(ctx context.Context, spec engine.Spec, failure error) bool {
	hasLimits := spec.Limits.NeedsEngine() || spec.Parent != ""
	// Without an agent, a command that cannot be run makes the start fail. The control runs the agent instead, so it
	// would start, and the limits would wrongly be blamed.
	cannotExec := !c.spec.HasAgent() && strings.Contains(failure.Error(), "exec")
	if !hasLimits || cannotExec || !c.backend.engine.IsRejected(ctx, failure) {
		return false
	}
	spec.Limits, spec.Parent = limits.Limits{}, ""
	spec.Healthcheck, spec.NoStdin = nil, false
	spec.Command = []string{agent.Path, "-gate", "-timeout=" + c.backend.engine.Timeout.String()}
	if !c.program.includesAgent {
		spec.Volume = agent.Dir
	}
	control := &container{backend: c.backend, spec: c.spec, program: c.program}
	defer control.remove(ctx)
	if c.handle != nil {
		return control.createAndStart(ctx, spec) == nil
	}
	var err error
	control.handle, err = c.backend.engine.Create(ctx, spec)
	return err == nil
}

// monitor copies the container's output to its observer until it ends. It also enforces the deadline, since the
// agent may be stalled or absent.
func (c *container) monitor(ctx context.Context, stream *engine.Stream, done chan<- struct{}) {
	defer close(done)
	grace, deadline := c.backend.gracePeriod(), c.sandbox.lifetime()
	if c.spec.HasAgent() {
		deadline += grace
	}
	killTimer := time.AfterFunc(deadline, func() {
		c.observer.MarkTimedOut()
		_ = c.handle.Signal(ctx, "KILL") // the container's state shows whether that worked
		time.AfterFunc(grace, stream.Close)
	})
	defer killTimer.Stop()

	copyErr := stream.Copy(c.observer.Writers())
	state, err := c.finalState(ctx)
	if err == nil && !state.Ended {
		err = errors.Join(errors.New("the container's output ended, but the container did not"), copyErr)
	}
	c.observer.Ended(observe.EngineState(state), err)
}

// finalState returns the engine's state of a container whose output has ended.
func (c *container) finalState(ctx context.Context) (engine.State, error) {
	grace := c.backend.gracePeriod()
	state, err := c.handle.WaitFor(ctx, grace, engine.HasEnded)
	hasMemoryLimit := c.spec.Limits.Memory.Bytes > 0 || c.cgroupParent != "" || state.Memory > 0
	reliesOnOOMFlag := hasMemoryLimit && !c.spec.HasAgent()
	if reliesOnOOMFlag && !c.backend.engine.Info.ReportsOOMKills() {
		c.observer.MarkOOMUnknown()
	}
	// Docker may learn of an OOM kill just after it learns of the exit.
	mayHaveBeenKilled := reliesOnOOMFlag || c.observer.Values()[metric.OOMKills].Float() > 0
	if err == nil && mayHaveBeenKilled && !state.OOMKilled && c.backend.engine.Name() == engine.Docker {
		return c.handle.WaitFor(ctx, grace/50, func(s engine.State) bool { return s.OOMKilled })
	}
	return state, err
}

func (c *container) running() bool { return c.done != nil && !await.Closed(c.done, 0) }

// send writes a request to the agent. If that fails, the container or its stream has ended, which monitor notices.
func (c *container) send(request agent.Frame) { _, _ = c.stream.Write(request.Append(nil)) }

// wait waits for the container to end, if it has been started.
func (c *container) wait(ctx context.Context) error {
	if c.done == nil {
		return nil
	}
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sample has the agent take a sample now, and asks the engine for the container's state.
func (c *container) sample(ctx context.Context) error {
	if !c.running() {
		return nil
	}
	if c.spec.HasAgent() {
		request, sampled := c.observer.SampleRequest()
		c.send(request)
		select {
		case <-sampled:
		case <-c.done:
		case <-ctx.Done():
		case <-time.After(c.backend.gracePeriod()):
			c.observer.MarkStalled()
		}
	} else if isReadFromOutside(c.sandbox.spec, c.spec) {
		c.sampleFromOutside(c.sandbox.Context(), c.outside)
	}
	// These calls go on after ctx has ended, so that a step that times out still has its last values.
	engineCtx := c.backend.engine.Context()
	state, err := c.handle.Inspect(engineCtx)
	if err != nil {
		return err
	}
	if state.Ended || !c.observer.Status().Running {
		return c.wait(engineCtx) // monitor is about to finish
	}
	c.observer.Inspected(observe.EngineState(state))
	return nil
}

// remove removes the container. If that fails, the pool tries again when it closes.
func (c *container) remove(ctx context.Context) {
	c.loadgenSidecar.remove(ctx)
	if c.handle != nil {
		_ = c.handle.Remove(ctx)
	}
	if c.stream != nil {
		c.stream.Close()
	}
}
