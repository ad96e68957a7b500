//go:build integration

package bench

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
)

// BenchmarkVMReady times a VM up to the answer of its engines: booted from
// its disk, as in a preparation, and restored.
func BenchmarkVMReady(b *testing.B) {
	spec := testenv.Must(vm.ParseSpec("vm:v2"))(b).WithDefaults()
	maker := &vm.Manager{Builder: testenv.Pool.Builder, Session: testenv.Pool.Session}
	warm := race(3, func() {
		guest := testenv.Must(maker.Start(b.Context(), spec))(b)
		defer guest.Close()
		for _, name := range spec.Engines() {
			testenv.Must(guest.Engine(b.Context(), name))(b)
		}
	})[0]
	ratio(b, "cold-boot", warm, []time.Duration{testenv.Must(maker.TimeBoot(b.Context(), spec))(b)}, 0.15)
}

func BenchmarkVMCase(b *testing.B) {
	const runs = 6 // of which the first warms QEMU up
	var ours []time.Duration
	records := testenv.Finish(b, testenv.Command(b, "try", "catcg", "--memory=64m", "--host=vm:v2", "--engine=docker",
		"--jobs=1", "--repeat", strconv.Itoa(runs+1))).Want(b, 0).Records
	for i := 2; i <= runs; i++ {
		ours = append(ours, records[i].StartedAt.Sub(records[i-1].StartedAt))
	}

	script := "for i in $(seq " + strconv.Itoa(runs) + "); do t=$(date +%s%N); docker run --rm --network none " +
		"--memory 64m " + catcg + "; echo took $(($(date +%s%N) - t)); done"
	out := testenv.Finish(b, testenv.Command(b, "vm", "shell", "--load=catcg", "--", "sh", "-ec", script)).Want(b, 0,
		"67108864").Stdout
	var typed []time.Duration
	for _, m := range regexp.MustCompile(`took (\d+)`).FindAllStringSubmatch(out, -1)[1:] {
		typed = append(typed, testenv.Must(time.ParseDuration(m[1]+"ns"))(b))
	}
	ratio(b, "docker-run", ours, typed, 1)
}
