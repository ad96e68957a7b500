//go:build integration && slow

package e2e

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	rehearsed = flag.String("rehearse", "CoreLabs|PlainRun|ExitCodes|TestDoctor|TestWatch$",
		"the `tests` of make test to run in the VM of TestTheWorkflowsInAVM")
	rehearsalLog = flag.String("rehearsal-log", os.DevNull, "a `file` in which to follow TestTheWorkflowsInAVM")
)

// becomeRunner lays the VM out like a hosted runner: its user has sudo and Docker, Docker's init is where Docker's own
// packages put it, and podman has no service.
const becomeRunner = `echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab
usermod --append --groups docker lab
mkdir -p /usr/libexec/docker
if init=$(command -v docker-init); then cp -L "$init" /usr/libexec/docker && rm "$init"; fi
systemctl stop lab-podman
sed -i /events_logger/d /etc/containers/containers.conf`

// workflowSteps returns the scripts of one job of a workflow.
func workflowSteps(t *testing.T, file, job string) (scripts []string) {
	text := testenv.Must(os.ReadFile(filepath.Join(testenv.Root, ".github", "workflows", file)))(t)
	for _, step := range yamltree.Items(yamltree.Get(testenv.Must(yamltree.Parse(text))(t)[0], "jobs", job, "steps")) {
		if run := yamltree.Get(step, "run"); run != nil {
			scripts = append(scripts, run.Value)
		}
	}
	if scripts == nil {
		t.Fatalf("%s has no job %s", file, job)
	}
	return scripts
}

// TestTheWorkflowsInAVM rehearses the workflows as an ordinary user with sudo, on cgroup v2 with systemd and Docker 28.
func TestTheWorkflowsInAVM(t *testing.T) {
	machine := startVM(t, forky+",driver=systemd,memory=6g")
	copyCheckout(t, machine, "", "./harness/internal/e2e ./harness/labtest")
	testenv.Must(machine.Output(t.Context(), strings.NewReader(""), "sh", "-ec", becomeRunner))(t)

	// What a VM without a network and without nested VMs cannot do.
	adapt := strings.NewReplacer(
		"make setup build", "scripts/setup engines && make build",
		"scripts/setup engines guests tests", "scripts/setup engines",
		`--host "vm:$CGROUP"`, "--host local",
		"GOFLAGS=-buildvcs=false make test", "go test -p 1 -count=1 -v -vet=off -timeout 3h -tags integration -run '"+
			*rehearsed+"' ./harness/internal/e2e ./harness/labtest",
	)
	log := testenv.Must(os.Create(*rehearsalLog))(t)
	defer log.Close()
	run := func(script string) {
		t.Helper()
		const variables = "export PATH=$HOME/go/bin:$PATH LAB_GO=1.26 CGROUP=v2 ENGINE=docker " +
			"GITHUB_STEP_SUMMARY=summary.md"
		var out strings.Builder
		script = adapt.Replace(script)
		// In the login shell itself, exit would run .bash_logout, which fails under set -e.
		code := testenv.Must(machine.Exec(t.Context(), strings.NewReader(""), io.MultiWriter(&out, log),
			"runuser", "--login", "lab", "-c", "(set -eo pipefail; "+variables+"; cd cgrouplab\n"+script+"\n)"))(t)
		if t.Logf("$ %s\n%s", script, &out); code != 0 {
			t.Errorf("%s ended with code %d", script, code)
		}
	}
	for _, script := range workflowSteps(t, "labs.yml", "run") {
		run(script)
	}
	run("mkdir parts && cp -r records parts") // as the actions that upload and download them would
	for _, script := range workflowSteps(t, "labs.yml", "report") {
		run(script)
	}
	run("grep 'Measured with .*Docker 28.* on cgroup v2.*emulated' summary.md && test -s report.html")
	for _, script := range workflowSteps(t, "test.yml", "test") {
		run(script)
	}
}
