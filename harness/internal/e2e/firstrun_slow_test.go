//go:build integration && slow

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// removeEngines turns a VM into a plain Debian machine.
const removeEngines = `systemctl stop lab-podman docker.socket docker containerd
dpkg --purge docker.io containerd podman runc crun uidmap dbus-user-session
rm -rf /etc/docker /etc/containers/containers.conf /etc/containers/storage.conf /etc/apt/sources.list.d/*`

// packNewMachine writes into ./machine what a new user has or would download: Debian's packages, Go, and a checkout
// with its modules. A VM has no network, and it is too slow to compile everything, so Go's build cache is filled too.
const packNewMachine = `mkdir -p machine/debs/partial machine/cgrouplab machine/go lists/partial
apt="apt-get -o Dir::State::status=$PWD/status -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD/cache \
	-o Dir::Cache::archives=$PWD/machine/debs -o Dir::Etc::SourceList=$PWD/sources -o Dir::Etc::SourceParts=/none"
$apt update
$apt install -y --download-only --no-install-recommends \
	sudo make docker.io podman runc uidmap dbus-user-session qemu-system-x86 qemu-utils
(cd machine/debs && dpkg-scanpackages . >Packages)
(cd "$(go env GOROOT)" && cp -R VERSION go.env bin pkg src lib "$OLDPWD/machine/go")
git -C "$CHECKOUT" ls-files | tar -c -C "$CHECKOUT" -T - | tar -x -C machine/cgrouplab
export GOCACHE=$PWD/machine/.cache/go-build CGO_ENABLED=0
cd machine/cgrouplab
go mod vendor
make build
rm -r bin`

const installNewMachine = `tar -x -C /home/lab
mv /home/lab/debs /srv/debs
chown -R lab /home/lab
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
apt-get update
apt-get install -y --no-install-recommends sudo make`

// TestTheFirstRunOfANewUser follows the README as an ordinary user on cgroup v2 with systemd.
func TestTheFirstRunOfANewUser(t *testing.T) {
	machine := startVM(t, "vm:v2,memory=4g")
	asRoot := func(script string) string {
		t.Helper()
		return testenv.Must(machine.Output(t.Context(), strings.NewReader(""), "sh", "-ec", script))(t)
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
	dir := t.TempDir()
	for name, path := range map[string]string{"status": "/var/lib/dpkg/status", "sources": "/etc/apt/sources.list"} {
		testenv.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(asRoot("cat "+path)), 0o644))(t)
	}
	shell(t, dir, packNewMachine)
	pack := exec.Command("tar", "-c", "-C", filepath.Join(dir, "machine"), ".")
	archive := testenv.Must(pack.StdoutPipe())(t)
	testenv.Must(0, pack.Start())(t)
	testenv.Must(machine.Output(t.Context(), archive, "sh", "-ec", installNewMachine))(t)
	testenv.Must(0, pack.Wait())(t)

	asUser("make setup", 2, "have this run as root", "apt-get install -y --no-remove", "uidmap dbus-user-session")
	asRoot("echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab")
	asUser("make setup lab-oom", 0, "All 4 runs passed", "podman")
	asUser("make setup", 0, "podman answers", "nothing to install")

	// A desktop runs its terminal in a scope like this one, which lacks the cpu controller.
	const terminal = "systemd-run --user --scope "
	asUser(terminal+"podman info --format '{{.Host.CgroupControllers}}'", 0, "[memory pids]")
	asUser(terminal+"bin/cgrouplab run limits --case=period-and-quota --fail-on-skip", 0, "1 pass")

	asRoot("adduser lab docker")
	asUser("make lab-oom", 0, "All 4 runs passed", "Docker")
}
