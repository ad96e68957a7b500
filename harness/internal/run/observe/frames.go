package observe

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"strconv"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A writerFunc is a function that implements io.Writer.
type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

// Writers returns the writers to copy the container's standard output and standard error to.
func (o *Observer) Writers() (stdout, stderr io.Writer) {
	if !o.config.HasAgent {
		return writerFunc(func(data []byte) { o.addOutput(metric.Stdout, data) }),
			writerFunc(func(data []byte) { o.addOutput(metric.Stderr, data) })
	}
	var partial []byte
	stdout = writerFunc(func(data []byte) {
		for piece := range bytes.Lines(data) {
			partial = append(partial, piece...)
			if piece[len(piece)-1] == '\n' || len(partial) >= maxLine {
				o.addFrameLine(partial)
				partial = partial[:0]
			}
		}
	})
	// The agent writes to standard error only if it crashes.
	stderr = writerFunc(func(data []byte) { o.update(func() { o.agentStderr.write(data) }) })
	return stdout, stderr
}

func (o *Observer) addOutput(stream string, data []byte) {
	o.eachLine(data, func(line []byte) { o.output.write(stream, line) })
}

// eachLine passes output to write a line at a time, so that a step's conditions see every value that is reported.
func (o *Observer) eachLine(data []byte, write func([]byte)) {
	for line := range bytes.Lines(data) {
		reported := false
		o.update(func() {
			before := o.output.reportCount
			write(line)
			reported = o.output.reportCount > before
		})
		if reported {
			o.timeline.NotifySample()
		}
	}
}

func (o *Observer) addFrameLine(line []byte) {
	frame, err := agent.Parse(line[:len(line)-1])
	switch {
	case err != nil:
		o.update(func() { o.err = cmp.Or(o.err, err) })
	case frame.Kind == agent.Output:
		o.addOutput(frame.Name, frame.Data)
	case frame.Kind == agent.ExecOutput:
		o.eachLine(frame.Data, func(line []byte) { o.exec.write(line) })
	default:
		o.update(func() { o.err = cmp.Or(o.err, o.addFrame(frame)) })
		if frame.Kind == agent.Sample {
			o.timeline.NotifySample()
		}
	}
}

func (o *Observer) addFrame(f agent.Frame) error {
	switch f.Kind {
	case agent.Info:
		o.addInfo(f)
	case agent.File:
		o.stats.incoming[f.Name] = string(f.Data)
	case agent.FileRemoved:
		delete(o.stats.incoming, f.Name)
	case agent.Sample:
		return o.addSample(f)
	case agent.Descriptors:
		return o.descriptors.add(f)
	case agent.Process:
		o.programs.Add(f)
	case agent.ExecExit:
		return o.exec.end(f.Data)
	case agent.Exit:
		o.output.close()
		waitStatus, err := agent.ParseStatus(f.Data)
		o.status.exit = &agentExit{status: waitStatus, cause: f.Name}
		o.status.endedAt = o.timeline.Now()
		return err
	case agent.Failure:
		return fmt.Errorf("in the container: %s", f.Data)
	}
	return nil
}

func (o *Observer) addInfo(f agent.Frame) {
	o.agentStart = o.timeline.Now() - f.At
	switch text := string(f.Data); f.Name {
	case agent.InfoVersion:
		o.stats.version = cgroup.Version(text)
	case agent.InfoOOMScoreAdj, agent.InfoShmSize, agent.InfoNofile, agent.InfoNofileHard:
		o.info[f.Name], _ = metric.ParseNumber(text)
	default:
		o.info[f.Name] = metric.Str(text)
	}
}

func (o *Observer) addSample(f agent.Frame) error {
	killsBefore := o.stats.last.oomKills()
	err := o.stats.addSample(f.Name, f.At)
	if o.stats.last.oomKills() > killsBefore {
		o.timeline.Event("the kernel killed a process in " + o.config.Name)
	}
	o.unreadable = false
	if o.sampled != nil && string(f.Data) == strconv.FormatInt(o.sampleToken, 10) {
		close(o.sampled)
		o.sampled = nil
	}
	if f.Name == agent.PhaseBefore || f.Name == agent.PhaseAlive {
		values := o.stats.values(false)
		maps.Copy(values, o.output.reported)
		o.history.add(o.agentStart+f.At, values)
	}
	return err
}

// SampleRequest returns a request for the agent to take a sample, and a channel that is closed when it has arrived.
func (o *Observer) SampleRequest() (request agent.Frame, sampled <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sampleToken++
	o.sampled = make(chan struct{})
	return agent.Frame{Kind: agent.Read, Data: strconv.AppendInt(nil, o.sampleToken, 10)}, o.sampled
}

// MarkStalled says that the agent did not answer a request. The cgroup is unmeasured until the next sample.
func (o *Observer) MarkStalled() { o.update(func() { o.unreadable = true }) }

// MarkLimitsUpdated says that a step is changing the limits. From then on, if samples stop early, the limits in the
// last one are treated as out of date, like its other metrics.
func (o *Observer) MarkLimitsUpdated() { o.update(func() { o.stats.limitsUpdated = true }) }
