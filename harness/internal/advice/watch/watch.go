// Package watch observes containers and pods that someone else started, and changes nothing in them.
//
//  1. A Source samples containers from outside, and follows them over restarts. engine.go reads their cgroups, and
//     cluster.go the kubelet's metrics.
//  2. A Watcher polls its sources for the length of a window.
//  3. Each container's values become a record, with the findings and the results of the checks.
package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A Source is an engine or a cluster, with the containers to watch there.
type Source interface {
	// Targets returns the containers so far. A Compose project or an owner of pods can gain more.
	Targets() []*Target
	// sample reads each container once. It also reads what seldom changes,
	// if a container is new to it or isLast is set.
	sample(ctx context.Context, s *session, isLast bool) error
	// interval returns the time between two samples, given how many containers are watched in all.
	interval(containers int) time.Duration
	// finish brings the state of each container up to date. The end of stop says not to wait for anything.
	finish(ctx, stop context.Context, s *session) error
	close(ctx context.Context)
}

// A session is what the sources of one window share.
type session struct {
	timeline *observe.Timeline
	// files holds the raw cgroup files that checks read.
	files [][]string
}

// A Watcher watches some containers once.
type Watcher struct {
	Sources []Source
	Checks  check.List
	Ignored finding.Ignored
	// Began, if set, is called once the first sample is taken. Anything that happens after that is in the window.
	Began func()
	// Sampled, if set, is called after each sample with a table of the values so far.
	Sampled func(rows [][]string)
}

// Targets returns the containers of all sources.
func (w *Watcher) Targets() []*Target {
	var all []*Target
	for _, source := range w.Sources {
		all = append(all, source.Targets()...)
	}
	return all
}

// MaxWindow is the longest window, and that of a watch which is meant to run until it is interrupted.
const MaxWindow = 24 * time.Hour

// Run watches for the length of a window, and returns a record of each container. It waits even if none is left,
// because one may be started again. It returns at once only if there are no checks and none was running or about to.
// The end of stop ends the window early, which a window of 0 expects.
func (w *Watcher) Run(stop context.Context, window time.Duration) ([]Watched, error) {
	ctx := context.WithoutCancel(stop)
	for _, source := range w.Sources {
		defer source.close(ctx)
	}
	s, startedAt := &session{observe.NewTimeline(), w.Checks.Files()}, time.Now()
	if err := w.sample(ctx, s, false); err != nil {
		return nil, err
	}
	if w.Began != nil {
		w.Began()
	}
	end := time.Now().Add(window)
	if window == 0 {
		end = end.Add(MaxWindow)
	}
	isAlive := slices.ContainsFunc(w.Targets(), func(t *Target) bool { return t.Running || t.Restarting })
	for last := !isAlive && len(w.Checks) == 0 && window > 0; !last; {
		interval := w.Sources[0].interval(len(w.Targets()))
		last = time.Until(end) <= interval
		last = await.Closed(stop.Done(), max(min(interval, time.Until(end)), time.Nanosecond)) || last
		if err := w.sample(ctx, s, last); err != nil {
			return nil, err
		}
	}
	for _, source := range w.Sources {
		if err := source.finish(ctx, stop, s); err != nil {
			return nil, err
		}
	}
	var records []Watched
	for _, t := range w.Targets() {
		r := t.conclude(w.Checks, w.Ignored, startedAt)
		if stop.Err() != nil && window > 0 {
			r.Cautions = append(r.Cautions, fmt.Sprintf("the window was ended after %v of its %v",
				time.Since(startedAt).Round(100*time.Millisecond), window))
		}
		records = append(records, r)
	}
	return records, nil
}

func (w *Watcher) sample(ctx context.Context, s *session, isLast bool) error {
	for _, source := range w.Sources {
		if err := source.sample(ctx, s, isLast); err != nil {
			return err
		}
	}
	if w.Sampled != nil {
		var rows []gridRow
		for _, t := range w.Targets() {
			rows = append(rows, t.gridRow())
		}
		w.Sampled(grid(rows))
	}
	return nil
}
