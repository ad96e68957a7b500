//go:build integration

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// engineCPU returns the CPU time that the shared Docker's daemons have used.
func engineCPU(b *testing.B) time.Duration {
	const tick = 10 * time.Millisecond
	var total time.Duration
	for _, dir := range testenv.Must(filepath.Glob("/proc/[0-9]*"))(b) {
		environ, _ := os.ReadFile(dir + "/environ")
		stat, _ := os.ReadFile(dir + "/stat")
		if fields := strings.Fields(string(stat)); len(fields) > 14 &&
			strings.Contains(string(environ), testenv.Pool.Session.ID) {
			var user, system int
			testenv.Must(fmt.Sscan(fields[13]+" "+fields[14], &user, &system))(b)
			total += time.Duration(user+system) * tick
		}
	}
	return total
}

// BenchmarkWatchFifty measures the CPU that watching takes, with that of the engine's daemons.
func BenchmarkWatchFifty(b *testing.B) {
	const containers, window = 50, 20 * time.Second
	docker := func(args ...string) *exec.Cmd {
		cmd := exec.Command("docker", args...)
		cmd.Env = testenv.Command(b).Env
		return cmd
	}
	testenv.Finish(b, testenv.Command(b, "images", "load", "forker", "--engine=docker")).Want(b, 0)
	for i := range containers {
		name := fmt.Sprint("idle-", i)
		testenv.Must(docker("run", "--detach", "--network=none", "--memory=32m", "--cpus=1", "--name", name,
			"cgrouplab/forker", "-max=1", "-hold=9m").Output())(b)
		b.Cleanup(func() { _ = docker("rm", "--force", name).Run() })
	}
	percent := func(cmd *exec.Cmd, run func()) float64 {
		before, start := engineCPU(b), time.Now()
		run()
		own := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return 100 * float64(own+engineCPU(b)-before) / float64(time.Since(start))
	}
	watch := testenv.Command(b, "watch", "--engine=docker", "--for="+window.String())
	ours := percent(watch, func() { testenv.Finish(b, watch).Want(b, 0, "50 observed") })
	stats := docker("stats")
	theirs := percent(stats, func() {
		testenv.Must(0, stats.Start())(b)
		time.Sleep(window)
		_, _ = stats.Process.Kill(), stats.Wait()
	})
	b.ReportMetric(theirs, "%cpu-docker-stats")
	atMost(b, "%cpu", ours, 5)
}
