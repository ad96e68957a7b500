//go:build integration && slow

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning/tuningtest"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// prove tries the trouble, the control, and the trouble with its printed fix. try returns what the advising command
// found, and whether the trouble then happened.
func prove[T any](t *testing.T, rule finding.Name, trouble, control T, fixed func(fix string) T,
	try func(T) (found []finding.Finding, happened bool),
) {
	t.Helper()
	isRule := func(f finding.Finding) bool { return f.Rule == rule }
	found, happened := try(trouble)
	i := slices.IndexFunc(found, isRule)
	if i < 0 || !happened {
		t.Fatalf("with %v, the trouble happened: %v, and the findings are %+v", trouble, happened, found)
	}
	t.Log("the fix: ", found[i].Fix)
	for _, calm := range []T{control, fixed(found[i].Fix)} {
		if found, happened := try(calm); happened || slices.ContainsFunc(found, isRule) {
			t.Errorf("with %v, the trouble happened: %v, and the findings are %+v", calm, happened, found)
		}
	}
}

func (p textProof) prove(t *testing.T, try func(value string) ([]finding.Finding, bool)) {
	t.Helper()
	prove(t, p.rule, p.trouble, p.control, func(fix string) string {
		pattern := regexp.MustCompile(p.fix)
		match := pattern.FindStringSubmatchIndex(fix)
		if match == nil {
			t.Fatalf("the fix is %q", fix)
		}
		return string(pattern.ExpandString(nil, p.fixed, fix, match))
	}, try)
}

// with puts a value in a text's place for it, if it has one.
func with(text, value string) string {
	return strings.NewReplacer("%s", value, "%[1]s", value).Replace(text)
}

// runFilled runs a program that fills its memory or keeps its CPUs busy, and returns its record.
func runFilled(t *testing.T, p programProof, image string, s tuningtest.Settings) *result.Record {
	t.Helper()
	type fields map[string]any
	env, limits := maps.Clone(s.Env), fields{}
	env["FILL"] = "heap"
	if strings.Contains(fmt.Sprint(s), "MaxDirectMemorySize") {
		env["FILL"] = "direct"
	}
	if s.MemoryMiB > 0 {
		limits["memory"], limits["memory-swap"] = fmt.Sprint(s.MemoryMiB, "m"), fmt.Sprint(s.MemoryMiB, "m")
	}
	if p.cpus != "" {
		limits["cpus"] = p.cpus
	}
	c := fields{"name": "filled", "image": image, "args": s.Command, "env": env, "limits": limits, "expect": "none"}
	if p.workload != "" {
		c["workload"] = p.workload
		delete(c, "image")
	}
	if p.load != "" {
		c["steps"] = []fields{{"load": fields{"command": []string{"python3", "/fill/fill.py", p.load}}}}
	}
	file := testenv.Lab(t, "cases: ["+string(testenv.Must(json.Marshal(c))(t))+"]")
	run := cgrouplab(t, append([]string{"run", "--engine=docker", file}, strings.Fields(p.flags)...)...)
	if len(run.Records) != 1 {
		t.Fatal(run.Stderr)
	}
	r := run.Records[0]
	v := r.Observed
	t.Logf("%v ended as %v after %v ms and %v refaults, with %v anonymous and %v shared: %s %s", s, v["outcome"],
		v["duration_ms"], v["refaults"], v["memory_anon"], v["shmem"], r.Verdict, r.Reason)
	return r
}

// didItsWork reports whether a program that was not killed got as far as it was meant to.
func didItsWork(r *result.Record) bool {
	// Nothing here depends on its speed, so a busy host is the only error that does not invalidate the run.
	if r.Verdict == result.Error && !r.Busy {
		return false
	}
	return !slices.ContainsFunc(r.Timeline, func(e result.Event) bool {
		return e.Verdict == result.Fail
	}) && (r.Observed["running"].True() || r.Observed["exit_code"] == metric.Num(0) ||
		strings.Contains(r.Containers[0].Output, "heap out of memory"))
}

func TestProgramRulesComeTrue(t *testing.T) {
	cgrouplab(t, "images", "load", "gcpress", "--engine=docker").Want(t, 0)
	for _, p := range programProofs {
		t.Run(string(p.rule), func(t *testing.T) {
			image := "cgrouplab/" + p.workload
			if p.workload == "" {
				loadRuntimesImage(t)
				image = runtimesImage
			}
			trouble := settingsOf(p.trouble, p.memoryMiB)
			fixed := func(fix string) tuningtest.Settings { return trouble.With(t, fix) }
			prove(t, p.rule, trouble, settingsOf(p.control, p.memoryMiB), fixed,
				func(s tuningtest.Settings) ([]finding.Finding, bool) {
					found := explainSettings(t, image, s, p.cpus)
					if idle := s; p.byRunning {
						if p.workload != "" {
							idle.Command = []string{"-live=1MiB", "-for=1m", "-rate=1MiB"}
						}
						found = checkSettings(t, image, idle, p.cpus)
					}
					r := runFilled(t, p, image, s)
					if !p.happened(r.Observed) && !didItsWork(r) {
						t.Errorf("%v: %s %s\n%s", s, r.Verdict, r.Reason, r.Containers[0].Output)
					}
					return found.Findings, p.happened(r.Observed)
				})
		})
	}
}

