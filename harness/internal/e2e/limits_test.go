//go:build integration

package e2e

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestLabsOfSharedMemoryDisksFilesAndZombies(t *testing.T) {
	cgrouplab(t, "run", "shm", "disk-limit", "nofile", "kernel-memory", "zombies", "--host=local", "--fail-on-skip",
		both).Want(t, 0, "30 pass").WantNoCautions(t)
}

// everyDiskLimit has each limit slow a workload to 2 s. The kernel lets at least one operation through in each slice
// of 100 ms, so it does not keep to a rate below 10 a second.
const everyDiskLimit = `defaults:
  workload: memhog
  args: [-file=/tmp/file, -max=10MiB, -write=direct, -rereads=1, -direct]
  expect: [io_read_bytes >= 10*MiB, io_write_bytes >= 10*MiB, io_read_ops >= 40, io_write_ops >= 40]
cases:
  - name: read-bps
    limits: {device-read-bps: 5mb}
    expect: [io_read_bps_max == 5*MiB, io_write_bps_max == unlimited, reported.read_ms > 1500]
  - {name: read-iops, limits: {device-read-iops: 20}, expect: [io_read_iops_max == 20, reported.read_ms > 1500]}
  - {name: write-iops, limits: {device-write-iops: 20}, expect: [io_write_iops_max == 20, reported.write_ms > 1500]}
  - name: conf-v1
    needs: {cgroup: v1}
    limits: {cgroup-conf: {blkio.throttle.write_bps_device: 5242880}}
    expect: &slow [io_write_bps_max == 5*MiB, reported.write_ms > 1500]
  - {name: conf-v2, needs: {cgroup: v2}, limits: {cgroup-conf: {io.max: wbps=5242880}}, expect: *slow}
`

func TestEveryDiskLimitSlowsTheWorkload(t *testing.T) {
	cgrouplab(t, "run", both, "--host=local", testenv.Lab(t, everyDiskLimit)).Want(t, 0, "8 pass, 2 skip")
}

func TestUlimitsReachAnImagesOwnProgram(t *testing.T) {
	image := testenv.ImageOf(t, "example/ulimit:1", []string{"sh", "-c", "ulimit -Sn; ulimit -Hn"},
		testenv.Programs(t, "sh")...)
	cgrouplab(t, "run", both, "--host=local", testenv.Lab(t, "defaults: {image: "+image+`}
cases:
  - name: soft-below-the-agents-own-files
    limits: {ulimit: ["nofile=20:300", nproc=4096]}
    expect: [nofile == 20, nofile_hard == 300, stdout == "20\n300\n", pids_max > 0]
  - name: no-such-disk
    limits: {device-read-bps: "/dev/no-such-disk:1mb"}
    expect: [outcome == "refused"]
`)).Want(t, 0, "4 pass")
}

// Without the agent, a cgroup is read while its container runs, and its last values are never taken for final ones.
const withoutTheAgent = `defaults: {workload: memhog, init: false, limits: {memory: 64m}}
cases:
  - name: running
    args: [-max=30MiB, -hold=5m]
    steps: [{wait: memory_anon > 30*MiB}]
    expect: [memory_max == 64*MiB, oom_kills == 0, memory_peak > 30*MiB, shm_size > 60*MiB]
  - name: ended
    args: [-max=30MiB, -hold=5m]
    steps: [{wait: memory_anon > 30*MiB}, {stop: app}]
    expect: [oom_kills == 0]
`

func TestACgroupIsReadFromOutside(t *testing.T) {
	cgrouplab(t, "run", both, "--host=local", testenv.Lab(t, withoutTheAgent)).
		Want(t, 3, "2 pass, 2 error", "oom_kills was not measured")
}
