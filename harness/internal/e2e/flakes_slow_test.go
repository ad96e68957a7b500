//go:build integration && slow

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// TestFiftyRuns runs the container labs under each engine by turns, every other
// time beside a busy core.
func TestFiftyRuns(t *testing.T) {
	tallies := map[bool]result.Tally{false: {}, true: {}}
	for i := range 50 {
		args, busy := []string{"run", "--host=local", "--engine", engine.Names[i/2%2]}, i%2 == 1
		t.Run(fmt.Sprintf("%02d %s busy=%t", i+1, args[3], busy), func(t *testing.T) {
			alone, fits := map[string]bool{}, map[string]bool{}
			for line := range strings.Lines(cgrouplab(t, append(args, "--dry-run", "--format=json")...).Want(t,
				0).Stdout) {
				var planned struct {
					Lab, Case, Skip string
					Alone           bool
				}
				testenv.Must(0, json.Unmarshal([]byte(line), &planned))(t)
				alone[planned.Lab+planned.Case], fits[planned.Lab+planned.Case] = planned.Alone, planned.Skip == ""
			}
			go func() {
				for busy && t.Context().Err() == nil {
					continue
				}
			}()
			run, tally := cgrouplab(t, args...), result.Tally{}
			for _, r := range run.Records {
				tally.Add(r)
				tallies[busy].Add(r)
				switch name := r.Lab + r.Case; {
				case r.Verdict == result.Pass || r.Verdict == result.KnownBug:
				case r.Verdict == result.Skip && !fits[name]:
				case r.Verdict == result.Error && busy && alone[name]:
				default:
					t.Errorf("%s/%s ended in %s: %s", r.Lab, r.Case, r.Verdict, r.Reason)
				}
			}
			t.Log(tally)
			if tally.Ran() < 40 || !busy && run.Code != 0 {
				t.Errorf("exit code %d", run.Code)
			}
		})
	}
	t.Logf("idle: %v; beside a busy core: %v", tallies[false], tallies[true])
}

func TestAThousandExitsOf137(t *testing.T) {
	cgrouplab(t, "run", both, "--format=junit", testenv.Lab(t, `defaults:
  workload: memhog
  limits: {memory: 32m, memory-swap: 32m, stop-timeout: 50ms}
  repeat: 100
  expect: [exit_code == 137]
cases:
  - {name: killed at once, args: [-step=64MiB], expect: &oom [outcome == "oom-killed"]}
  - {name: killed in the end, args: [-step=2MiB, -every=5ms], expect: *oom}
  - {name: exits at once, args: [-max=1MiB, -every=0s, -exit=137], expect: &own [outcome == "failed"]}
  - {name: exits near its limit, args: [-max=20MiB, -every=20ms, -exit=137], expect: *own}
  - name: stopped by force
    args: [-max=20MiB, -every=0s, -hold=1m, -ignore-term]
    steps: [{wait: allocated > 0}, {stop: app}]
    expect: [outcome == "killed"]
`)).Want(t, 0, "1000 pass in")
}
