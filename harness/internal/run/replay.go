package run

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Journal is the file to which an agent writes its frames in a container whose
// output is someone else's.
const Journal = agent.Dir + "/journal"

// Unattended returns the words to put before the command of a container whose
// frames are read afterwards, on a host of either cgroup version.
func Unattended(asked *lab.Container, timeout time.Duration, flags ...string) []string {
	files := slices.Concat(FilesToRead(asked, "v1"), FilesToRead(asked, "v2"))
	slices.Sort(files)
	return agentCommand(slices.Compact(files), slowPace, timeout, godebug(asked, nil), flags...)
}

// A Replayed is what an agent's frames held.
type Replayed struct {
	Values   metric.Values
	Evidence result.Container
	Cgroup   string
	Readings int
	Status   Status
}

// Replay reads frames, with what the engine or the kubelet says of their container.
func Replay(asked *lab.Container, frames []byte, state engine.State) (r Replayed, err error) {
	w := newWatch(asked, NewClock())
	w.begin(nil, "")
	for line := range bytes.Lines(frames[:bytes.LastIndexByte(frames, '\n')+1]) {
		if w.line(line); agent.Kind(line[0]) == agent.Reading {
			r.Readings++
		}
	}
	if r.Readings > 0 && w.gauge.version == "" {
		return r, errors.New("the start of the agent's report is lost, as when a log is rotated; have the program print less")
	}
	if w.inspected(state); state.Ended {
		w.end(state, nil)
	}
	r.Values, r.Evidence, r.Cgroup = w.values(), w.evidence(), w.gauge.version
	r.Status = w.status()
	r.Evidence.Name, r.Evidence.Request = asked.Name(), requestOf(asked)
	delete(r.Values, "warnings")
	return r, w.failure()
}
