package run

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Journal is the file to which an agent writes its frames in a container that
// someone else runs, and whose output is theirs.
const Journal = agent.Dir + "/journal"

// JournalCommand returns the words to put before such a container's command.
func JournalCommand() []string {
	files := slices.Concat(cgroup.FileNames("v1"), cgroup.FileNames("v2"))
	slices.Sort(files)
	return []string{agent.Path, "-journal=" + Journal, "-files=" + strings.Join(slices.Compact(files), ","), "-every=233ms", "-timeout=" + (24 * time.Hour).String(), "--"}
}

// Replay returns the observations in a journal, and how many readings it holds.
func Replay(asked *lab.Container, journal []byte, state engine.State) (values result.Values, readings int, err error) {
	w := newWatch(asked, newClock())
	w.begin(nil, "")
	for line := range bytes.Lines(journal[:bytes.LastIndexByte(journal, '\n')+1]) {
		if w.line(line); agent.Kind(line[0]) == agent.Reading {
			readings++
		}
	}
	if w.inspected(state); state.Ended {
		w.end(state, nil)
	}
	values = w.values()
	// The journal holds neither, and an empty text would be taken for one.
	for _, name := range []string{"stdout", "stderr", "warnings"} {
		delete(values, name)
	}
	return values, readings, w.failure()
}
