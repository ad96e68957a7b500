//go:build integration

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// withheld holds, for each lab, the flags that choose a case whose claim rests on a
// limit, and a host that can show it. The labs without flags have no such claim.
var withheld = map[string]string{
	"exec-oom":      "--case=greedy*",
	"exit-137":      "--case=out*",
	"gc-thrash":     "--case=leak",
	"gomemlimit":    "--case=limit",
	"latency":       "--case=limited",
	"limits":        "--case=512m*",
	"live-update":   "--case=still*",
	"nodes":         "--case=*",
	"oom":           "--case=over*",
	"page-cache":    "--case=*tmpfs",
	"pids":          "--case=limit-32",
	"throttle":      "--case=two*",
	"shm":           "--case=above*",
	"disk-limit":    "--case=direct",
	"nofile":        "--case=high",
	"kernel-memory": "--case=*low?limit",
	"zombies":       "--case=without-init",

	"cpu-shares":      "--case=one-asks --host=vm:v2",
	"gomaxprocs":      "--case=2.1* --host=vm:v2 --engine=docker",
	"live-gomaxprocs": "--case=unset --host=vm:v2",
	"memory-high":     "--case=high --host=vm:v2",
	"parent-quota":    "--case=*parent?go=1.26 --host=vm:v2",
	"rootless":        "--case=systemd --host=vm:v2",
	"swap":            "--case=*alone --host=vm:v2",
	"systemd-quota":   "--case=systemd --host=vm:v2",

	// Without a CPU limit, cAdvisor has no series of throttled periods, so the other cases end in error, not in fail.
	"k8s-dashboards": "--case=spike --repeat=1 --host=vm:v2",
	"dirty-pages":    "--case=buffered --host=vm:v1",
	"k8s-eviction":   "--case=*larger* --host=vm:v2",
	"k8s-gomaxprocs": "--go=1.26 --host=vm:v2",
	"k8s-limits":     "--case=25m* --host=vm:v2",
	"k8s-mistakes":   "--case=gomemlimit-above* --host=vm:v2",
	"k8s-oom":        "--case=child-over-limit --host=vm:v2",
	"k8s-qos":        "--case=limits-only --host=vm:v2",
	"k8s-resize":     "--case=more-cpu --host=vm:v2",
	"k8s-scheduling": "--case=*requests --host=vm:v2",

	"runtimes":       "", // TestRuntimes has its images, and withholds its limits
	"health":         "",
	"k8s-conditions": "",
	"k8s-drain":      "",
	"k8s-probes":     "",
}

// withoutLimits returns a lab's text as if an engine had dropped every limit.
func withoutLimits(t *testing.T, text string) string {
	var strip func(n *yaml.Node)
	strip = func(n *yaml.Node) {
		for _, key := range append([]string{"cgroup-conf", "resources", "GOMEMLIMIT", "device-write-bps"},
			limits.Updatable()...) {
			if yamltree.Get(n, "nodes") == nil { // a cluster's memory is no limit
				*n = *yamltree.Without(n, key)
			}
		}
		for _, child := range n.Content {
			strip(child)
		}
		// An update has to change something.
		for _, limits := range yamltree.Pairs(yamltree.Get(n, "update")) {
			*limits = *yamltree.Nest([]string{"pids-limit"}, yamltree.Text("999", 0))
		}
	}
	whole := testenv.Must(yamltree.Parse([]byte(text)))(t)[0]
	strip(whole)
	return string(testenv.Must(yaml.Dump(whole))(t))
}

// echoes are the labs whose claim is just what a limit becomes in the kernel's files.
var echoes = []string{"limits", "live-update", "nodes", "systemd-quota", "k8s-limits"}

// failsOnAnEffect reports whether a check failed on more than a limit's being absent.
func failsOnAnEffect(c result.Check) bool {
	for name := range c.Seen {
		o, _ := metric.Describe(name)
		limit, ofCgroup := metric.Find(o.Name, metric.CgroupMetrics)
		if o.Name != "engine_memory_max" && (!ofCgroup || limit.Type != metric.Exact) {
			return c.Verdict == result.Fail
		}
	}
	return false
}

var calculatesWithQuota = regexp.MustCompile(`(?m)^ +- .*\* cpu_quota_us.*\n`)

func wantFailureWithoutLimits(t *testing.T, inVMs bool) {
	for _, name := range lab.Shipped() {
		flags, listed := withheld[name]
		if !listed {
			t.Errorf("add %s to the labs whose limits are withheld", name)
		}
		if flags != "" && strings.Contains(flags, "vm:") == inVMs {
			t.Run(name, func(t *testing.T) {
				// A check that calculates with a limit would keep the case from starting, so the kernel is to judge the
				// rest.
				text := calculatesWithQuota.ReplaceAllString(shipped(t, name), "")
				file := testenv.File(t, name+".yaml", withoutLimits(t, text))
				run := cgrouplab(t, slices.Concat([]string{"run", file}, strings.Fields(flags))...).Want(t, 1)
				last := run.Records[len(run.Records)-1]
				if last.Verdict != result.Fail ||
					!slices.Contains(echoes, name) && !slices.ContainsFunc(last.Checks, failsOnAnEffect) {
					t.Errorf("%s ended in %s: %s", last.Case, last.Verdict, last.Reason)
				}
			})
		}
	}
}

func TestLabsFailWithoutTheirLimits(t *testing.T) { wantFailureWithoutLimits(t, false) }
