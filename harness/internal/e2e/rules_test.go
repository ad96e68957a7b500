package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// This file lists, for each error and warning about a running program, how to make its trouble happen. The slow tests
// in rules_slow_test.go run each three times: with the trouble, as a control, and with the fix that was printed.

// A programProof is for a rule about a program's own settings.
type programProof struct {
	rule finding.Name
	// trouble and control are variables and a command. The program is in the image of runtimes unless it is a workload.
	trouble, control, workload string
	memoryMiB                  int64
	cpus                       string
	// load is the argument of fill.py, and flags are for run.
	load, flags string
	// byRunning says that only check-image can see it.
	byRunning bool
	happened  func(metric.Values) bool
}

func wasOOMKilled(v metric.Values) bool { return v["oom_kills"].Float() > 0 }

// ranOutOfMemory also counts a program that has filled its limit with memory that cannot be evicted, and has re-read
// file pages that total four times the limit. The kernel kills nothing while it can still evict the program's own code,
// and that can outlast the run.
func ranOutOfMemory(v metric.Values) bool {
	limit := v["memory_max"].Float()
	isFull := v["memory_anon"].Float()+v["shmem"].Float() > 0.9*limit
	return wasOOMKilled(v) || isFull && v["refaults"].Float()*4096 > 4*limit
}

func didNotStart(v metric.Values) bool {
	return v["exit_code"].Float() != 0 && v["memory_peak"].Float() < 32<<20
}

func threadsWaited(v metric.Values) bool {
	return v["throttled_ms"].Float() > 0.4*v["duration_ms"].Float()
}

func countedTheHost(v metric.Values) bool { return v["gomaxprocs"].Float() == 4 && threadsWaited(v) }

const (
	java8, java17, java25  = "/opt/jdk8/bin/java", "java", "/opt/jdk25/bin/java"
	node18, node22, node24 = "node", "/opt/node22/bin/node", "/opt/node24/bin/node"

	fillJava, fillNode, fillDotNet = " -cp /fill Fill", " /fill/fill.js", " /opt/dotnet/dotnet /fill/fill.dll"

	postgres = "env setpriv --reuid=postgres --regid=postgres --clear-groups /usr/lib/postgresql/15/bin/postgres -D " +
		"/db -k /tmp -c fsync=off"
	churn = " -live=40MiB -garbage=300MiB -rate=150MiB"
)

