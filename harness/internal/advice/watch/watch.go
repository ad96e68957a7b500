// Package watch observes containers that someone else started, and changes nothing in them.
//
//  1. Find looks the containers up on the engines.
//  2. A Watcher samples their cgroups from outside for the length of a window.
//  3. Each container's values become a record, with the findings and the results of the checks.
package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// The time between two samples grows with the number of containers, so that watching many costs no more than a few.
const (
	minInterval          = 233 * time.Millisecond
	intervalPerContainer = 31 * time.Millisecond
)

// A Watcher watches some containers once.
type Watcher struct {
	Targets []*Target
	Checks  check.List
	Ignored finding.Ignored
	// NewReader returns the reader for an engine's host.
	NewReader func(*engine.Engine) *hostcgroups.Reader
	// Sampled, if set, is called after each sample with the values so far of each container, in the order of Targets.
	Sampled func([]metric.Values)

	readers map[*engine.Engine]*hostcgroups.Reader
}

// Run watches for the length of a window, and returns a record of each container. It waits even if none is left,
// because one may be started again. It returns at once only if there are no checks and none was running. The
// end of stop ends the window early.
func (w *Watcher) Run(stop context.Context, window time.Duration) ([]Watched, error) {
	ctx := context.WithoutCancel(stop)
	w.readers = map[*engine.Engine]*hostcgroups.Reader{}
	timeline := observe.NewTimeline()
	for _, t := range w.Targets {
		if w.readers[t.engine] == nil {
			w.readers[t.engine] = w.NewReader(t.engine)
			defer w.readers[t.engine].Close(ctx)
		}
		config := observe.Config{Name: t.Name, Files: w.Checks.Files()}
		t.version = t.engine.Info.Host.Cgroup
		t.observer = observe.NewWindow(config, t.version, timeline)
	}
	startedAt := time.Now()
	if err := w.sample(ctx, true); err != nil {
		return nil, err
	}
	interval := max(minInterval, intervalPerContainer*time.Duration(len(w.Targets)))
	end := time.Now().Add(window)
	wasRunning := slices.ContainsFunc(w.Targets, func(t *Target) bool { return t.Running })
	for last := !wasRunning && len(w.Checks) == 0; !last; {
		last = time.Until(end) <= interval
		last = await.Closed(stop.Done(), max(min(interval, time.Until(end)), time.Nanosecond)) || last
		if err := w.sample(ctx, last); err != nil {
			return nil, err
		}
	}
	var records []Watched
	for _, t := range w.Targets {
		if err := t.refresh(ctx); err != nil {
			return nil, err
		}
		r := t.conclude(w.Checks, w.Ignored, startedAt)
		if stop.Err() != nil {
			r.Cautions = append(r.Cautions, fmt.Sprintf("the window was ended after %v of its %v",
				time.Since(startedAt).Round(100*time.Millisecond), window))
		}
		records = append(records, r)
	}
	return records, nil
}

// sample reads each container that is still readable. With details it also reads what seldom changes.
func (w *Watcher) sample(ctx context.Context, details bool) error {
	for e, r := range w.readers {
		request := cgroupread.Request{Files: cgroup.FileNames(e.Info.Host.Cgroup), Details: details}
		request.Files = append(request.Files, freezerFiles[e.Info.Host.Cgroup])
		for _, args := range w.Checks.Files() {
			request.Files = append(request.Files, args[0])
		}
		var targets []*Target
		for _, t := range w.Targets {
			if t.engine == e && t.isReadable() {
				targets = append(targets, t)
				request.Containers = append(request.Containers, cgroupread.Container{ID: t.ID, Pid: t.Pid})
			}
		}
		if targets == nil {
			continue
		}
		samples, err := r.Read(ctx, request)
		for i, sample := range samples {
			err = errors.Join(err, targets[i].add(sample))
		}
		if err != nil {
			return err
		}
	}
	if w.Sampled != nil {
		values := make([]metric.Values, len(w.Targets))
		for i, t := range w.Targets {
			values[i] = t.values()
		}
		w.Sampled(values)
	}
	return nil
}
