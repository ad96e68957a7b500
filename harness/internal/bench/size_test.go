//go:build integration

package bench

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// sizeBaseline is the last release whose search did not start from what the program used.
const sizeBaseline = "f872902"

// A sizing is what size prints as JSON.
type sizing struct {
	Lab            string  `json:"lab_yaml"`
	AddedForGrowth float64 `json:"added_for_growth"`
	Proposal       struct {
		Limit float64 `json:"memory_limit"`
		Heap  float64
	}
	Margin struct {
		Failed float64 `json:"failed_limit"`
	}
	Curve []result.Point
}

func (s sizing) runsBeforeProof() int {
	return slices.IndexFunc(s.Curve, func(p result.Point) bool { return p.Phase == result.ProofPhase })
}

// BenchmarkSize counts the runs that size makes before its proof, over all the programs in the manual, and compares
// each proposal with a sweep.
func BenchmarkSize(b *testing.B) {
	source := b.TempDir()
	build := exec.Command("sh", "-ec", `git -C "$0" archive "$1" | tar -x; go build ./cmd/cgrouplab`,
		testenv.Root, sizeBaseline)
	build.Dir = source
	testenv.Must(build.Output())(b)
	var ours, theirs, counted int
	for _, program := range testenv.SizedPrograms {
		b.Run(program.Name, func(b *testing.B) {
			dir := testenv.ServersDir(b)
			old := size(b, filepath.Join(source, "cgrouplab"), dir, program)
			found := size(b, testenv.Binary, dir, program)
			theirs, ours = theirs+old.runsBeforeProof(), ours+found.runsBeforeProof()
			counted++
			compareWithSweep(b, dir, found)
		})
	}
	if counted < len(testenv.SizedPrograms) { // the target is for all of them
		return
	}
	b.Run("runs", func(b *testing.B) { atMost(b, "x-"+sizeBaseline, float64(ours)/float64(theirs), 0.6) })
}

func size(b *testing.B, binary, dir string, program testenv.Program) (found sizing) {
	cmd := testenv.Command(b, append([]string{"size", "--format=json"}, program.Args(b)...)...)
	cmd.Path, cmd.Dir = binary, dir
	start := time.Now()
	testenv.Must(0, json.Unmarshal([]byte(testenv.Finish(b, cmd).Want(b, 0).Stdout), &found))(b)
	b.Logf("%s: %d runs before the proof, %v in all", binary, found.runsBeforeProof(),
		time.Since(start).Round(time.Second))
	return found
}
