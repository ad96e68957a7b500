package why

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var (
	noon        = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	id, otherID = strings.Repeat("a1", 32), strings.Repeat("b2", 32)
)

func second(n float64) time.Time { return noon.Add(time.Duration(n * float64(time.Second))) }

// report returns the lines of an OOM kill in a cgroup whose processes are 100 and 101. limitOf is "" for the machine.
func report(cgroup, limitOf string, victim int) []string {
	limit, constraint, prefix := "", "CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,global_oom", "Out"
	if limitOf != "" {
		limit, prefix = "memory: usage 65536kB, limit 65536kB, failcnt 9", "Memory cgroup out"
		constraint = "CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=" + limitOf
	}
	return []string{
		"java invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0", limit,
		"memory+swap: usage 65536kB, limit 131072kB, failcnt 0",
		"[  pid  ]   uid  tgid total_vm      rss pgtables_bytes swapents oom_score_adj name",
		"[    100]     0   100      600      200    45056        0             0 sh",
		"[    101]     0   101   314568    16000   147456        0             0 java",
		fmt.Sprintf("oom-kill:constraint=%s,task_memcg=%s,task=java,pid=%d,uid=0", constraint, cgroup, victim),
		fmt.Sprintf("%s of memory: Killed process %d (java) total-vm:1258272kB, anon-rss:61440kB, file-rss:1024kB, "+
			"shmem-rss:1024kB, UID:0 pgtables:144kB oom_score_adj:0", prefix, victim),
	}
}

func stamped(stamp string, lines []string) string {
	return stamp + " " + strings.Join(lines, "\n"+stamp+" ") + "\n"
}

func journal(at float64, lines ...string) string {
	return stamped(second(at).Format(time.RFC3339Nano)+" node-1 kernel:", lines)
}

func parseKernel(t *testing.T, text string) *KernelLog {
	t.Helper()
	log, err := ParseKernelLog("kernel.log", []byte(text), second(3600))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func TestEachFormOfKernelLog(t *testing.T) {
	cgroup := "/system.slice/docker-" + id + ".scope"
	for stamp, want := range map[string]time.Time{
		"[12345.678901]":                           {},
		"<3>[   12.678901]":                        {},
		"[Wed Mar  4 12:00:00 2026]":               noon,
		"Mar 04 12:00:00 host kernel:":             noon,
		"Dec 31 12:00:00.250000 host kernel:":      time.Date(2025, 12, 31, 12, 0, 0, 25e7, time.UTC),
		"2026-03-04T13:00:00+0100 host kernel:":    noon,
		"2026-03-04T12:00:00,500000+00:00":         second(0.5),
		"2026-03-04T07:00:00.5-05:00 host kernel:": second(0.5),
	} {
		text := stamped(stamp, report(cgroup, cgroup, 101))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n"), wide} {
			kills := parseKernel(t, saved).kills[id]
			if len(kills) != 1 || !kills[0].at.Equal(want) || kills[0].limit != 64<<20 || kills[0].size != 62<<20 ||
				kills[0].process != "java" || kills[0].limitOf != cgroup || len(kills[0].pids) != 2 {
				t.Errorf("%s: got %+v", stamp, kills)
			}
		}
	}
	if _, err := ParseKernelLog("pods.yaml", []byte("kind: Pod\n"), noon); err == nil {
		t.Error("a manifest was taken for a kernel's log")
	}
}

func TestAReportOfLinux4(t *testing.T) {
	kills := parseKernel(t, stamped("[9.5]", []string{
		"Task in /docker/" + id + " killed as a result of limit of /docker",
		"memory: usage 1024kB, limit 1024kB, failcnt 3",
		"Memory cgroup out of memory: Kill process 7 (a b) score 900 or sacrifice child",
		"Killed process 7 (a b), UID 0, total-vm:9000kB, anon-rss:1000kB, file-rss:24kB",
	})).kills[id]
	if len(kills) != 1 || (&subject{id: id}).causeOf(kills[0]) != ParentLimit || kills[0].size != 1<<20 {
		t.Errorf("got %+v", kills)
	}
}