var programProofs = []programProof{
	{
		rule: finding.HeapTooLarge, memoryMiB: 200, happened: ranOutOfMemory,
		trouble: "JAVA_TOOL_OPTIONS=-Xmx2g JAVA_OPTS=-Xmx64m " + java8 + fillJava,
		control: "JAVA_TOOL_OPTIONS=-Xmx64m " + java8 + fillJava,
	},
	{
		rule: finding.HeapTooLarge, memoryMiB: 256, happened: ranOutOfMemory,
		trouble: node24 + " --max-old-space-size=2048" + fillNode + " --max-old-space-size=64",
		control: node24 + " --max-old-space-size=64" + fillNode + " --max-old-space-size=2048",
	},
	{
		rule: finding.HeapTooLarge, memoryMiB: 256, happened: ranOutOfMemory,
		trouble: "DOTNET_GCHeapHardLimit=200000000" + fillDotNet, control: fillDotNet,
	},
	{
		rule: finding.CacheTooLarge, memoryMiB: 128, load: "redis", happened: ranOutOfMemory,
		trouble: "redis-server --maxmemory 512mb", control: "redis-server --maxmemory 64mb",
	},
	{
		rule: finding.CacheTooLarge, memoryMiB: 128, load: "memcached", happened: ranOutOfMemory,
		trouble: "memcached -u nobody -m 512", control: "memcached -u nobody",
	},
	{
		rule: finding.CacheTooLarge, memoryMiB: 256, load: "postgres", happened: ranOutOfMemory,
		trouble: postgres + " -c shared_buffers=1GB", control: postgres + " -c shared_buffers=32MB",
	},
	{
		rule: finding.CacheUnbounded, memoryMiB: 128, load: "redis", happened: ranOutOfMemory,
		trouble: "/opt/valkey/bin/valkey-server --port 6379", control: "/opt/valkey/bin/valkey-server --maxmemory 64mb",
	},
	{
		rule: finding.MemoryBudget, memoryMiB: 256, happened: ranOutOfMemory,
		trouble: java17 + " -Xmx200m -XX:MaxDirectMemorySize=200m" + fillJava,
		control: java17 + " -Xmx100m -XX:MaxDirectMemorySize=100m" + fillJava,
	},
	{
		rule: finding.MemoryBudget, memoryMiB: 400, byRunning: true, happened: ranOutOfMemory,
		trouble: "WORKERS=4 NODE_OPTIONS=--max-old-space-size=160 " + node18 + fillNode,
		control: "WORKERS=1 NODE_OPTIONS=--max-old-space-size=160 " + node18 + fillNode,
	},
	{
		rule: finding.MemoryBudget, memoryMiB: 200, happened: ranOutOfMemory,
		trouble: node22 + fillNode, control: node22 + " --max-old-space-size=100" + fillNode,
	},
	{
		rule: finding.RuntimeRefuses, memoryMiB: 256, happened: didNotStart,
		trouble: java25 + " -Xms1g -Xmx128m" + fillJava, control: java25 + " -Xms64m -Xmx128m" + fillJava,
	},
	{
		rule: finding.RuntimeRefuses, memoryMiB: 256, happened: didNotStart,
		trouble: node22 + " --max-old-space-size=128m" + fillNode, control: node22 + " --max-old-space-size=128" +
			fillNode,
	},
	{
		rule: finding.JVMIgnoresLimits, memoryMiB: 200, happened: ranOutOfMemory,
		trouble: java25 + " -XX:-UseContainerSupport" + fillJava, control: java25 + " -XX:+UseContainerSupport" +
			fillJava,
	},
	{
		rule: finding.TooManyWorkers, memoryMiB: 256, cpus: "1", load: "http", happened: threadsWaited,
		trouble: "gunicorn --chdir /fill -w 4 fill:app", control: "gunicorn --chdir /fill --workers=1 fill:app",
	},
	{
		rule: finding.GoMemLimitUnreadable, workload: "gcpress", memoryMiB: 128, happened: didNotStart,
		trouble: "GOMEMLIMIT=100Mi" + churn, control: "GOMEMLIMIT=90MiB" + churn,
	},
	{
		rule: finding.GoMemLimitHigh, workload: "gcpress", memoryMiB: 72, happened: ranOutOfMemory,
		trouble: "GOMEMLIMIT=80MiB" + churn, control: "GOMEMLIMIT=56MiB" + churn,
	},
	{
		rule: finding.GoMemLimitUnset, workload: "gcpress", memoryMiB: 72, byRunning: true, happened: ranOutOfMemory,
		trouble: churn, control: "GOMEMLIMIT=56MiB" + churn,
	},
	{
		rule: finding.GoMemLimitLow, workload: "gcpress", memoryMiB: 128,
		happened: func(v metric.Values) bool { return v["gc_cycles"].Float() > 100 },
		trouble:  "GOMEMLIMIT=100" + churn, control: "GOMEMLIMIT=100MiB" + churn,
	},
	{
		rule: finding.GoMaxProcsHigh, workload: "cpuspin", cpus: "1", happened: threadsWaited,
		trouble: "GOMAXPROCS=4", control: "GOMAXPROCS=1",
	},
	{
		rule: finding.GoIgnoresCPULimit, workload: "cpuspin", cpus: "1", flags: "--host=vm:v1,cpus=4",
		happened: countedTheHost, trouble: "GODEBUG=containermaxprocs=0", control: "GOMAXPROCS=2",
	},
	{
		rule: finding.Go125OnV1, workload: "cpuspin", cpus: "1", flags: "--host=vm:v1,cpus=4 --go=1.25",
		happened: countedTheHost, trouble: "GOGC=100", control: "GOGC=100 GOMAXPROCS=2",
	},
}

// A textProof is for a rule whose fix changes one place, which is %s, in a run line or a manifest.
type textProof struct {
	rule                   finding.Name
	text, trouble, control string
	// fix is a pattern that the printed fix has to match, and fixed is what then goes in that place.
	fix, fixed string
}

// An outcome is what became of a container that was started with an engine's own command line.
type outcome struct {
	// Values are those that watch saw, if it was run.
	metric.Values
	// exitCode is -1 if the engine refused it.
	exitCode, memoryLimit int
	output                string
	execFailed            bool
	// bytesRead returns what the main process of a container on this machine has read from disks.
	bytesRead func() int
}

// A containerProof is a line of docker run.
type containerProof struct {
	textProof
	// host is a VM to run it in with podman, and parent holds the limits of a parent cgroup, which may have the %s.
	host, parent string
	// sibling is the line of another container under that parent, and exec a command to run in it after watch.
	sibling, exec string
	happened      func(outcome) bool
}

func endedWith137(o outcome) bool   { return o.exitCode == 137 }
func execFailed(o outcome) bool     { return o.execFailed }
func lacksItsMemory(o outcome) bool { return !strings.Contains(o.output, "allocated 48") }
func wasThrottled(o outcome) bool   { return o.Values["nr_throttled"].Float() >= 2 }

