//go:build integration && slow

package e2e

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// removeEngines turns a VM into a plain Debian machine.
const removeEngines = `systemctl stop lab-podman docker.socket docker containerd
dpkg --purge docker.io containerd podman runc crun uidmap dbus-user-session
rm -rf /etc/docker /etc/containers/containers.conf /etc/containers/storage.conf /etc/apt/sources.list.d/*`

// TestTheFirstRunOfANewUser follows the README as an ordinary user on cgroup v2 with systemd.
func TestTheFirstRunOfANewUser(t *testing.T) {
	machine := startVM(t, "vm:v2,memory=4g")
	asRoot := func(script string) {
		t.Helper()
		testenv.Must(machine.Output(t.Context(), strings.NewReader(""), "sh", "-ec", script))(t)
	}
	asUser := func(command string, wantCode int, texts ...string) {
		t.Helper()
		var out strings.Builder
		code := testenv.Must(machine.Exec(t.Context(), strings.NewReader(""), &out, "runuser", "--login", "lab", "-c",
			"PATH=$HOME/go/bin:$PATH; cd cgrouplab; "+command))(t)
		t.Logf("$ %s\n%s", command, &out)
		testenv.Run{Code: code, Stdout: out.String()}.Want(t, wantCode, texts...)
	}

	asRoot(removeEngines)
	copyCheckout(t, machine, "docker.io podman runc uidmap dbus-user-session qemu-system-x86 qemu-utils", "")

	asUser("make setup", 2, "have this run as root", "apt-get install -y --no-remove", "uidmap dbus-user-session")
	asRoot("echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab")
	asUser("make setup lab-oom", 0, "All 4 runs passed", "podman")
	asUser("make setup", 0, "podman can run containers", "nothing to install")

	// A desktop runs its terminal in a scope like this one, which lacks the cpu controller.
	const terminal = "systemd-run --user --scope "
	asUser(terminal+"podman info --format '{{.Host.CgroupControllers}}'", 0, "[memory pids]")
	asUser(terminal+"bin/cgrouplab run limits --case=period-and-quota --fail-on-skip", 0, "1 pass")

	asRoot("adduser lab docker")
	asUser("make lab-oom", 0, "All 4 runs passed", "Docker")
}
