//go:build integration

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/imagecheck"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// checkImage runs check-image, and returns its findings by their subject.
func checkImage(t *testing.T, code int, args ...string) map[imagecheck.Subject]imagecheck.Row {
	t.Helper()
	run := cgrouplab(t, slices.Concat([]string{"check-image", "--format=json", "--duration=2s"}, args)...).Want(t, code)
	findings := map[imagecheck.Subject]imagecheck.Row{}
	for line := range strings.Lines(run.Stdout) {
		var f imagecheck.Row
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		findings[f.Subject] = f
	}
	return findings
}

// tailImage returns an image with a shell, sleep, and tail to stand for a server.
func tailImage(t *testing.T) string {
	return testenv.ImageOf(t, "cgrouplab.test/tail:1", []string{"sh"}, testenv.Programs(t, "sh", "sleep", "tail")...)
}

func TestCheckImageCountsWorkers(t *testing.T) {
	image := tailImage(t)
	eachEngine(t, func(t *testing.T, name string) {
		const worker = "tail -f /dev/null & "
		got := checkImage(t, 1, "--engine="+name, image, "--", "sh", "-c", worker+worker+"wait")[imagecheck.CPU]
		if got.Program != "tail" || got.Limited.Workers != 2 || got.Unlimited.Workers != 2 {
			t.Errorf("got %+v", got)
		}
		checkImage(t, 0, "--engine="+name, image, "--", "sh", "-c", worker+"wait")
	})
}

func TestCheckImageClaimsNothingUntested(t *testing.T) {
	image := tailImage(t)
	hostCPUs := cgrouplab(t, "try", image).Records[0].Host.Values()["host.cpus"].String()
	cgrouplab(t, "check-image", "--duration=1s", "--cpus="+hostCPUs, image, "--", "tail", "-f", "/dev/null").
		Want(t, 3, "unknown", "not below")
	cgrouplab(t, "check-image", "--duration=1s", "--memory=64m", image, "--", "tail", "-f", "/dev/null").
		Want(t, 3, "not-applicable")
	cgrouplab(t, "check-image", "--duration=1s", image, "--", "sleep", "60").Want(t, 3, "raise --duration")
	cgrouplab(t, "check-image", image, "--", "sh", "-c", "echo no password; exit 4").Want(t, 3, "code 4", "no password")
}

func TestCheckImageOnGo(t *testing.T) {
	var loaded struct{ Image string }
	out := cgrouplab(t, "images", "load", "cpuspin", both, "--format=json").Want(t, 0).Stdout
	if err := json.Unmarshal([]byte(out), &loaded); err != nil {
		t.Fatal(err)
	}
	got := checkImage(t, 1, "-e", "GOMAXPROCS=7", loaded.Image, "--", "-threads=1", "-for=1m")
	if got[imagecheck.CPU].CPUs != 7 || got[imagecheck.CPU].Verdict != imagecheck.Missed ||
		got[imagecheck.Memory].Fix != "set GOMEMLIMIT=230MiB" {
		t.Errorf("got %+v", got)
	}
	checkImage(t, 0, "-e", "GOMAXPROCS=1", "-e", "GOMEMLIMIT=230MiB", loaded.Image, "--", "-threads=1", "-for=1m")
}

func TestProgramsAreRecordedOnlyForACaseThatRunsAlone(t *testing.T) {
	run := cgrouplab(t, "run", testenv.Lab(t, `
defaults: {image: "`+tailImage(t)+`", args: [sh, -c, "sleep 0.3; true"], expect: none}
cases: [{name: alone, needs: {alone: true}}, {name: shared}]
`)).Want(t, 0)
	seen := map[string][]string{}
	for _, r := range run.Records {
		for _, p := range r.Containers[0].Programs {
			seen[r.Case] = append(seen[r.Case], p.Name)
		}
	}
	if len(run.Records) != 2 || !slices.Equal(seen["alone"], []string{"sh", "sleep"}) || seen["shared"] != nil {
		t.Errorf("got %q", seen)
	}
}
