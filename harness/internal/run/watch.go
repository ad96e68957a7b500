package run

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A watch gathers what the agent, the workload and the engine say of one
// container, and turns it into observations.
type watch struct {
	asked *lab.Container
	clock *Clock

	mu      sync.Mutex
	facts   metric.Values
	gauge   gauge
	output  *output
	life    life
	samples samples
	// carried holds the values as the container's previous start left them, and endings how each start ended.
	carried metric.Values
	endings []result.Ending
	// offset is when the agent's clock started, on the case's.
	offset   time.Duration
	warnings []string
	// complaints is what the agent wrote to standard error: its own crash.
	complaints excerpt
	err        error

	// These are for the requests of steps.
	token    int64
	answered chan struct{}
	stalled  bool // the agent did not answer the latest
	second   *process
}

func newWatch(asked *lab.Container, clock *Clock) *watch {
	return &watch{asked: asked, clock: clock, facts: metric.Values{}, gauge: newGauge(asked.FileReads()), output: newOutput(asked, clock.Now)}
}

// next returns a watch for the container's next start, in which its counters,
// samples and transcript go on.
func (w *watch) next() *watch {
	n := newWatch(w.asked, w.clock)
	n.carried, n.endings = w.values(), w.status().Endings
	w.locked(func() { n.samples, n.output.transcript = w.samples, w.output.transcript })
	return n
}

// locked runs a change to the watch's state.
func (w *watch) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// observed is locked, for a change that a step may be waiting for.
func (w *watch) observed(change func()) {
	w.locked(change)
	w.clock.Changed()
}

func (w *watch) begin(warnings []string, goVersion string) {
	w.clock.Note(w.asked.Name() + " started")
	w.observed(func() {
		if w.warnings, w.life.started = warnings, true; goVersion != "" {
			w.facts["go_version"] = metric.Str(goVersion)
		}
	})
}

func (w *watch) refuse(message string) {
	w.clock.Note(w.asked.Name() + " was refused")
	w.observed(func() { w.life.refusal, w.life.endedAt = message, w.clock.Now() })
}

func (w *watch) refusal() (message string) {
	w.locked(func() { message = w.life.refusal })
	return message
}

// inspected takes in what the engine says of a container that is running.
func (w *watch) inspected(state engine.State) {
	w.locked(func() {
		if !w.life.state.Ended {
			w.life.state, w.life.inspected = state, true
		}
	})
}

// A sink is a function as an io.Writer.
type sink func([]byte)

func (s sink) Write(data []byte) (int, error) {
	s(data)
	return len(data), nil
}

// sinks returns the writers for the container's standard output and error.
func (w *watch) sinks() (stdout, stderr io.Writer) {
	if !w.asked.Watched() {
		return sink(func(data []byte) { w.print("stdout", data) }), sink(func(data []byte) { w.print("stderr", data) })
	}
	var frames lineBuffer
	return sink(func(data []byte) { frames.write(data, w.line) }),
		sink(func(data []byte) { w.locked(func() { w.complaints.write(data) }) })
}

// print takes in output a line at a time, so that each report is seen.
func (w *watch) print(stream string, data []byte) {
	w.take(data, func(piece []byte) { w.output.write(stream, piece) })
}

func (w *watch) line(line []byte) {
	frame, err := agent.Parse(line[:len(line)-1])
	if frame.Kind == agent.Output {
		w.print(frame.Name, frame.Data)
		return
	}
	if frame.Kind == agent.Printed {
		w.take(frame.Data, func(piece []byte) { w.second.write(piece) })
		return
	}
	w.observed(func() {
		if err == nil {
			err = w.frame(frame)
		}
		w.err = cmp.Or(w.err, err)
	})
	if frame.Kind == agent.Reading {
		w.clock.Measured()
	}
}

