package run

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
)

// defaultStopTimeout is that of docker stop.
const defaultStopTimeout = 10 * time.Second

// errNotRunning is no refusal, or "not ok" would pass on a container that had died.
var errNotRunning = errors.New("the container is no longer running")

func (b *box) stopTimeout() time.Duration {
	if given := b.asked.Limits.StopTimeout; given != nil {
		return given.Duration
	}
	return defaultStopTimeout
}

func (b *box) running() bool { return b.ended != nil && !isClosed(b.ended) }

// send writes a request to the agent. If that fails the container has ended, or
// its stream has, and either shows in its watch.
func (b *box) send(kind agent.Kind, data []byte) {
	_, _ = b.stream.Write(agent.Frame{Kind: kind, Data: data}.Append(nil))
}

// await waits for the end of a container that has been started.
func (b *box) await(ctx context.Context) error {
	if b.ended == nil {
		return nil
	}
	select {
	case <-b.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refresh waits for a reading that the agent takes from now on. If none comes,
// the cgroup is unmeasured until one does. It also asks the engine for its word.
func (b *box) refresh(ctx context.Context) error {
	if !b.running() {
		return nil
	}
	w := b.watch.Load()
	if b.asked.Watched() {
		_, grace := b.site.pace()
		token, answered := w.expectReading()
		b.send(agent.Read, strconv.AppendInt(nil, token, 10))
		select {
		case <-answered:
		case <-b.ended:
		case <-ctx.Done():
		case <-time.After(grace):
			w.locked(func() { w.stalled = true })
		}
	}
	state, err := b.container.Inspect(b.site.Alive())
	if err == nil && (state.Ended || !w.values()["running"].True()) {
		return b.await(b.site.Alive()) // its end is moments away
	}
	if err == nil {
		w.inspected(state)
	}
	return err
}

// stop sends the image's stop signal, and SIGKILL after the stop timeout. The agent does both,
// so that it lives to take a last reading.
func (b *box) stop(ctx context.Context) error {
	if !b.running() {
		return nil // as with docker stop, that is no fault
	}
	w, patience := b.watch.Load(), b.stopTimeout()
	if w.status().Running {
		w.markIntended()
	}
	if _, grace := b.site.pace(); b.asked.Watched() {
		patience += grace
		b.send(agent.Stop, nil)
	} else {
		_ = b.container.Signal(ctx, strconv.Itoa(b.program.stopSignal)) // it may just have ended
	}
	force := time.AfterFunc(patience, func() {
		w.locked(func() { w.life.forced = true })
		_ = b.container.Signal(ctx, "KILL")
	})
	defer force.Stop()
	return b.await(ctx)
}

func (b *box) exec(ctx context.Context, args []string) (Deed, error) {
	if !b.running() {
		return Deed{}, errNotRunning
	}
	w := b.watch.Load()
	second := w.expectExec()
	b.send(agent.Exec, agent.JoinArgs(args))
	select {
	case <-second.ended:
	case <-b.ended:
	case <-ctx.Done():
		return Deed{}, ctx.Err()
	}
	return w.finishExec(), nil
}

func (b *box) update(ctx context.Context, limits limits.Limits) error {
	if !b.running() {
		return errNotRunning
	}
	w := b.watch.Load()
	w.locked(func() { w.gauge.updated = true })
	if limits.NeedsEngine() {
		err := b.container.Update(ctx, limits)
		if err != nil && b.site.Denied(ctx, err) {
			return refusal(engine.Message(err))
		}
		if err != nil {
			return err
		}
	}
	return b.configure(ctx, limits)
}

// configure writes the files of cgroup-conf.
func (b *box) configure(ctx context.Context, limits limits.Limits) error {
	if len(limits.CgroupConf) == 0 {
		return nil
	}
	state, err := b.container.Inspect(ctx)
	if err == nil {
		_, err = b.helper.do(agent.Order{Container: b.container.ID, Pid: state.Pid, Write: limits.CgroupConf})
	}
	return err
}
