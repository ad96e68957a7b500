//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// TestHowOftenTheGuardIsRight runs three images by turns, twenty times each. The first two are the same, and the third
// holds 25% more memory. Every six rounds in a row, counted around the end, are then compared as the guide does it.
func TestHowOftenTheGuardIsRight(t *testing.T) {
	const rounds, compared = 20, 6
	dir, docker := testenv.ServersDir(t), plainEngine{T: t, name: "docker"}
	// With the interpreter, the service holds about 48 MiB, and then about 60 MiB.
	sides := []struct{ name, variable string }{{"base", "HOLD=36"}, {"same", "HOLD=36"}, {"grown", "HOLD=48"}}
	for _, side := range sides {
		commitImage(t, "api:"+side.name, side.variable)
	}
	docker.cli("tag", "api:base", "api:latest")
	defer docker.cli("rmi", "api:latest", "api:base", "api:same", "api:grown")
	// The headroom lets the grown image live, so that the comparison has to find it.
	size(t, dir, "api:latest", "--file=shop.py:/shop.py", "--url=http://app:8080/", "--warm-up=1s", "--duration=3s",
		"--headroom=50%", "--only=memory", "--prove=1", "--save=guard.yaml", "--", "python3", "/shop.py")

	records := map[string][]string{}
	for round := range rounds {
		for _, side := range sides {
			docker.cli("tag", "api:"+side.name, "api:latest")
			out := fmt.Sprint(side.name, round)
			in(t, dir, "run", "guard.yaml", "--case=proposal", "--repeat=1", "--out="+out).Want(t, 0)
			text := testenv.Must(os.ReadFile(filepath.Join(dir, out, "runs.jsonl")))(t)
			records[side.name] = append(records[side.name], string(text))
		}
	}
	docker.cli("tag", "api:same", "api:latest")
	passed, caught := 0, 0
	for first := range rounds {
		file := func(side string) string {
			twice := append(records[side], records[side]...)
			return testenv.File(t, side+".jsonl", strings.Join(twice[first:first+compared], ""))
		}
		same := in(t, dir, "diff", file("base"), file("same"), "--threshold=10%")
		growth := in(t, dir, "run", "guard.yaml", "--case=growth", "--strict", "--fail-on-skip")
		if same.Code == 0 && growth.Code == 0 {
			passed++
		} else {
			t.Log(same.Stdout, growth.Stdout)
		}
		grown := in(t, dir, "diff", file("base"), file("grown"), "--threshold=10%")
		if grown.Code == 1 {
			caught++
		}
		if first == 0 {
			t.Log(grown.Stdout)
		}
	}
	t.Logf("of %d, %d pass on the same image, and %d fail with 25%% more memory", rounds, passed, caught)
	if passed < 19 || caught < 19 {
		t.Fail()
	}
}

// commitImage tags a copy of the servers' image that has one more variable.
func commitImage(t *testing.T, tag, variable string) {
	docker := plainEngine{T: t, name: "docker"}
	id := docker.cli("create", "--network=none", testenv.ServersImage, "true")
	docker.cli("commit", "--change=ENV "+variable, id, tag)
	docker.cli("rm", id)
}
