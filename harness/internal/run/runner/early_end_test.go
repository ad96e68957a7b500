package runner

import (
	"fmt"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

func (s *fakeSandbox) CutLoad(*lab.Step, time.Duration) { close(s.cut) }

func TestALongLoadEndsOnceItHasShownEnough(t *testing.T) {
	const requests, command = "{load: {url: 'http://app/', rate: 1, duration: 9s}}, ", "{exec: {app: [a]}}, "
	for _, test := range []struct {
		load          string
		repeats       int
		enough, takes time.Duration
		asked         string
	}{
		{requests, 0, time.Second, time.Second, "[1s]"},
		{requests, 0, 3 * time.Second, 3 * time.Second, "[1s 3s]"},
		{requests, 0, time.Hour, 9 * time.Second, "[1s 3s]"},
		{command + command + command + command, 3, time.Second, 2 * time.Second, "[1s]"},
		{command + command + command + command, 3, 3 * time.Second, 4 * time.Second, "[1s 3s]"},
		{command + command + command + command, 3, time.Hour, 8 * time.Second, "[1s 3s]"},
	} {
		var asked []time.Duration
		h := &fakeHost{script: func(*fakeSandbox) {}}
		h.action = func(s *fakeSandbox, step *lab.Step) (observe.StepResult, error) {
			await.Closed(s.cut, max(step.Request.Duration, 2*time.Second))
			return observe.NewStepResult(true, ""), nil
		}
		h.earlyEnd = backend.EarlyEnd{
			Step: 1, Repeats: test.repeats, Lengths: []time.Duration{time.Second, 3 * time.Second},
			MayEnd: func(_ metric.Values, length time.Duration) bool {
				asked = append(asked, length)
				return length >= test.enough
			},
		}
		r := h.runCases(t, "name: a, steps: [{hold: running, for: 5s}, "+test.load+"{wait: running, name: last}]")[0]
		took := time.Duration(r.Observed["last.at_ms"].Float()/1000)*time.Second - 5*time.Second
		if describe(r) != "pass: []" || took != test.takes || fmt.Sprint(asked) != test.asked {
			t.Errorf("%+v: got %s after %v, and it asked at %v", test, describe(r), took, asked)
		}
	}
}
