package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
)

// The time between two samples grows with the number of containers, so that watching many costs no more than a few.
const (
	minInterval          = 233 * time.Millisecond
	intervalPerContainer = 31 * time.Millisecond
	// lookInterval is how often the engine is asked for new containers, and about those that cannot be read.
	lookInterval = 500 * time.Millisecond
)

// An engineSource reads the cgroups of one engine's containers.
type engineSource struct {
	engine   *engine.Engine
	reader   *hostcgroups.Reader
	projects []lookup.Project
	targets  []*Target
	// known holds the ID of each container that is or was a target.
	known    []string
	lookedAt time.Time
}

// OnEngines returns a source for each engine of a selection. newReader returns the reader for an engine's host.
func OnEngines(selection lookup.Selection, newReader func(*engine.Engine) *hostcgroups.Reader) []Source {
	var sources []Source
	byEngine := map[*engine.Engine]*engineSource{}
	for _, c := range selection.Containers {
		if byEngine[c.Engine] == nil {
			byEngine[c.Engine] = &engineSource{engine: c.Engine, reader: newReader(c.Engine), lookedAt: time.Now()}
			sources = append(sources, byEngine[c.Engine])
		}
		byEngine[c.Engine].add(c.Existing)
	}
	for _, project := range selection.Projects {
		if source := byEngine[project.Engine]; source != nil {
			source.projects = append(source.projects, project)
		}
	}
	return sources
}

func (e *engineSource) add(c engine.Existing) *Target {
	t := newTarget(c, e.engine.Info.Host)
	t.reportsOOMKills = e.engine.Info.ReportsOOMKills()
	t.sizeCommand = lookup.Masker(c.Env, c.Args)(lookup.SizeContainer(c))
	e.targets, e.known = append(e.targets, t), append(e.known, c.ID)
	return t
}

func (e *engineSource) Targets() []*Target        { return e.targets }
func (e *engineSource) close(ctx context.Context) { e.reader.Close(ctx) }

func (e *engineSource) interval(containers int) time.Duration {
	return max(minInterval, intervalPerContainer*time.Duration(containers))
}

func (e *engineSource) sample(ctx context.Context, s *session, isLast bool) error {
	if isLast || time.Since(e.lookedAt) >= lookInterval {
		if err := e.look(ctx); err != nil {
			return err
		}
	}
	version := e.engine.Info.Host.Cgroup
	request := cgroupread.Request{Files: append(cgroup.FileNames(version), freezerFiles[version]),
		Details: isLast}
	for _, args := range s.files {
		request.Files = append(request.Files, args[0])
	}
	var targets []*Target
	for _, t := range e.targets {
		if t.isReadable() {
			targets = append(targets, t)
			request.Containers = append(request.Containers, cgroupread.Container{ID: t.ID, Pid: t.Pid})
			request.Details = request.Details || t.count == 0
		}
	}
	if targets == nil {
		return nil
	}
	samples, err := e.reader.Read(ctx, request)
	for i, sample := range samples {
		if targets[i].unreadable = sample.Unreadable; sample.Unreadable == "" {
			err = errors.Join(err, targets[i].addFiles(s, sample))
		}
	}
	return err
}

// look asks the engine about the containers that cannot be read, and for those that its projects have gained.
func (e *engineSource) look(ctx context.Context) error {
	defer func() { e.lookedAt = time.Now() }()
	for _, t := range e.targets {
		if !t.isReadable() && !t.removed {
			if err := e.refresh(ctx, t); err != nil {
				return err
			}
		}
	}
	for _, project := range e.projects {
		found, err := project.Containers(ctx, e.known)
		if err != nil {
			return err
		}
		// To replace a container, Compose creates one under another name, and renames it before it starts it.
		for _, c := range slices.DeleteFunc(found, func(c lookup.Container) bool { return c.StartedAt.IsZero() }) {
			i := slices.IndexFunc(e.targets, func(t *Target) bool { return t.Name == c.Name })
			if i < 0 {
				e.add(c.Existing).restarted = true
				continue
			}
			if err := e.refresh(ctx, e.targets[i]); err != nil {
				return err
			}
			e.known = append(e.known, c.ID)
			e.targets[i].update(c.Existing)
		}
	}
	return nil
}

// refresh asks the engine about a container, and why it ended if it has since the last time.
func (e *engineSource) refresh(ctx context.Context, t *Target) error {
	now, err := e.engine.Describe(ctx, t.ID)
	switch {
	case errors.Is(err, engine.ErrNoContainer):
		if answer, found := why.AskAboutRemoved(ctx, e.engine, t.ID, nil); found && t.Running {
			t.addAnswer(answer)
		}
		t.removed, t.Running, t.Restarting = true, false, false
	case err != nil:
		return err
	case !now.FinishedAt.Equal(t.FinishedAt):
		t.update(now)
		e.explain(ctx, t)
	default:
		t.update(now)
	}
	return nil
}

func (e *engineSource) explain(ctx context.Context, t *Target) {
	t.addAnswer(why.AskEngines(ctx, []lookup.Container{{Existing: t.Existing, Engine: e.engine}}, nil)[0])
}

func (e *engineSource) finish(ctx, _ context.Context, _ *session) error {
	for _, t := range e.targets {
		for deadline := time.Now().Add(2 * time.Second); !t.removed; time.Sleep(100 * time.Millisecond) {
			if err := e.refresh(ctx, t); err != nil {
				return err
			}
			// An engine learns of an exit a moment after the cgroup is gone.
			if t.count == 0 || t.unreadable == "" || !t.Running || time.Now().After(deadline) {
				break
			}
		}
		if t.answer.Cause == "" && !t.removed && (!t.Running || t.Restarts > 0) {
			e.explain(ctx, t)
		}
	}
	return nil
}
