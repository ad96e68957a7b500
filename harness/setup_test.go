package harness_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// runSetup runs scripts/setup on a machine that has only the given programs, each of which is a line of shell. It
// returns the exit code, and the output together with the arguments that apt-get was called with.
func runSetup(t *testing.T, programs map[string]string, groups ...string) (int, string) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"sh", "mktemp", "rm", "tail"} {
		path, err := exec.LookPath(name)
		if err = errors.Join(err, os.Symlink(path, filepath.Join(dir, name))); err != nil {
			t.Fatal(err)
		}
	}
	calls := filepath.Join(dir, "calls")
	programs["apt-get"] = `echo "called: $*" >>` + calls
	programs["id"] = "echo 1000"
	programs["uname"] = `if [ "$1" = -s ]; then echo Linux; else echo aarch64; fi`
	for name, line := range programs {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+line+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("../scripts/setup", groups...)
	cmd.Env = []string{"PATH=" + dir, "SBIN=" + dir}
	out, _ := cmd.CombinedOutput() // the exit code tells
	called, _ := os.ReadFile(calls)
	return cmd.ProcessState.ExitCode(), string(out) + string(called)
}

func TestSetup(t *testing.T) {
	const sudo = `[ "$1" = -n ] || exec "$@"`
	const install = "install -y --no-remove --no-install-recommends "
	for _, test := range []struct {
		name          string
		programs      map[string]string
		group         string
		code          int
		want, notWant string
	}{
		{"a new machine", map[string]string{"sudo": sudo}, "engines",
			0, "called: " + install + "docker.io podman runc uidmap dbus-user-session\n", "as root"},
		{"Docker answers", map[string]string{"sudo": sudo, "docker": "true"}, "engines",
			0, "nothing to install", "called"},
		{"podman answers", map[string]string{"sudo": sudo, "podman": "echo systemd", "newuidmap": ""}, "engines",
			0, "nothing to install", "called"},
		{"podman can set no limits", map[string]string{"sudo": sudo, "podman": "echo cgroupfs", "dockerd": ""},
			"engines", 0, "called: " + install + "runc uidmap dbus-user-session\n", "docker.io"},
		{"Docker's own client", map[string]string{
			"sudo": sudo, "docker": "false", "dpkg-query": `[ "$4" = docker-ce-cli ] && echo installed`,
		}, "engines", 0, "called: " + install + "podman", "docker.io"},
		{"no sudo", map[string]string{}, "engines", 1, "apt-get " + install + "docker.io", "called"},
		{"sudo refuses", map[string]string{"sudo": "false"}, "engines",
			1, "apt-get " + install + "docker.io", "called"},
		{"podman as docker", map[string]string{"sudo": sudo, "docker": "echo podman version 5", "dockerd": ""},
			"engines", 0, "uidmap", "Docker answers"},
		{"no sudo for QEMU", map[string]string{}, "guests", 1, install + "qemu-system-arm", "called"},
		{"no sudo, and only QEMU is missing", map[string]string{"docker": "true"}, "engines guests",
			0, "labs that need a VM cannot run", "called"},
	} {
		code, out := runSetup(t, test.programs, strings.Fields(test.group)...)
		if code != test.code || !strings.Contains(out, test.want) || strings.Contains(out, test.notWant) {
			t.Errorf("%s: exit code %d\n%s", test.name, code, out)
		}
	}
}