// attempt runs the engine's command line, and reports whether it succeeded.
func (e plainEngine) attempt(args ...string) bool {
	cmd := exec.Command(e.name, args...)
	cmd.Env = append(testenv.Command(e).Env, e.variables...)
	return cmd.Run() == nil
}

func (e plainEngine) outcomeOf(name string) outcome {
	o := outcome{output: e.cli("logs", name), bytesRead: func() int { return e.bytesRead(name) }}
	testenv.Must(fmt.Sscan(e.cli("inspect", "--format={{.State.ExitCode}} {{.HostConfig.Memory}}", name), &o.exitCode,
		&o.memoryLimit))(e)
	return o
}

// bytesRead asks the process, because cgroup v1 may count no I/O until some cgroup has had a limit on the disk.
func (e plainEngine) bytesRead(name string) int {
	pid := strings.TrimSpace(e.cli("inspect", "--format={{.State.Pid}}", name))
	_, rest, _ := strings.Cut(string(testenv.Must(os.ReadFile("/proc/"+pid+"/io"))(e)), "read_bytes:")
	var bytes int
	testenv.Must(fmt.Sscan(rest, &bytes))(e)
	return bytes
}

func TestRunLineRulesComeTrue(t *testing.T) {
	cgrouplab(t, "images", "load", "memhog", "--engine=docker").Want(t, 0)
	for _, p := range runLineProofs {
		t.Run(string(p.rule), func(t *testing.T) {
			e := plainEngine{T: t, name: "docker"}
			p.prove(t, func(value string) ([]finding.Finding, bool) {
				line, o := "--network=none --name=proof "+with(p.text, value), outcome{exitCode: -1}
				if e.attempt(append([]string{"create"}, strings.Fields(line)...)...) {
					defer e.cli("rm", "--force", "proof")
					e.attempt("start", "--attach", "proof")
					o = e.outcomeOf("proof")
				}
				return explainText(t, "docker run "+line).Findings, p.happened(o)
			})
		})
	}
}

func TestWatchRulesComeTrue(t *testing.T) {
	for _, p := range watchProofs {
		t.Run(string(p.rule), func(t *testing.T) {
			e := plainEngine{T: t, name: "docker"}
			if p.host != "" {
				e = plainEngine{t, "podman", []string{exposeEngine(t, startVM(t, p.host), "podman")}}
			}
			e.cgrouplab("images", "load", "memhog", "cpuspin", "forker").Want(t, 0)
			p.prove(t, func(value string) ([]finding.Finding, bool) {
				flags := ""
				if p.parent != "" {
					var remove func() error
					flags, remove = makeParent(t, with(p.parent, value))
					defer remove()
				}
				for name, line := range map[string]string{"proof": with(p.text, value), "sibling": p.sibling} {
					if line != "" {
						e.cli(strings.Fields("run --detach --network=none --name=" + name + " " + flags + line)...)
						defer e.cli("rm", "--force", name)
						defer e.attempt("kill", name)
						e.waitUntilSteady(name)
					}
				}
				r := e.cgrouplab("watch", "proof", "--for=3s").Want(t, 0).Records[0]
				o := e.outcomeOf("proof")
				o.Values = r.Observed
				o.execFailed = p.exec != "" && !e.attempt(strings.Fields("exec proof "+p.exec)...)
				var found []finding.Finding
				for _, f := range r.Findings {
					found = append(found, finding.Finding{Rule: finding.Name(f.Rule), Fix: f.Fix, Evidence: f.Evidence})
				}
				return found, p.happened(o)
			})
		})
	}
}

// waitUntilSteady waits until a workload has said nothing new for a second or, if it is silent, has made no process.
func (e plainEngine) waitUntilSteady(name string) {
	last, changed := "", time.Now()
	until(e.T, name+" has taken what it can", func() bool {
		state := strings.Join(slices.Compact(strings.Split(e.cli("logs", name), "\n")), "\n")
		if state == "" {
			state = e.cli("stats", "--no-stream", "--format={{.PIDs}}", name)
		}
		if state != last {
			last, changed = state, time.Now()
		}
		return time.Since(changed) > time.Second
	})
}

func TestPodRulesComeTrue(t *testing.T) {
	for _, p := range podProofs {
		t.Run(string(p.rule), func(t *testing.T) {
			p.prove(t, func(value string) ([]finding.Finding, bool) {
				pod := "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: " + with(p.text, value) + "}"
				lab := fmt.Sprintf("cases: [{name: proof, timeout: 4m, expect: none, %s, manifests: {web: %s, %s}}]",
					p.keys, pod, p.others)
				r := cgrouplab(t, "run", testenv.Lab(t, lab)).Want(t, 0).Records[0]
				return explainText(t, pod).Findings, p.happened(r.Observed)
			})
		})
	}
}
