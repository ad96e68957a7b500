//go:build integration && slow

package e2e

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestDiskLimitsAndReadingFromOutsideOnV2(t *testing.T) {
	for _, host := range []string{"--host=vm:v2", "--host=" + forky + ",driver=systemd"} {
		cgrouplab(t, "run", both, host, testenv.Lab(t, everyDiskLimit)).Want(t, 0, "8 pass, 2 skip")
		cgrouplab(t, "run", both, host, testenv.Lab(t, withoutTheAgent)).Want(t, 3, "2 pass, 2 error")
	}
}

func TestAnIOWeightNeedsV2AndBFQ(t *testing.T) {
	lab := testenv.Lab(t, `cases:
  - {name: a, workload: catcg, limits: {blkio-weight: 300}, expect: ['file("io.bfq.weight", "default") == 300']}`)
	for host, code := range map[string]int{"vm:v1": 3, "vm:v2": 0} {
		machine := startVM(t, host)
		run := func(name string) testenv.Run {
			cmd := testenv.Command(t, "run", lab, "--host=local", "--engine", name)
			cmd.Env = append(cmd.Env, exposeEngine(t, machine, name))
			return testenv.Finish(t, cmd)
		}
		run("docker").Want(t, 3, "1 skip", "bfq scheduler")
		testenv.Must(0, machine.Run(t.Context(), "sh", "-ec",
			"modprobe bfq; echo bfq >/sys/block/vda/queue/scheduler"))(t)
		want := map[int]string{0: "1 pass", 3: "1 skip"}[code]
		run("podman").Want(t, code, want)
		run("docker").Want(t, code, want)
	}
}

func TestARootlessEngineSkipsADiskLimit(t *testing.T) {
	cgrouplab(t, "try", "catcg", "--device-write-bps=1mb", "--host="+forky+",runtime=crun,rootless").
		Want(t, 3, "1 skip", "do not get the io controller")
}

func TestTheDirtyPagesLab(t *testing.T) {
	cgrouplab(t, "run", "dirty-pages", "--fail-on-skip", "--strict").Want(t, 0)
}

// A VM's cgroups are out of this process's reach, so here watch has to use the cgroup reader.
func TestWatchThroughTheCgroupReader(t *testing.T) {
	for _, host := range []string{"vm:v1", forky + ",driver=systemd"} {
		for _, name := range []string{"docker", "podman"} {
			t.Run(host+"/"+name, func(t *testing.T) {
				wantWatchToDiagnose(t, name, exposeEngine(t, startVM(t, host), name))
			})
		}
	}
}
