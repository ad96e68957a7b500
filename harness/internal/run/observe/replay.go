package observe

import (
	"bytes"
	"errors"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// FrameLogPath is the file that an agent writes its frames to, when it cannot use the container's standard output.
const FrameLogPath = agent.Dir + "/journal"

// A ReplayResult is what an agent's frames held.
type ReplayResult struct {
	Values metric.Values
	Record result.Container
	Status Status
	Cgroup cgroup.Version
	// Samples is the number of samples in the frames.
	Samples int
}

// Replay reads frames that an agent wrote earlier, together with the engine's or the kubelet's state of the container.
func Replay(config Config, frames []byte, state EngineState) (ReplayResult, error) {
	var r ReplayResult
	o := New(config, NewTimeline())
	o.Started(nil, "")
	wholeLines := frames[:bytes.LastIndexByte(frames, '\n')+1]
	for line := range bytes.Lines(wholeLines) {
		o.addFrameLine(line)
		if agent.Kind(line[0]) == agent.Sample {
			r.Samples++
		}
	}
	if r.Samples > 0 && o.stats.version == "" {
		return r, errors.New(
			"the start of the agent's report is lost, as when a log is rotated; have the program print less")
	}
	o.Inspected(state)
	if state.Ended {
		o.Ended(state, nil)
	}
	r.Values, r.Record, r.Status, r.Cgroup = o.Values(), o.Record(), o.Status(), o.stats.version
	delete(r.Values, metric.Warnings) // only the creator of the container saw the engine's warnings
	return r, o.Err()
}
