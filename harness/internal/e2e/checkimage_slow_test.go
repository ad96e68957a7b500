//go:build integration && slow

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/imagecheck"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// Each miss is followed by a run with its fix.
func TestCheckImageOnDebiansRuntimes(t *testing.T) {
	const mib = 1 << 20
	image := testenv.DebianImage(t, "example/runtimes:bookworm", "nodejs", "openjdk-17-jre-headless", "python3",
		"nginx")
	inShell := func(t *testing.T, code int, script string, flags ...string) (cpu, memory imagecheck.Row) {
		t.Helper()
		got := checkImage(t, code, slices.Concat(flags, []string{image, "--", "sh", "-c", script + "; exit 9"})...)
		return got[imagecheck.CPU], got[imagecheck.Memory]
	}

	t.Run("node", func(t *testing.T) {
		const server = ` -e 'process.title = "api"; setInterval(() => {}, 1000)'`
		cpu, memory := inShell(t, 1, "node"+server)
		if cpu.Verdict != imagecheck.Kept || cpu.CPUs != cpu.HostCPUs || memory.HeapLimit != 259*mib ||
			memory.Verdict != imagecheck.Missed {
			t.Errorf("got %+v and %+v", cpu, memory)
		}
		const fix = "--env=NODE_OPTIONS=--max-old-space-size=192"
		inShell(t, 0, "node"+server, "--memory=256m", fix)
		inShell(t, 1, "unset NODE_OPTIONS; node"+server, "--memory=256m", fix)
		inShell(t, 1, "node --max-old-space-size=999"+server, "--memory=256m", fix)

		cpu, memory = inShell(t, 3, `node -e 'for (const n of [1, 2, 3, 4])
			new worker_threads.Worker("setInterval(() => {}, 1000)", {eval: true})'`, fix)
		if !strings.Contains(cpu.Reason, "4 worker threads") || !strings.Contains(memory.Reason, "4 worker threads") {
			t.Errorf("got %+v and %+v", cpu, memory)
		}
	})
	t.Run("jvm", func(t *testing.T) {
		const server = " -m java.rmi/sun.rmi.registry.RegistryImpl"
		if cpu, _ := inShell(t, 0, "java"+server); cpu.CPUs != 1 {
			t.Errorf("got %+v", cpu)
		}
		if _, memory := inShell(t, 1, "java -Xmx1g"+server); memory.HeapLimit != 1024*mib {
			t.Errorf("got %+v", memory)
		}
		if _, memory := inShell(t, 0, "java -XX:MaxRAMPercentage=75.0"+server); memory.HeapLimit != 192*mib {
			t.Errorf("got %+v", memory)
		}
		cpu, _ := inShell(t, 1, "JAVA_TOOL_OPTIONS=-XX:-UseContainerSupport java"+server, "--cpus=1")
		if cpu.CPUs != cpu.HostCPUs || cpu.Fix != "remove -XX:-UseContainerSupport" {
			t.Errorf("got %+v", cpu)
		}
	})
	t.Run("python", func(t *testing.T) {
		cpu, memory := inShell(t, 0, "python3 -m http.server")
		if cpu.CPUs != cpu.HostCPUs || memory.Verdict != imagecheck.NotApplicable {
			t.Errorf("got %+v and %+v", cpu, memory)
		}
	})
	t.Run("nginx", func(t *testing.T) {
		const server = "/usr/sbin/nginx -g 'daemon off;'"
		if cpu, _ := inShell(t, 1, server); cpu.Limited.Workers != cpu.HostCPUs {
			t.Errorf("got %+v", cpu)
		}
		inShell(t, 0, "sed -i 's/worker_processes auto/worker_processes 1/' /etc/nginx/nginx.conf; "+server)
	})
}
