package bench

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/rig"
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
		text += fmt.Sprintf("  - {name: c%d, workload: catcg, limits: {memory: %[1]dm}, expect: [memory_max == %[1]d*MiB]}\n", firstMiB+i)
	}
	return rig.Lab(b, text)
}

// harness returns a contender that runs cgrouplab, and raises peak to the most
// MiB that it had resident.
func harness(b *testing.B, peak *float64, args ...string) func() {
	return func() {
		cmd := rig.Command(b, args...)
		rig.Finish(b, cmd).Want(b, 0)
		if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
			*peak = max(*peak, float64(usage.Maxrss)/1024)
		}
	}
}

func shellLoop(b *testing.B, name string) func() {
	script := fmt.Sprintf(`set -e; for m in $(seq %d %d); do
		%[3]s run --name bench-$$ --network none --memory ${m}m %[4]s; %[3]s inspect bench-$$; %[3]s rm bench-$$
	done`, firstMiB, firstMiB+cases-1, name, catcg)
	return func() {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = rig.Command(b).Env
		rig.Must(cmd.Output())(b)
	}
}

// floor only runs each container and reads its output, four at a time.
func floor(b *testing.B, name string) func() {
	api := rig.Must(client.New(client.WithHost(rig.Engine(b, name).Address)))(b)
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
		Config:     &container.Config{Image: catcg, NetworkDisabled: true},
		HostConfig: &container.HostConfig{NetworkMode: "none", LogConfig: container.LogConfig{Type: "none"}, Resources: container.Resources{Memory: memory}},
	})
	if err != nil {
		return err
	}
	defer api.ContainerRemove(ctx, created.ID, client.ContainerRemoveOptions{Force: true})
	attached, err := api.ContainerAttach(ctx, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	defer attached.Close()
	if _, err := api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return err
	}
	var out bytes.Buffer
	if _, err := stdcopy.StdCopy(&out, io.Discard, attached.Reader); err != nil || !strings.Contains(out.String(), fmt.Sprint(memory)) {
		return fmt.Errorf("catcg printed %q (%w)", &out, err)
	}
	return nil
}

func BenchmarkTwentyCases(b *testing.B) {
	for _, name := range engine.Names {
		b.Run(name, func(b *testing.B) {
			rig.Finish(b, rig.Command(b, "images", "load", "catcg", "--engine", name)).Want(b, 0)
			var peak float64
			times := race(5, harness(b, &peak, "run", "--engine", name, catcgLab(b, cases)), shellLoop(b, name), floor(b, name))
			ratio(b, "shell", times[0], times[1], 0.55)
			ratio(b, "floor", times[0], times[2], 1.3)
			atMost(b, "MiB", peak, 60)
		})
	}
}