const (
	under64m = "-m 64m --memory-swap=64m "
	underS   = "--memory=%[1]s --memory-swap=%[1]s "
	hog48    = "cgrouplab/memhog -max=48MiB -step=4MiB -every=1ms"
	spin     = "cgrouplab/cpuspin -for=1m"
)

var runLineProofs = []containerProof{
	{textProof: textProof{
		finding.ShmOutgrows, under64m + "--shm-size=%s cgrouplab/memhog -file=/dev/shm/f -every=1ms", "200m", "32m",
		`make it (\d+m)`, "$1",
	}, happened: endedWith137},
	{textProof: textProof{
		finding.TmpfsOutgrows, under64m + "--tmpfs /data:%s cgrouplab/memhog -file=/data/f -every=1ms", "rw",
		"size=32m",
		`give it (size=\d+m)`, "$1",
	}, happened: endedWith137},
	{textProof: textProof{
		finding.EngineRefuses, "--memory-reservation=%s " + hog48, "4m", "8m", `at least (\w+)`, "$1",
	}, happened: func(o outcome) bool { return o.exitCode < 0 }},
	{textProof: textProof{
		finding.EngineRefuses, "--cpu-period=%s " + hog48, "500", "50000", `at least (\w+)`, "$1",
	}, happened: func(o outcome) bool { return o.exitCode < 0 }},
	{textProof: textProof{
		finding.FlagAfterImage, "%s", hog48 + " --memory=64m", "-m 128m " + hog48, "move it before the image",
		"--memory=64m " + hog48,
	}, happened: func(o outcome) bool { return o.memoryLimit == 0 }},
}

const newMemory, newCPUs = `--memory=(\w+)`, `--cpus=([\d.]+)`

var twoBusyThreads = textProof{
	finding.MoreThreadsThanQuota, "--cpus=1 " + spin + " -threads=%s", "2", "1", `to (\d+)`, "$1",
}

var watchProofs = []containerProof{
	{textProof: textProof{finding.OOMKilled, underS + hog48, "32m", "100m", newMemory, "$1"}, happened: endedWith137},
	{
		textProof: textProof{finding.ChildOOMKilled, underS + hog48 + " -child -hold=1m", "32m", "100m", newMemory,
			"$1"},
		happened: lacksItsMemory,
	},
	{
		textProof: textProof{
			finding.StoppedAtMemoryLimit, underS + "--oom-kill-disable " + hog48 + " -hold=1m", "32m", "100m",
			newMemory, "$1",
		},
		host: "vm:v1", happened: lacksItsMemory,
	},
	{
		textProof: textProof{finding.MemoryNearLimit, underS + hog48 + " -hold=1m", "54m", "100m", newMemory, "$1"},
		exec:      "/memhog -max=20MiB", happened: execFailed,
	},
	{
		textProof: textProof{finding.ParentNearLimit, hog48 + " -hold=1m", "106m", "200m", `limit to (\w+)`, "$1"},
		parent:    "memory=%s", sibling: hog48 + " -hold=1m", exec: "/memhog -max=60MiB", happened: execFailed,
	},
	{
		textProof: textProof{
			finding.Thrashing, underS + hog48 + " -file=/tmp/file -rereads=100000", "32m", "100m", newMemory, "$1",
		},
		happened: func(o outcome) bool { return o.bytesRead() > 48<<20 },
	},
	{
		textProof: textProof{
			finding.AboveMemoryHigh, "--cgroup-conf=memory.high=%s " + hog48 + " -hold=1m", "32M", "100M", `high to (\w+)`, "$1",
		},
		host: "vm:v2", happened: lacksItsMemory,
	},
	{
		textProof: textProof{
			finding.ShmFull, "--shm-size=%s " + hog48 + " -file=/dev/shm/a -hold=1m", "50m", "80m", `size=(\w+)`, "$1",
		},
		exec: "/memhog -file=/dev/shm/b -max=10MiB", happened: execFailed,
	},
	{
		textProof: textProof{
			finding.PidsNearLimit, "--pids-limit=%s cgrouplab/forker -max=60 -hold=1m", "50", "200", `limit=(\d+)`, "$1",
		},
		exec: "/forker -max=1", happened: execFailed,
	},
	{
		textProof: textProof{finding.Throttled, "--cpus=%s " + spin + " -threads=1", "0.5", "2", newCPUs, "$1"},
		happened:  wasThrottled,
	},
	{
		textProof: textProof{
			finding.ThrottledAtLowUse, "--cpus=%s " + spin + " -threads=1 -burst=200ms", "0.4", "2", newCPUs, "$1",
		},
		happened: wasThrottled,
	},
	{textProof: twoBusyThreads, happened: func(o outcome) bool { return threadsWaited(o.Values) }},
	// On v2 the rule also reads pressure.
	{textProof: twoBusyThreads, host: "vm:v2", happened: func(o outcome) bool { return threadsWaited(o.Values) }},
	{
		textProof: textProof{finding.ParentQuota, spin + " -threads=1", "0.5", "2", `limit to (\d+)`, "$1"},
		parent:    "cpus=%s", happened: func(o outcome) bool { return o.CPUsUsed().Float() < 0.6 },
	},
	{
		textProof: textProof{
			finding.DiskLimit, "%s cgrouplab/memhog -file=/tmp/file -max=1MiB -rereads=1000000 -direct",
			"--device-read-bps=/dev/vda:4mb", "--device-read-bps=/dev/vda:4000gb", "remove the limit", "",
		},
		host: "vm:v2", happened: func(o outcome) bool { return o.PerSecond("io_read_bytes").Float() < 6<<20 },
	},
}

