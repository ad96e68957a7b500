//go:build integration

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestTheGo125BugShowsInItsCellsOnly(t *testing.T) {
	run := cgrouplab(t, "run", "gomaxprocs", "--case=1-cpu", "--host=vm:v1", "--host=vm:v2", "--fail-on-skip").Want(t,
		0, "30 pass, 2 known-bug").WantNoCautions(t)
	for _, r := range run.Records {
		minor, namespace := r.Params["go"], r.Observed["cgroupns"].String()
		want := "2 pass"
		switch {
		case minor == "1.24":
			want = "4 pass"
		case minor == "1.25" && r.Host.Cgroup == "v1" && namespace == "host":
			want = "4 known-bug"
		}
		got := fmt.Sprint(r.Observed["gomaxprocs"], " ", r.Verdict)
		if got != want || namespace != r.Params["limits.cgroupns"] ||
			!strings.HasPrefix(r.Observed["go_version"].String(), minor+".") {
			t.Errorf("%v: got %s with %v, want %s", r.Params, got, r.Observed, want)
		}
	}
	wantNoTrace(t, run.Records[0].RunID)
}

func TestAutoPlacesEachCase(t *testing.T) {
	run := cgrouplab(t, "run", "--dry-run", "--format=json", testenv.Lab(t, `defaults: {workload: catcg, expect: none}
cases:
  - {name: anywhere}
  - {name: big, needs: {min_cpus: 63, cgroup: v1}}
  - {name: shares-the-big-one, needs: {min_cpus: 62}}
  - {name: rootless, needs: {rootless: true, min_cpus: 64}}
  - {name: too-big, needs: {min_cpus: 4096}}
`)).Want(t, 0, `"case":"anywhere","params":{},"host":"local"`,
		`"case":"shares-the-big-one","params":{},"host":"vm:v1,cpus=63"`,
		`"host":"vm:v2,cpus=64,rootless","engine":"podman"`, `"skip":"needs 4096 CPUs`)
	if run.Records != nil {
		t.Error("a dry run stored records")
	}
}

func TestAVMHasNoRouteOutAndForgets(t *testing.T) {
	for range 2 {
		cgrouplab(t, "vm", "shell", "--", "sh", "-c", "ls /sys/class/net; mkdir /mark && exit 7").Want(t, 7, "lo\n")
	}
	if run := cgrouplab(t, "vm", "shell", "vm:v1", "--", "ls", "/sys/class/net").Want(t, 0); run.Stdout != "lo\n" {
		t.Errorf("the VM's interfaces are %q", run.Stdout)
	}
}

// busyVM starts a run in a VM, and returns once it is under way.
func busyVM(t *testing.T) (cmd *exec.Cmd, wait func() testenv.Run, runID string, qemu int) {
	t.Helper()
	cmd = testenv.Command(t, "run", "--host=vm:v2", "--engine=podman", testenv.Lab(t, lingering))
	wait = testenv.Start(t, cmd)
	runID = firstRecord(t, cmd)
	found := mentioning(runID, "/proc/[0-9]*/cmdline")
	if len(found) != 1 {
		t.Fatalf("the run's processes are %q, want one QEMU", found)
	}
	return cmd, wait, runID, testenv.Must(strconv.Atoi(filepath.Base(filepath.Dir(found[0]))))(t)
}

func TestNoQEMUOutlivesTheHarness(t *testing.T) {
	cmd, wait, runID, _ := busyVM(t)
	_ = cmd.Process.Kill()
	wait()
	until(t, "QEMU has ended", func() bool { return mentioning(runID, "/proc/[0-9]*/cmdline") == nil })
	cgrouplab(t, "clean").Want(t, 0, "guest-states")
	wantNoTrace(t, runID)
}

func TestAVMThatDiesIsAnError(t *testing.T) {
	_, wait, runID, qemu := busyVM(t)
	_ = syscall.Kill(qemu, syscall.SIGKILL)
	wait().Want(t, 3, "1 pass, 1 error", "QEMU has ended")
	wantNoTrace(t, runID)
}

// onlyGo returns a PATH that has the go command and nothing else.
func onlyGo(t *testing.T) string {
	dir := t.TempDir()
	if err := os.Symlink(testenv.Must(exec.LookPath("go"))(t), filepath.Join(dir, "go")); err != nil {
		t.Fatal(err)
	}
	return "PATH=" + dir
}

func TestWhatIsMissingIsAnErrorThatSaysHowToGetIt(t *testing.T) {
	for flag, want := range map[string]string{
		"--host=vm:v2": "apt-get install qemu-system-x86", "--go=1.24.99": "CGROUPLAB_GOROOTS",
	} {
		cmd := testenv.Command(t, "try", "catcg", flag)
		cmd.Env = append(cmd.Env, onlyGo(t), "GOTOOLCHAIN=local")
		testenv.Finish(t, cmd).Want(t, 3, "1 error", want)
	}
	cgrouplab(t, "try", "catcg", "--go=1.25", "--go-mod=1.26").Want(t, 3, "go-mod is 1.26")
}

// smallDisk mounts a file system of its own for a test.
func smallDisk(t *testing.T, size string) string {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", dir).CombinedOutput(); err != nil {
		t.Fatalf("this test needs root, to mount a small disk: %s", out)
	}
	t.Cleanup(func() { _ = exec.Command("umount", dir).Run() })
	return dir
}

func TestTooLittleDiskForAVM(t *testing.T) {
	cmd := testenv.Command(t, "vm", "prepare")
	cmd.Env = append(cmd.Env, "CGROUPLAB_CACHE="+smallDisk(t, "64m"))
	testenv.Finish(t, cmd).Want(t, 3, "needs 4096 MiB of disk")
}