func (w *watch) frame(f agent.Frame) (err error) {
	switch f.Kind {
	case agent.Fact:
		w.offset = w.clock.Now() - f.At
		switch text := string(f.Data); f.Name {
		case agent.FactVersion:
			w.gauge.version = text
		case agent.FactScore:
			w.facts[f.Name], _ = metric.ParseNumber(text)
		default:
			w.facts[f.Name] = metric.Str(text)
		}
	case agent.File:
		w.gauge.incoming[f.Name] = string(f.Data)
	case agent.Gone:
		delete(w.gauge.incoming, f.Name)
	case agent.Reading:
		kills := w.gauge.last.numbers["oom_kills"].Float()
		if err = w.gauge.read(f.Name, f.At); w.gauge.last.numbers["oom_kills"].Float() > kills {
			w.clock.Note("the kernel killed a process in " + w.asked.Name())
		}
		w.answer(string(f.Data))
		if f.Name == agent.PhaseBefore || f.Name == agent.PhaseAlive {
			values := w.gauge.values(false)
			maps.Copy(values, w.output.reported)
			w.samples.add(w.offset+f.At, values)
		}
	case agent.Ended:
		err = w.second.end(f.Data)
	case agent.Exit:
		w.output.close()
		w.life.exit, w.life.endedAt = &exit{cause: f.Name}, w.clock.Now()
		w.life.exit.status, err = agent.ParseStatus(f.Data)
	case agent.Failure:
		err = fmt.Errorf("in the container: %s", f.Data)
	}
	return err
}

// end takes in what the engine says of a container whose output has ended.
func (w *watch) end(state engine.State, err error) {
	defer func() { w.clock.Note(w.asked.Name() + " ended: " + w.fate()) }()
	w.observed(func() {
		w.output.close()
		w.life.state, w.life.inspected = state, err == nil
		w.life.endedAt = cmp.Or(w.life.endedAt, w.clock.Now())
		switch {
		case w.err != nil:
		case err != nil:
			w.err = err
		case w.life.exit != nil && w.life.exit.status.ExitCode() != state.ExitCode && state.ExitCode != result.ExitKilled:
			w.err = fmt.Errorf("the agent saw exit code %d, and the engine %d", w.life.exit.status.ExitCode(), state.ExitCode)
		case w.asked.Watched() && w.life.exit == nil && state.ExitCode != result.ExitKilled:
			w.err = fmt.Errorf("the agent ended early, with code %d:\n%s", state.ExitCode, proc.Tail(w.complaints.String()))
		}
	})
}

func (w *watch) fate() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.life.ending(&w.gauge, w.asked.Watched()).String()
}

// failure returns the reason why the watch cannot be trusted, if there is one.
func (w *watch) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.err, w.output.err)
}

// values returns the observations as they stand.
func (w *watch) values() metric.Values {
	w.mu.Lock()
	defer w.mu.Unlock()
	values := w.gauge.values(w.life.state.Ended || w.stalled)
	maps.Copy(values, w.facts)
	w.output.fill(values)
	w.life.fill(values, w.life.ending(&w.gauge, w.asked.Watched()))
	carryOver(values, w.carried)
	if w.life.started {
		values["warnings"] = metric.Str(strings.Join(w.warnings, "\n"))
	}
	return values
}

func (w *watch) evidence() result.Container {
	w.mu.Lock()
	defer w.mu.Unlock()
	return result.Container{
		Warnings: w.warnings, Output: w.output.transcript.String(), Samples: w.samples.series(),
		Files: w.gauge.evidence(w.life.state.Ended),
	}
}

// take passes output to write a line at a time, so that a step's conditions see each reported value.
func (w *watch) take(data []byte, write func([]byte)) {
	for piece := range bytes.Lines(data) {
		reported := false
		w.observed(func() {
			before := w.output.reports
			write(piece)
			reported = w.output.reports > before
		})
		if reported {
			w.clock.Measured()
		}
	}
}

func (w *watch) status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := Status{
		Names: []string{w.asked.Name()}, Running: w.life.started && !w.life.ended(),
		Final: !w.life.started || w.life.state.Ended, Endings: slices.Clone(w.endings),
	}
	if w.life.ended() {
		s.Endings = append(s.Endings, w.life.ending(&w.gauge, w.asked.Watched()))
	}
	return s
}

// carryOver makes the counters and peaks in values cover the container's earlier starts, whose last values are in
// previous. One that was not measured then is unknown from then on.
func carryOver(values, previous metric.Values) {
	if previous == nil {
		return
	}
	for name, v := range values {
		o, _ := metric.Describe(name)
		switch {
		case o.Type != metric.Counter && o.Type != metric.Peak:
		case previous[name].IsZero():
			delete(values, name)
		case o.Type == metric.Counter:
			values[name] = metric.Num(round(v.Float() + previous[name].Float()))
		default:
			values[name] = metric.Num(max(v.Float(), previous[name].Float()))
		}
	}
}

// markIntended says that a step accounts for the container's end: it is a stop, or a start whose ok is checked.
func (w *watch) markIntended() { w.locked(func() { w.life.stopped = true }) }
