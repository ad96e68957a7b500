//go:build integration && slow

package e2e

import (
	"regexp"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestFieldLabsThatNeedVMs(t *testing.T) {
	cgrouplab(t, "run", "swap", "memory-high", "cpu-shares", "parent-quota", "live-gomaxprocs", "live-update",
		"systemd-quota", "rootless",
		"--host=vm:v2", "--fail-on-skip").Want(t, 0, "17 pass, 2 known-bug").WantNoCautions(t)
}

func TestStepsInVMs(t *testing.T) {
	cgrouplab(t, "run", both, "--host=vm:v2", "--host=vm:v2,driver=systemd", testenv.Lab(t, sequence)).Want(t,
		0, "8 pass")
}

func TestKeepInAVM(t *testing.T) {
	run := cgrouplab(t, "try", "catcg", "--host=vm:v2", "--keep").Want(t, 0)
	socket := regexp.MustCompile(`--attach (\S+)`).FindStringSubmatch(run.Stderr)[1]
	cgrouplab(t, "vm", "shell", "--attach", socket, "--", "docker", "ps", "--all").Want(t, 0, "Exited (0)")
	cgrouplab(t, "clean").Want(t, 0)
	wantNoTrace(t, run.Records[0].RunID)
}

func TestRuntimes(t *testing.T) {
	image := testenv.DebianImage(t, "example/runtimes:bookworm", "openjdk-17-jre-headless", "nodejs")
	text := regexp.MustCompile(`(?m)^( +image:) .*`).ReplaceAllString(shipped(t, "runtimes"), "$1 "+image)
	cgrouplab(t, "run", both, "--fail-on-skip", "--strict", testenv.File(t, "runtimes.yaml", text)).Want(t, 0,
		"26 pass")
	cgrouplab(t, "run", testenv.File(t, "runtimes.yaml", withoutLimits(t, text))).Want(t, 1, "4 pass, 9 fail")
	sabotageTarget{
		glob: "node, 512m", mistyped: "[node, --no-such-flag]", lasting: "{args: [sleep, '20']}",
	}.sabotage(t, text)
}

func TestSabotagedLabsInVMsDoNotPass(t *testing.T) {
	for name, target := range sabotageTargets {
		if target.vm != "" {
			t.Run(name, func(t *testing.T) { target.sabotage(t, shipped(t, name)) })
		}
	}
}