// A podProof is the spec of a pod called web, with the other keys of its case on a cluster.
type podProof struct {
	textProof
	others, keys string
	happened     func(metric.Values) bool
}

var podProofs = []podProof{
	{
		textProof: textProof{
			finding.EmptyDirOutgrows, `{restartPolicy: Never, volumes: [{name: data, emptyDir: {medium: Memory, %s}}], containers: [{name: app, image: memhog, args: [-file=/data, -step=2MiB, -every=20ms], resources: {limits: {memory: 64Mi}}, volumeMounts: [{name: data, mountPath: /data}]}]}`,
			"sizeLimit: 256Mi", "sizeLimit: 32Mi", `(sizeLimit: \w+)`, "$1",
		},
		keys:     `cluster: {nodes: 1}, steps: [{wait: 'pod("web").phase == "Failed" && pod("web").oom_kills >= 0'}]`,
		happened: func(v metric.Values) bool { return v[`pod("web").oom_kills`].Float() > 0 },
	},
	{
		textProof: textProof{
			finding.LivenessSooner, `{restartPolicy: Never, containers: [{name: app, image: health, startupProbe: {httpGet: {path: /startupz, port: 8080}, periodSeconds: 1, failureThreshold: 60}, readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 2, failureThreshold: 5}, livenessProbe: {httpGet: {path: /livez, port: 8080}, periodSeconds: 2, %s}}]}`,
			"failureThreshold: 1", "failureThreshold: 9", `(failureThreshold: \d+)`, "$1",
		},
		keys: `cluster: {nodes: 1}, steps: [{wait: 'pod("web").ready'}, {get: "http://web:8080/stall?on=true"}, {wait: 'not pod("web").running && pod("web").reported.ready_failed >= 0'}]`,
		// It was killed before its readiness probe had failed often enough to take it out of service.
		happened: func(v metric.Values) bool { return v[`pod("web").reported.ready_failed`].Float() < 5 },
	},
	{
		textProof: textProof{
			finding.HeapAboveRequest, `{containers: [{name: app, image: memhog, args: [-max=140MiB, -hold=5m], env: [{name: GOMEMLIMIT, value: 160MiB}], resources: {requests: {memory: %s}}}]}`,
			"10Mi", "200Mi", `request to (\w+)`, "$1",
		},
		others:   `other: {apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: memhog, args: [-max=40MiB, -hold=5m], resources: {requests: {memory: 10Mi}}}]}}, ballast: {apiVersion: v1, kind: Pod, spec: {priorityClassName: system-node-critical, containers: [{name: app, image: memhog, args: [-max=520MiB, -step=130MiB, -every=0s, -hold=5m]}]}}`,
		keys:     `cluster: {nodes: 1, memory: 1536Mi, kubelet: {evictionHard: {memory.available: 900Mi}}}, steps: [{wait: 'pod("web").allocated == 140*MiB && pod("other").allocated == 40*MiB'}, {start: ballast}, {wait: len(evicted) >= 1}]`,
		happened: func(v metric.Values) bool { return v["evicted"].Items()[0] == "web" },
	},
}

func TestEachErrorAndWarningHasAProof(t *testing.T) {
	proven := map[finding.Name]bool{}
	for _, p := range programProofs {
		proven[p.rule] = true
	}
	for _, p := range slices.Concat(runLineProofs, watchProofs) {
		proven[p.rule] = true
	}
	for _, p := range podProofs {
		proven[p.rule] = true
	}
	for _, rule := range finding.Rules {
		if rule.Severity != finding.Advice && !rule.IsAboutAdmission && !proven[rule.Name] {
			t.Errorf("add a proof for %s", rule.Name)
		}
	}
}
