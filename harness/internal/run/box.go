package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A box is one container of a case, from its creation to its removal.
type box struct {
	site    *site
	clock   *Clock
	helper  *helper
	asked   *lab.Container
	program program
	parent  string // the cgroup that it lies under, if the case made one
	timeout time.Duration
	// timed says that the host's other work has to be measured too.
	timed bool

	container *engine.Container
	stream    *engine.Stream
	// beside holds the sender, for a container that gets requests.
	beside    sidecar
	sender    *Sender
	senderErr error

	// watch follows the container's latest start.
	watch atomic.Pointer[watch]
	// ended is closed when watch has been told of the container's end.
	ended chan struct{}
}

// start creates the container if need be, and starts it. A refusal is an outcome
// and no error.
func (b *box) start(ctx context.Context) error {
	if b.ended != nil {
		b.beside.remove(ctx)
		b.stream.Close()
		b.watch.Store(b.watch.Load().next())
	}
	w, spec := b.watch.Load(), b.spec()
	if err := b.launch(ctx, spec); err != nil {
		if !b.refused(ctx, spec, err) {
			return fmt.Errorf("%s could not start the container: %s", b.site.Name(), engine.Message(err))
		}
		w.refuse(engine.Message(err))
		return nil
	}
	w.begin(b.container.Warnings, b.program.goVersion)
	b.ended = make(chan struct{})
	// The container outlives the step that started it.
	go b.follow(context.WithoutCancel(ctx), w, b.stream, b.ended)
	if b.asked.Serves() {
		defer b.startSender(ctx)
	}
	if len(b.asked.Limits.CgroupConf) == 0 {
		return nil
	}
	err := b.configure(ctx, b.asked.Limits)
	if refused, ok := errors.AsType[refusal](err); ok {
		w.refuse(string(refused))
		return errors.Join(b.container.Signal(ctx, "KILL"), b.await(ctx))
	}
	if err == nil {
		b.send(agent.Begin, nil)
	}
	return err
}

func (b *box) launch(ctx context.Context, spec engine.Spec) (err error) {
	if b.container == nil {
		if b.container, err = b.site.Create(ctx, spec); err == nil {
			err = b.copyIn(ctx, spec)
		}
	}
	if err != nil {
		return err
	}
	stream, err := b.container.Start(ctx)
	if err == nil {
		b.stream = stream
	}
	return err
}

// copyIn copies the lab's files into the container, and then the agent if its
// image lacks that.
func (b *box) copyIn(ctx context.Context, spec engine.Spec) (err error) {
	var files []image.File
	for _, c := range b.asked.Copies() {
		files = append(files, image.File{Path: c.To, Source: c.From})
	}
	if files != nil {
		err = b.container.Unpack(ctx, "/", image.Archive(files...))
	}
	if err != nil || spec.Volume == "" {
		return err
	}
	pid1, err := b.site.pool.Builder.Program(ctx, image.Agent, b.program.Arch)
	if err != nil {
		return err
	}
	return b.container.Unpack(ctx, agent.Dir, image.Archive(image.File{Path: "agent", Source: pid1.Path}))
}

// refused tells a setting that the engine rejects from an engine that is broken,
// which no status code does. It is a refusal if the same container gets as far
// without its limits. The agent's gate keeps the workload from running in it.
func (b *box) refused(ctx context.Context, spec engine.Spec, failure error) bool {
	cannotExec := !b.asked.Watched() && strings.Contains(failure.Error(), "exec")
	if !spec.Limits.NeedsEngine() && spec.Parent == "" || cannotExec || !b.site.Denied(ctx, failure) {
		return false
	}
	spec.Healthcheck, spec.NoStdin = nil, false
	spec.Limits, spec.Parent, spec.Command = limits.Limits{}, "", []string{agent.Path, "-gate", "-timeout=" + b.site.Patience.String()}
	if !b.program.ours {
		spec.Volume = agent.Dir
	}
	control := &box{site: b.site, asked: b.asked, program: b.program}
	defer control.remove(ctx)
	if b.container == nil {
		var err error
		control.container, err = b.site.Create(ctx, spec)
		return err == nil
	}
	return control.launch(ctx, spec) == nil
}

// follow feeds the container's output to its watch until it ends, and enforces
// the deadline from outside, since the agent may be stalled or absent.
func (b *box) follow(ctx context.Context, w *watch, stream *engine.Stream, ended chan struct{}) {
	defer close(ended)
	_, grace := b.site.pace()
	deadline := b.timeout
	if b.asked.Watched() {
		deadline += grace
	}
	overdue := time.AfterFunc(deadline, func() {
		w.locked(func() { w.life.overdue = true })
		_ = b.container.Signal(ctx, "KILL") // whether that worked shows in the container's state
		time.AfterFunc(grace, stream.Close)
	})
	defer overdue.Stop()

	copyErr := stream.Copy(w.sinks())
	state, err := b.container.Await(ctx, grace, engine.HasEnded)
	// Without an agent, only the engine's flag tells of a kill.
	unseen := !b.asked.Watched() && (b.asked.Limits.Memory.Bytes > 0 || b.parent != "" || state.Memory > 0)
	w.locked(func() { w.life.blind = unseen && !b.site.Info.FlagsOOM() })
	// Docker may hear of an OOM kill just after it hears of the exit.
	if err == nil && !state.OOMKilled && b.site.Name() == engine.Docker && (unseen || w.values()["oom_kills"].Float() > 0) {
		state, err = b.container.Await(ctx, grace/50, func(s engine.State) bool { return s.OOMKilled })
	}
	if err == nil && !state.Ended {
		err = errors.Join(errors.New("the container's output ended, but the container did not"), copyErr)
	}
	w.end(state, err)
}

func (b *box) values() metric.Values { return b.watch.Load().values() }

// remove removes the container. If it fails, the pool tries again as it closes.
func (b *box) remove(ctx context.Context) {
	b.beside.remove(ctx)
	if b.stream != nil {
		defer b.stream.Close()
	}
	if b.container != nil {
		_ = b.container.Remove(ctx)
	}
}
