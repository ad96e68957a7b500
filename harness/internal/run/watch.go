package run

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A watch gathers what the agent, the workload and the engine say of one
// container, and turns it into observations.
type watch struct {
	watched bool      // whether there is an agent
	epoch   time.Time // when the case's clock started

	mu      sync.Mutex
	facts   result.Values
	gauge   gauge
	output  *output
	life    life
	samples samples
	// offset is when the agent's clock started, on the case's.
	offset   time.Duration
	warnings []string
	// complaints is what the agent wrote to standard error: its own crash.
	complaints strings.Builder
	err        error
}

func newWatch(watched bool, epoch time.Time, fileReads [][]string) *watch {
	return &watch{watched: watched, epoch: epoch, facts: result.Values{}, gauge: newGauge(fileReads), output: newOutput()}
}

// locked runs a change to the watch's state.
func (w *watch) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *watch) warn(warnings []string) {
	w.locked(func() { w.warnings, w.life.started = append(w.warnings, warnings...), true })
}
func (w *watch) refuse(message string) { w.locked(func() { w.life.refusal = message }) }
func (w *watch) expire()               { w.locked(func() { w.life.overdue = true }) }

// A sink is a function as an io.Writer.
type sink func([]byte)

func (s sink) Write(data []byte) (int, error) {
	s(data)
	return len(data), nil
}

// sinks returns the writers for the container's standard output and error.
func (w *watch) sinks() (stdout, stderr io.Writer) {
	if !w.watched {
		return sink(func(data []byte) { w.locked(func() { w.output.write("stdout", data) }) }),
			sink(func(data []byte) { w.locked(func() { w.output.write("stderr", data) }) })
	}
	var frames lineBuffer
	return sink(func(data []byte) { w.locked(func() { frames.write(data, w.line) }) }),
		sink(func(data []byte) {
			w.locked(func() { w.complaints.Write(data[:min(len(data), max(0, maxLine-w.complaints.Len()))]) })
		})
}

func (w *watch) line(line []byte) {
	frame, err := agent.Parse(line[:len(line)-1])
	if err == nil {
		err = w.frame(frame)
	}
	if w.err == nil {
		w.err = err
	}
}

func (w *watch) frame(f agent.Frame) (err error) {
	switch f.Kind {
	case agent.Fact:
		w.offset = time.Since(w.epoch) - f.At
		switch text := string(f.Data); f.Name {
		case agent.FactVersion:
			w.gauge.version = text
		case agent.FactScore:
			w.facts[f.Name], _ = result.ParseNumber(text)
		default:
			w.facts[f.Name] = result.Str(text)
		}
	case agent.File:
		w.gauge.incoming[f.Name] = string(f.Data)
	case agent.Gone:
		delete(w.gauge.incoming, f.Name)
	case agent.Reading:
		err = w.gauge.read(f.Name, f.At)
		if f.Name == agent.PhaseBefore || f.Name == agent.PhaseAlive {
			values := w.gauge.values(false)
			maps.Copy(values, w.output.reported)
			w.samples.add(w.offset+f.At, values)
		}
	case agent.Output:
		w.output.write(f.Name, f.Data)
	case agent.Exit:
		w.life.exit = &exit{cause: f.Name}
		w.life.exit.status, err = agent.ParseStatus(f.Data)
	case agent.Failure:
		err = fmt.Errorf("in the container: %s", f.Data)
	}
	return err
}

// end takes in what the engine says of a container whose output has ended.
func (w *watch) end(state engine.State, err error) {
	w.locked(func() {
		w.output.close()
		w.life.state = state
		switch {
		case w.err != nil:
		case err != nil:
			w.err = err
		case w.life.exit != nil && w.life.exit.status.ExitCode() != state.ExitCode && state.ExitCode != exitKilled:
			w.err = fmt.Errorf("the agent saw exit code %d, and the engine %d", w.life.exit.status.ExitCode(), state.ExitCode)
		case w.watched && w.life.exit == nil && state.ExitCode != exitKilled:
			w.err = fmt.Errorf("the agent ended early, with code %d:\n%s", state.ExitCode, proc.Tail(w.complaints.String()))
		}
	})
}

// failure returns the reason why the watch cannot be trusted, if there is one.
func (w *watch) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.err, w.output.err)
}

// values returns the observations as they stand.
func (w *watch) values() result.Values {
	w.mu.Lock()
	defer w.mu.Unlock()
	values := w.gauge.values(w.life.state.Ended)
	maps.Copy(values, w.facts)
	w.output.fill(values)
	w.life.fill(values, w.watched, w.gauge.fatalKill())
	if w.life.started {
		values["warnings"] = result.Str(strings.Join(w.warnings, "\n"))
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
