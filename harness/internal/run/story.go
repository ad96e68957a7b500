package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A story runs a case's steps, and judges them as it goes.
type story struct {
	stage Stage
	clock *Clock
	// known holds the host's facts, the matrix values and the named steps so far.
	known metric.Values
	// bases holds the values of each case that checks are against, under "base.".
	bases    map[string]metric.Values
	checks   []result.Check
	cautions []string
	// accounted holds the endings that some check has taken into account.
	accounted map[endingID]bool
	kept      metric.Values // the named steps' values, as a record keeps them
}

// errTimeout is the cause of a step that ran out of time.
type errTimeout struct {
	whose string
	limit time.Duration
}

func (e errTimeout) Error() string { return fmt.Sprintf("the %s's timeout of %v", e.whose, e.limit) }

// tell runs the steps until one fails, and reports whether all of them ran.
func (s *story) tell(ctx context.Context, steps []*lab.Step) (finished bool, err error) {
	for i, step := range steps {
		begun, first := s.clock.Now(), len(s.checks)
		event := result.Event{AtMS: milliseconds(begun).Float(), Text: step.Text, Step: i + 1, Name: step.Name, Line: step.Line}
		if step.For > 0 {
			event.Text += fmt.Sprint(" for ", step.For)
		}
		deed, err := s.step(ctx, step)
		if event.Output, event.Samples = deed.shown, deed.Samples; deed.Samples != nil {
			event.Target = step.Target
		}
		event.ElapsedMS = milliseconds(s.clock.Now() - begun).Float()
		if event.Verdict, _ = check.Overall(s.checks[first:]); err != nil {
			event.Verdict = result.Error
		}
		s.clock.add(event)
		if err != nil {
			return false, fmt.Errorf("the step at line %d: %w", step.Line, err)
		}
		// A check that may fail in some repeats does not end this one.
		if slices.ContainsFunc(s.checks[first:], func(c result.Check) bool {
			return c.Verdict == result.Error || c.Verdict == result.Fail && c.AtLeast == 0
		}) {
			return false, nil
		}
	}
	return true, nil
}

func (s *story) step(ctx context.Context, step *lab.Step) (Deed, error) {
	before, err := s.measure(ctx)
	if err != nil {
		return Deed{}, err
	}
	s.stage.Cue(step)
	begun := s.clock.Now()
	own, broken, err := s.perform(ctx, step, begun)
	if err != nil || broken {
		return Deed{}, err
	}
	ended := s.clock.Now()
	// Ask before measuring again: that reading would be from after the hold.
	stale := s.stale(step, begun)
	after, err := s.measure(context.WithoutCancel(ctx))
	if err != nil {
		return Deed{}, err
	}
	for _, e := range step.Always {
		c := s.judge(e, after)
		if i := slices.IndexFunc(stale, func(name string) bool { return !c.Seen[name].IsZero() }); i >= 0 && c.Verdict == result.Pass {
			c.Verdict, c.Reason = result.Error, stale[i]+" was not measured afresh during the hold"
		}
		// A wait has come true by now, so a container that has just ended has cut nothing short.
		if step.Verb != lab.Wait {
			s.reviewCondition(step, e)
			if reason := interruption(step, e, s.stage.Statuses(), begun); reason != "" && c.Verdict != result.Fail {
				c.Verdict, c.Reason = result.Error, reason
			}
		}
		s.add(e, c, after)
	}
	s.reviewAction(step, own)

	view := since(after, before)
	maps.Copy(view, own.Values)
	view["elapsed_ms"], view["at_ms"] = milliseconds(ended-begun), milliseconds(ended)
	for _, e := range step.Expect {
		s.add(e, s.judge(e, view), view)
	}
	if step.Name != "" {
		for name, v := range view {
			s.known[step.Name+"."+name], s.kept[step.Name+"."+name] = v, v
		}
		s.kept[step.Name+".output"] = metric.Str(own.shown)
	}
	return own, nil
}

func (s *story) measure(ctx context.Context) (metric.Values, error) {
	if err := s.stage.Refresh(ctx); err != nil {
		return nil, err
	}
	return s.stage.Look()
}

// perform does a step, and meanwhile tries its conditions on every change. It
// returns the step's own observations, or that a condition has ended it.
func (s *story) perform(ctx context.Context, step *lab.Step, begun time.Duration) (own Deed, broken bool, err error) {
	if step.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, step.Timeout, errTimeout{"step", step.Timeout})
		defer cancel()
	}
	own = Did(true, "")
	v := &vigil{story: s, step: step, begun: begun, settled: make(chan struct{})}
	defer s.clock.listen(v.try)()
	if v.try(); !v.over() {
		done, abandon := s.begin(ctx, step, &own)
		err = v.keep(ctx, done)
		abandon()
	}
	broken, err = v.conclude(ctx, err)
	return own, broken, err
}

// begin starts a step's action, or its hold. The channel tells of its end, and
// the function cuts it short and waits for that.
func (s *story) begin(ctx context.Context, step *lab.Step, own *Deed) (<-chan error, func()) {
	done := make(chan error, 1)
	switch step.Verb {
	case lab.Wait:
		return done, func() {}
	case lab.Hold:
		timer := time.AfterFunc(step.For, func() { done <- nil })
		return done, func() { timer.Stop() }
	}
	ctx, cancel := context.WithCancel(ctx)
	var acting sync.WaitGroup
	acting.Go(func() {
		var err error
		*own, err = s.stage.Act(ctx, step)
		done <- err
	})
	return done, func() { cancel(); acting.Wait() }
}

// stale returns the names in a hold's conditions that nobody has looked at again.
func (s *story) stale(step *lab.Step, begun time.Duration) (names []string) {
	for _, e := range step.Always {
		for _, read := range e.Check.Reads {
			if name := read.Ref.String(); step.Verb == lab.Hold && s.stage.Stale(name, begun) {
				names = append(names, name)
			}
		}
	}
	return names
}

// judge holds an expectation against values, and all else that it may read.
func (s *story) judge(e check.Expectation, values metric.Values) result.Check {
	return e.Judge(s.complete(values, e.Against))
}

func (s *story) complete(values metric.Values, against string) metric.Values {
	all := maps.Clone(s.known)
	maps.Copy(all, values)
	maps.Copy(all, s.bases[against])
	return all
}

// since returns the values after a step, with counters for the step alone. One
// that was not measured before a step in which its container ran is unmeasured.
func since(after, before metric.Values) metric.Values {
	view := maps.Clone(after)
	for name, v := range after {
		if o, _ := metric.Describe(name); o.Type != metric.Counter {
			continue
		}
		owner := strings.TrimSuffix(name, name[strings.LastIndex(name, ".")+1:])
		if before[name].IsZero() && before[owner+"running"].True() {
			delete(view, name)
		} else {
			view[name] = metric.Num(round(v.Float() - before[name].Float()))
		}
	}
	return view
}
