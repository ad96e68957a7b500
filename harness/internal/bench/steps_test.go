//go:build integration

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// BenchmarkWait times how long after a change in the cgroup a wait ends. The
// program grows by a process, and only later says when that was.
func BenchmarkWait(b *testing.B) {
	image := testenv.ImageOf(b, "example/wait:1", nil, testenv.Programs(b, "sh", "sleep", "date")...)
	file := testenv.Lab(b, `cases:
  - name: a
    image: `+image+`
    args: [sh, -c, 'sleep 0.$((1$(date +%N) % 300 + 300)); t=$(date +%s%3N); for i in 1 2 3 4 5 6 7 8; do sleep 9 & done; sleep 0.5; echo at $t; wait']
    capture: {at: 'at (\d+)'}
    timeout: 10s
    repeat: 15
    steps: [{wait: pids >= 13, name: seen}, {wait: reported.at > 0}]
`)
	var delays []float64
	for _, r := range testenv.Finish(b, testenv.Command(b, "run", "--jobs=1", file)).Want(b, 0).Records {
		delays = append(delays,
			float64(r.StartedAt.UnixMilli())+r.Observed["seen.at_ms"].Float()-r.Observed["reported.at"].Float())
	}
	if slices.Min(delays) < -2 {
		b.Fatalf("a wait ended before its change: %v", delays)
	}
	atMost(b, "ms", median(delays), 100)
}

func BenchmarkEightContainers(b *testing.B) {
	const count, rounds = 8, 5
	testenv.Finish(b, testenv.Command(b, "images", "load", "memhog", "--engine=docker")).Want(b, 0)
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("c%d: {}", i))
	}
	file := testenv.Lab(b, "cases:\n  - {name: a, workload: memhog, args: [-max=1m, -hold=1m], containers: {"+
		strings.Join(names, ", ")+"}, steps: [{wait: c7.running}]}\n")
	api := testenv.Must(client.New(client.WithHost(testenv.Engine(b, "docker").Address)))(b)

	var ours, bare []time.Duration
	for range rounds {
		// The first step begins when all have started.
		timeline := testenv.Finish(b, testenv.Command(b, "run", "--engine=docker", file)).Want(b, 0).Records[0].Timeline
		ours = append(ours, time.Duration(timeline[len(timeline)-1].AtMS*float64(time.Millisecond)))

		var ids []string
		start := time.Now()
		for range count {
			created := testenv.Must(api.ContainerCreate(b.Context(), client.ContainerCreateOptions{
				Config: &container.Config{
					Image: "cgrouplab/memhog", Cmd: []string{"-max=1m", "-hold=1m"}, NetworkDisabled: true,
				},
				HostConfig: &container.HostConfig{NetworkMode: "none", LogConfig: container.LogConfig{Type: "none"}},
			}))(b)
			testenv.Must(api.ContainerStart(b.Context(), created.ID, client.ContainerStartOptions{}))(b)
			ids = append(ids, created.ID)
		}
		bare = append(bare, time.Since(start))
		for _, id := range ids {
			testenv.Must(api.ContainerRemove(b.Context(), id, client.ContainerRemoveOptions{Force: true}))(b)
		}
	}
	ratio(b, "bare", ours, bare, 1.3)
}