func TestWhatAKernelLogRulesOut(t *testing.T) {
	e := ending{subject: &subject{id: id}, startedAt: second(10), at: second(20)}
	covering := journal(0, "booted") + journal(30, "later")
	for text, want := range map[string]bool{
		covering: true,
		strings.ReplaceAll(journal(-9, "booting"), "node-1", "localhost") + covering: true,
		covering + journal(31, report("/docker/"+otherID, "", 101)...):               true,
		covering + journal(31, report("/docker/"+id, "", 101)...):                    false,
		// The kernel has left out the report, and only names the victim.
		covering + journal(31, report("", "", 101)[7]): false,
		journal(15, "first") + journal(30, "later"):    false,
		journal(0, "booted"):                           false,
		"[1.5] booted\n":                               false,
	} {
		if got := parseKernel(t, text).rulesOutKill(e, "", time.Time{}); got != want {
			t.Errorf("got %t for:\n%s", got, text)
		}
	}
}

func TestOnlyItsOwnNodesLogRulesOutAKill(t *testing.T) {
	e := ending{subject: &subject{id: id}, startedAt: second(10), at: second(20)}
	of := func(host, text string) string { return strings.ReplaceAll(text, "node-1", host) }
	quiet, closing := journal(0, "booted"), second(30).Format("2006-01-02T15:04:05-0700")
	covering := quiet + journal(30, "later")
	for name, test := range map[string]struct {
		files []string
		want  bool
	}{
		"its own":                 {[]string{covering}, true},
		"another's":               {[]string{of("node-10", covering)}, false},
		"both":                    {[]string{of("node-2", covering), covering}, true},
		"both in one file":        {[]string{quiet + of("node-2", covering)}, false},
		"one that says its end":   {[]string{quiet + closing}, true},
		"and its node":            {[]string{of("localhost", quiet) + closing + " node-1"}, true},
		"and another node":        {[]string{of("localhost", quiet) + closing + " node-2"}, false},
		"nothing but an end":      {[]string{closing + " node-1"}, false},
		"dmesg, and another file": {[]string{strings.ReplaceAll(covering, "node-1 kernel:", "a b"), "[1.5] a"}, false},
	} {
		var log *KernelLog
		for _, text := range test.files {
			log = parseKernel(t, text).With(log)
		}
		if got := log.rulesOutKill(e, "node-1.example.test", time.Time{}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// Whatever is cut from a log, no kill may take the cgroup of one report and the victim of another's container.
func TestLinesThatAreLostNeverInventAKill(t *testing.T) {
	random := rand.New(rand.NewPCG(29, 1))
	for range 500 {
		var kept []string
		for _, line := range append(report("/docker/"+id, "/docker/"+id, 100), report("/docker/"+otherID, "", 101)...) {
			if random.IntN(4) > 0 {
				kept = append(kept, line)
			}
		}
		log := parseKernel(t, journal(0, kept...))
		for container, victim := range map[string]int{id: 100, otherID: 101} {
			if kills := log.kills[container]; len(kills) > 1 || kills != nil && kills[0].pid != victim {
				t.Fatalf("got %+v from:\n%s", kills, strings.Join(kept, "\n"))
			}
		}
	}
}

func FuzzParseKernelLog(f *testing.F) {
	f.Add(journal(0, report("/docker/"+id, "/docker", 100)...))
	f.Fuzz(func(t *testing.T, text string) {
		log, err := ParseKernelLog("kernel.log", []byte(text), noon)
		if err == nil && len(log.kills[id]) > strings.Count(strings.Join(strings.Fields(text), " "),
			"Killed process") &&
			!strings.ContainsRune(text, 0) {
			t.Errorf("got %+v", log.kills[id])
		}
	})
}
