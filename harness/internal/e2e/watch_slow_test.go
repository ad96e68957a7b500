//go:build integration && slow

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// These tests confirm, on real kernels, what the quick tests of watch assume of cgroup files.

// A watchedVM is a VM's Docker, with the shipped workloads loaded and testdata/probe at /probe.
type watchedVM struct {
	plainEngine
	machine *vm.VM
}

func newWatchedVM(t *testing.T, host string) watchedVM {
	machine := startVM(t, host)
	w := watchedVM{plainEngine{t, "docker", []string{exposeEngine(t, machine, "docker")}}, machine}
	w.cgrouplab("images", "load", "memhog", "cpuspin").Want(t, 0)
	probe := testenv.Must(os.Open(buildProbe(t)))(t)
	defer probe.Close()
	testenv.Must(machine.Output(t.Context(), probe, "sh", "-ec", "cat >/probe; chmod +x /probe"))(t)
	return w
}

func (w watchedVM) shell(script string) string {
	w.Helper()
	return testenv.Must(w.machine.Output(w.Context(), strings.NewReader(""), "sh", "-ec", script))(w)
}

// cgroupOf returns the directory of a container's cgroup. The controller is "" on cgroup v2.
func (w watchedVM) cgroupOf(name, controller string) string {
	pid := w.cli("inspect", "--format={{.State.Pid}}", name)
	path := w.shell("sed -n 's/^[0-9]*:" + controller + "://p' /proc/" + pid + "/cgroup")
	return "/sys/fs/cgroup/" + controller + strings.TrimSpace(path)
}

// watchAfter watches a container once it has printed a text.
func (w watchedVM) watchAfter(name, text string) *result.Record {
	until(w.T, name+" prints "+text, func() bool {
		return strings.Contains(w.cli("logs", name), text) || w.cli("ps", "--quiet", "--filter=name="+name) == ""
	})
	return w.cgrouplab("watch", name, "--for=3s").Want(w.T, 0).Records[0]
}

func (w watchedVM) wantRules(r *result.Record, want ...string) {
	w.Helper()
	if !slices.Equal(rules(r), want) {
		w.Errorf("%s has the findings %+v, want %q; it had %v", r.Case, r.Findings, want, r.Observed)
	}
}

// wantMappedDiskCountedOnce writes 8 MiB to a linear volume, which is what LVM makes.
func (w watchedVM) wantMappedDiskCountedOnce(controller, counters string) {
	w.shell(`truncate --size=64M /run/disk
dmsetup create volume --table "0 131072 linear $(losetup --find --show /run/disk) 0"
mkfs.ext4 -q -O ^has_journal /dev/mapper/volume
mount /dev/mapper/volume /mnt`)
	w.start("writer", "--volume=/mnt:/data --device-write-bps=/dev/mapper/volume:16mb cgrouplab/memhog "+
		"-file=/data/file -max=8MiB -step=8MiB -write=direct -hold=5m")
	r := w.watchAfter("writer", "allocated 8")
	raw := w.shell("cat " + w.cgroupOf("writer", controller) + "/" + counters)
	volume := strings.TrimSpace(w.shell("stat -L -c %Hr:%Lr /dev/mapper/volume"))
	w.Logf("the volume is %s, and the kernel counts:\n%s", volume, raw)
	written := r.Observed["since_start.io_write_bytes"].Float()
	if written < 8<<20 || written > 9<<20 || r.Observed["io_write_bps_max"].Float() != 16<<20 {
		w.Errorf("it wrote %v bytes under a limit of %v, from:\n%s", written, r.Observed["io_write_bps_max"], raw)
	}

	// The agent has to find the volume too, from inside a container.
	files := w.cgrouplab("try", "catcg", "--host=local").Want(w.T, 0).Records[0].Containers[0].Files
	if strings.TrimSpace(files["host.stacked_disks"]) != volume+" 7:0" {
		w.Errorf("the agent found the stacked disks %q, want %s", files["host.stacked_disks"], volume)
	}
}

func TestWatchOnLinux5(t *testing.T) {
	w := newWatchedVM(t, "vm:v2,kernel=5.10")

	w.start("dentries", "-m 32m --memory-swap=32m cgrouplab/memhog -lookups=200000 -hold=5m")
	// The kernel frees dentries in large batches, so the container may or may not end up near its limit.
	r := w.watchAfter("dentries", "200000")
	if r.Observed["memory_usage"].Float() >= 0.9*(32<<20) {
		w.wantRules(r, "memory-reclaimable")
	} else {
		w.wantRules(r)
	}
	if kernel := r.Observed["memory_kernel"].Float(); kernel < 8<<20 {
		t.Errorf("its kernel memory is only %v", kernel)
	}
	if stat := w.shell("cat " + w.cgroupOf("dentries", "") + "/memory.stat"); strings.Contains(stat, "\nkernel ") {
		t.Errorf("this kernel has a total for its own memory:\n%s", stat)
	}

	w.start("locked", "-m 62m --memory-swap=62m --ulimit=memlock=-1 --volume=/probe:/probe --entrypoint=/probe "+
		"cgrouplab/memhog lock")
	w.wantRules(w.watchAfter("locked", "locked"), "memory-near-limit")
	// Over the VM's forwarded socket, an exec can return before its command has ended.
	log := w.shell("docker exec locked /memhog -max=20MiB || true; dmesg")
	if !strings.Contains(log, "Memory cgroup out of memory: Killed process") {
		t.Errorf("the kernel made room for 20 MiB without a kill:\n%s", log)
	}

	w.wantMappedDiskCountedOnce("", "io.stat")
}

func TestWatchOnCgroupV1(t *testing.T) {
	w := newWatchedVM(t, "vm:v1")

	w.start("outer", "-m 256m cgrouplab/memhog -max=1MiB -hold=5m")
	outer := w.cgroupOf("outer", "memory")
	control := w.shell("cd " + outer + `; mkdir inner; echo 16M >inner/memory.limit_in_bytes
sh -c 'echo $$ >inner/cgroup.procs; exec /probe health' || true
cat memory.oom_control`)
	if !strings.Contains(control, "oom_kill 0") {
		t.Errorf("cgroup v1 counted the kill in an inner cgroup:\n%s", control)
	}
	w.wantRules(w.watchAfter("outer", "allocated"), "child-oom-killed")

	w.wantMappedDiskCountedOnce("blkio", "blkio.throttle.io_service_bytes_recursive")
}

func TestWatchUnderAParentWithTheSameQuota(t *testing.T) {
	w := newWatchedVM(t, forky+",driver=systemd")
	w.shell("systemctl start same.slice; systemctl set-property --runtime same.slice CPUQuota=50%")
	w.start("spinner", "--cgroup-parent=same.slice --cpus=0.5 cgrouplab/cpuspin -threads=1 -for=5m")
	w.wantRules(w.watchAfter("spinner", ""), "throttled")
}
