//go:build integration

package bench

import (
	"math"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// watchedAndNot runs a case with and without the agent by turns, and returns the
// median of an observation for each.
func watchedAndNot(b *testing.B, name, keys string) (watched, unwatched float64) {
	file := testenv.Lab(b, "matrix: {init: [true, false]}\ncases: [{name: a, repeat: 15, needs: {alone: true}, "+
		"expect: none, "+keys+"}]\n")
	values := map[string][]float64{}
	for _, r := range testenv.Finish(b, testenv.Command(b, "run", "--engine=docker", file)).Want(b, 0,
		"30 observed").Records {
		if r.Observed[name].IsZero() {
			b.Fatalf("%s was not measured", name)
		}
		values[r.Params["init"]] = append(values[r.Params["init"]], r.Observed[name].Float())
	}
	watched, unwatched = median(values["true"]), median(values["false"])
	b.Logf("%s is %.0f watched, and %.0f unwatched", name, watched, unwatched)
	return watched, unwatched
}

func BenchmarkWatching(b *testing.B) {
	// Under a quota, all that the agent takes is taken from the workload.
	watched, unwatched := watchedAndNot(b, "iterations", "workload: cpuspin, args: [-threads=2], limits: {cpus: 1}")
	atMost(b, "%-iterations", 100*math.Abs(1-watched/unwatched), 2)

	// A parent has the peak of a container that nobody watches.
	watched, unwatched = watchedAndNot(b, "outside.memory_peak",
		"workload: memhog, args: [-max=50MiB], parents: {outside: {}}, limits: {cgroup-parent: outside}")
	atMost(b, "MiB-more", (watched-unwatched)/(1<<20), 1.5)
}
