//go:build integration

package bench

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"
	"github.com/testcontainers/testcontainers-go/wait"
	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

const (
	cases    = 20
	catcg    = "cgrouplab/catcg"
	firstMiB = 32 // each case has a limit of one MiB more than the last
)

// catcgLab returns a lab of n cases.
func catcgLab(b *testing.B, n int) string {
	text := "cases:\n"
	for i := range n {
		text += fmt.Sprintf("  - {name: c%d, workload: catcg, limits: {memory: %[1]dm}, expect: [memory_max == "+
			"%[1]d*MiB]}\n", firstMiB+i)
	}
	return testenv.Lab(b, text)
}

func shellLoop(b *testing.B, name string) func() {
	script := fmt.Sprintf(`set -e; for m in $(seq %d %d); do
		%[3]s run --name bench-$$ --network none --memory ${m}m %[4]s; %[3]s inspect bench-$$; %[3]s rm bench-$$
	done`, firstMiB, firstMiB+cases-1, name, catcg)
	return func() {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = testenv.Command(b).Env
		testenv.Must(cmd.Output())(b)
	}
}

// floor only runs each container and reads its output, four at a time.
func floor(b *testing.B, name string) func() {
	api := testenv.Must(client.New(client.WithHost(testenv.Engine(b, name).Address)))(b)
	return func() {
		var group errgroup.Group
		group.SetLimit(4)
		for i := range cases {
			group.Go(func() error { return runBare(b, api, int64(firstMiB+i)<<20) })
		}
		if err := group.Wait(); err != nil {
			b.Fatal(err)
		}
	}
}

func runBare(b *testing.B, api *client.Client, memory int64) error {
	ctx := b.Context()
	created, err := api.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config: &container.Config{Image: catcg, NetworkDisabled: true},
		HostConfig: &container.HostConfig{
			NetworkMode: "none",
			LogConfig:   container.LogConfig{Type: "none"},
			Resources:   container.Resources{Memory: memory},
		},
	})
	if err != nil {
		return err
	}
	defer api.ContainerRemove(ctx, created.ID, client.ContainerRemoveOptions{Force: true})
	attached, err := api.ContainerAttach(ctx, created.ID,
		client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	defer attached.Close()
	if _, err := api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return err
	}
	var out bytes.Buffer
	if _, err := stdcopy.StdCopy(&out, io.Discard, attached.Reader); err != nil ||
		!strings.Contains(out.String(), fmt.Sprint(memory)) {
		return fmt.Errorf("catcg printed %q (%w)", &out, err)
	}
	return nil
}

// inTurn has testcontainers-go run each container and read its output, as a test would.
func inTurn(b *testing.B, name string) func() {
	log.SetDefault(log.NewNoopLogger()) // it would print nine lines for each container
	api := testenv.Must(testcontainers.NewDockerProvider())(b)
	api.SetClient(testenv.Must(client.New(client.WithHost(testenv.Engine(b, name).Address)))(b))
	return func() {
		for i := range cases {
			memory := int64(firstMiB+i) << 20
			ctr := testenv.Must(api.RunContainer(b.Context(), testcontainers.ContainerRequest{
				Image: catcg, WaitingFor: wait.ForExit().WithPollInterval(10 * time.Millisecond),
				ConfigModifier:     func(c *container.Config) { c.NetworkDisabled = true },
				HostConfigModifier: func(h *container.HostConfig) { h.NetworkMode, h.Memory = "none", memory },
			}))(b)
			out := testenv.Must(io.ReadAll(testenv.Must(ctr.Logs(b.Context()))(b)))(b)
			if err := ctr.Terminate(b.Context()); err != nil || !bytes.Contains(out, fmt.Append(nil, memory)) {
				b.Fatalf("catcg printed %q (%v)", out, err)
			}
		}
	}
}

func BenchmarkTwentyCases(b *testing.B) {
	for _, name := range engine.Names {
		b.Run(name, func(b *testing.B) {
			testenv.Finish(b, testenv.Command(b, "images", "load", "catcg", "--engine", name)).Want(b, 0)
			args := []string{"run", "--engine", name, catcgLab(b, cases)}
			ours := func() { testenv.Finish(b, testenv.Command(b, args...)).Want(b, 0) }
			times := race(7, ours, floor(b, name), shellLoop(b, name), inTurn(b, name))
			ratio(b, "floor", times[0], times[1], 1.1)
			ratio(b, "shell", times[0], times[2], 0.5)
			ratio(b, "testcontainers", times[0], times[3], 0.6)
			var peak float64
			harness(b, &peak, args...)() // apart, since watching it takes CPU time that the baselines keep
			atMost(b, "MiB", peak, 60)
		})
	}
}

func BenchmarkTwoHundredCases(b *testing.B) {
	var peaks [2]float64
	times := race(3, harness(b, &peaks[0], "run", catcgLab(b, 10*cases)),
		harness(b, &peaks[1], "run", catcgLab(b, cases)))
	ratio(b, "20-cases", times[0], times[1], 10.5)
	b.Logf("%.1f MiB against %.1f", peaks[0], peaks[1])
	atMost(b, "x-memory", peaks[0]/peaks[1], 1.5)
}

// BenchmarkSecondRun holds a whole run of the oom lab against its longest workload.
// Its four cases run at once, so that is the longest path.
func BenchmarkSecondRun(b *testing.B) {
	for _, name := range engine.Names {
		b.Run(name, func(b *testing.B) {
			var longest []time.Duration
			whole := race(7, func() {
				var most float64
				for _, r := range testenv.Finish(b, testenv.Command(b, "run", "oom", "--engine", name)).Want(b,
					0).Records {
					most = max(most, r.Observed["duration_ms"].Float())
				}
				longest = append(longest, time.Duration(most)*time.Millisecond)
			})[0]
			b.Logf("%v against %v", median(whole).Round(time.Millisecond), median(longest))
			atMost(b, "s-more", (median(whole) - median(longest)).Seconds(), 1)
		})
	}
}
