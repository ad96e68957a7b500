//go:build integration && slow

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// startSSHD starts a real sshd on loopback, with its default MaxStartups. It returns a PATH whose ssh logs in to it.
func startSSHD(t *testing.T) string {
	openssh := testenv.Must(testenv.Pool.Builder.Tools.Conda(t.Context(), "", "openssh", "10.5p1"))(t) + "/bin"
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	testenv.Must(0, listener.Close())(t)

	dir := t.TempDir()
	shell(t, dir, fmt.Sprintf(`%[1]s/ssh-keygen -q -t ed25519 -N '' -f key
		printf '#!/bin/sh\nexec %[1]s/ssh -F none -p %[2]s -i %[3]s/key %[4]s "$@"\n' >ssh; chmod +x ssh`,
		openssh, port, dir, "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"))
	config := testenv.File(t, "sshd_config", fmt.Sprintf("ListenAddress %s\nHostKey %s/key\n"+
		"AuthorizedKeysFile %[2]s/key.pub\nStrictModes no\nPidFile none\nSetEnv PATH=%s\n",
		address, dir, os.Getenv("PATH")))
	// sshd needs its own user and an empty directory. It gets them in mounts that only it sees.
	const start = `mount --bind "$1" /etc/passwd; mount -t tmpfs tmpfs /var; mkdir /var/empty; exec "$2" -D -e -f "$3"`
	passwd := testenv.File(t, "passwd", "root:*:0:0::"+dir+":/bin/sh\nsshd:*:65534:65534::/:/bin/false\n")
	sshd := exec.Command("unshare", "--mount", "sh", "-ec", start,
		"sshd", passwd, filepath.Join(openssh, "sshd"), config)
	var log strings.Builder
	sshd.Stderr = &log
	testenv.Must(0, sshd.Start())(t)
	t.Cleanup(func() {
		_, _ = sshd.Process.Kill(), sshd.Wait()
		if strings.Contains(log.String(), "MaxStartups") || t.Failed() {
			t.Errorf("sshd said:\n%s", &log)
		}
	})
	until(t, "sshd lets us in", func() bool {
		return exec.Command(filepath.Join(dir, "ssh"), "127.0.0.1", "true").Run() == nil
	})
	return "PATH=" + dir + ":" + os.Getenv("PATH")
}

func TestSixteenJobsOverSSH(t *testing.T) {
	over := func(name string) string {
		return "ssh://root@127.0.0.1" + strings.TrimPrefix(testenv.Engine(t, name).Address, "unix://")
	}
	cmd := testenv.Command(t, "run", "limits", "--host=local", "--jobs=16", both)
	cmd.Env = append(cmd.Env, startSSHD(t), "DOCKER_HOST="+over("docker"), "CONTAINER_HOST="+over("podman"))
	testenv.Finish(t, cmd).Want(t, 0, "28 pass")
}
