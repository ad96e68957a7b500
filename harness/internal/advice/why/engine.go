package why

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"
	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

const (
	// logLines is how much of the end of a log is read. A stack trace can follow the line that says what went wrong.
	logLines = 1000
	// maxRequests is the most containers that are asked about at once.
	maxRequests = 8
)

// AskEngines answers for some containers. If kernel is nil, it reads this machine's log for those that run here.
func AskEngines(ctx context.Context, containers []lookup.Container, kernel *KernelLog) []Answer {
	gathered := make([]*container, len(containers))
	var group errgroup.Group
	group.SetLimit(maxRequests)
	for i, found := range containers {
		group.Go(func() error {
			gathered[i] = gather(ctx, found)
			return nil
		})
	}
	own := &KernelLog{}
	if kernel == nil && slices.ContainsFunc(containers, func(c lookup.Container) bool { return isLocal(c.Engine) }) {
		own = readOwnKernelLog(ctx)
	}
	_ = group.Wait() // what cannot be read is missing evidence
	var answers []Answer
	for i, c := range gathered {
		switch {
		case kernel != nil:
			c.kernel = kernel
		case isLocal(containers[i].Engine):
			c.kernel = own
		}
		answers = append(answers, c.answer())
	}
	return answers
}

// AskByName answers for the containers that some names stand for or, without names, for all. kernel may be nil.
func AskByName(ctx context.Context, engines []*engine.Engine, names []string, kernel *KernelLog) ([]Answer, error) {
	if len(names) == 0 {
		all, err := lookup.All(ctx, engines, true)
		return AskEngines(ctx, all, kernel), err
	}
	var answers []Answer
	for _, name := range names {
		found, err := lookup.Named(ctx, engines, name)
		if unknown, ok := errors.AsType[lookup.NameError](err); ok && unknown.IsUnknown {
			for _, e := range engines {
				if answer, wasRemoved := AskAboutRemoved(ctx, e, name, kernel); wasRemoved && err != nil {
					answers, err = append(answers, answer), nil
				}
			}
		}
		if err != nil {
			return nil, err
		}
		answers = append(answers, AskEngines(ctx, found.Containers, kernel)...)
	}
	return answers, nil
}

// isLocal reports whether an engine's containers run on this machine's kernel.
func isLocal(e *engine.Engine) bool {
	return strings.HasPrefix(e.Address, "unix://") && e.Info.Host.Kernel == ownKernel()
}

func gather(ctx context.Context, found lookup.Container) *container {
	e := found.Engine
	c := &container{Existing: found.Existing, info: e.Info, kernel: &KernelLog{}}
	var group errgroup.Group
	group.Go(func() error {
		c.events = readEvents(ctx, found)
		return nil
	})
	c.readLog(ctx, e)
	if c.Ended {
		c.stoppedByUser = e.WasStoppedByUser(ctx, c.ID)
	}
	_ = group.Wait() // it cannot fail
	if c.Running {
		c.liveKills = readOOMKills(found)
	}
	return c
}

// readEvents waits a moment for the events of an end that has only just happened.
func readEvents(ctx context.Context, c lookup.Container) []engine.Event {
	settled := 300 * time.Millisecond
	if c.Engine.Name() == engine.Podman { // it cleans up in a new process
		settled = 2 * time.Second
	}
	if age := time.Since(c.FinishedAt); age >= 0 && age < settled {
		time.Sleep(settled - age)
	}
	found, _ := c.Engine.Events(ctx, c.ID) // an engine may keep none
	return found
}

func (c *container) readLog(ctx context.Context, e *engine.Engine) {
	if c.StartedAt.IsZero() {
		return
	}
	text, err := e.LastLines(ctx, c.Existing, logLines)
	if c.lines, c.logErr = parseLog(text), err; len(c.lines) < logLines {
		return
	}
	c.logFrom = c.lines[0].at
	if !c.Running {
		c.logFrom = earlierOf(c.logFrom, c.FinishedAt.Add(-heapErrorAge))
	}
	// A container that is running again may have written much since its end.
	if from := c.FinishedAt.Add(-heapErrorAge); !c.FinishedAt.IsZero() && c.logFrom.After(from) {
		if text, err := e.LogBetween(ctx, c.Existing, from, c.FinishedAt.Add(time.Second)); err == nil {
			c.lines, c.logFrom = append(parseLog(text), linesBetween(c.lines, c.StartedAt, time.Now())...), from
		}
	}
}

func earlierOf(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// readOOMKills returns the count in a running container's cgroup, if this process can see that.
func readOOMKills(c lookup.Container) metric.Value {
	var reader cgroupread.Reader
	defer reader.Close()
	version := c.Engine.Info.Host.Cgroup
	response := reader.Read(cgroupread.Request{
		Containers: []cgroupread.Container{{ID: c.ID, Pid: c.Pid}}, Files: cgroup.FileNames(version),
	})
	values, _ := cgroup.Parse(version, response.Samples[0].Files) // a value that cannot be read stays unmeasured
	return values[metric.OOMKills]
}

// AskAboutRemoved answers for a container that no longer exists, from the events that an engine still has of its name
// or its ID. It reports whether there are any.
func AskAboutRemoved(ctx context.Context, e *engine.Engine, name string, kernel *KernelLog) (Answer, bool) {
	all, _ := e.Events(ctx, name) // an engine may keep none
	if len(all) == 0 {
		return Answer{}, false
	}
	latest := all[len(all)-1]
	c := &container{
		Existing: engine.Existing{ID: latest.ID, Name: latest.Name, Image: latest.Image},
		info:     e.Info, kernel: kernel, isRemoved: true, logErr: errors.New("it was removed with the container"),
		events: slices.DeleteFunc(all, func(event engine.Event) bool { return event.ID != latest.ID }),
	}
	if kernel == nil {
		if c.kernel = (&KernelLog{}); isLocal(e) {
			c.kernel = readOwnKernelLog(ctx)
		}
	}
	hasEnded := slices.ContainsFunc(c.events, func(event engine.Event) bool { return event.Action == events.ActionDie })
	return c.answer(), hasEnded
}
