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

// BenchmarkSizeRuns counts the runs that size makes before its proof, over all the programs in the manual.
func BenchmarkSizeRuns(b *testing.B) {
	source := b.TempDir()
	build := exec.Command("sh", "-ec", `git -C "$0" archive "$1" | tar -x; go build ./cmd/cgrouplab`,
		testenv.Root, sizeBaseline)
	build.Dir = source
	testenv.Must(build.Output())(b)
	var ours, theirs int
	for _, program := range testenv.SizedPrograms {
		b.Run(program.Name, func(b *testing.B) {
			theirs += runsBeforeProof(b, filepath.Join(source, "cgrouplab"), program)
			ours += runsBeforeProof(b, testenv.Binary, program)
		})
	}
	if b.Failed() { // the two sums would be of different programs
		return
	}
	b.Run("all", func(b *testing.B) { atMost(b, "x-"+sizeBaseline, float64(ours)/float64(theirs), 0.6) })
}

func runsBeforeProof(b *testing.B, binary string, program testenv.Program) int {
	cmd := testenv.Command(b, append([]string{"size", "--format=json", "--prove=1"}, program.Args(b)...)...)
	cmd.Path, cmd.Dir = binary, testenv.ServersDir(b)
	start := time.Now()
	var found struct{ Curve []result.Point }
	testenv.Must(0, json.Unmarshal([]byte(testenv.Finish(b, cmd).Want(b, 0).Stdout), &found))(b)
	runs := slices.IndexFunc(found.Curve, func(p result.Point) bool { return p.Phase == result.ProofPhase })
	if runs < 0 {
		b.Fatalf("%s made no proof", binary)
	}
	b.Logf("%s: %d runs before the proof, %v in all", binary, runs, time.Since(start).Round(time.Second))
	return runs
}
