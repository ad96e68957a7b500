package explain

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func TestAHeapSettingHasToFitTheLimit(t *testing.T) {
	const limited = "resources: {limits: {memory: 500Mi}}\n"
	env := func(name, value string) string { return "env: [{name: " + name + ", value: '" + value + "'}]\n" }
	for keys, rule := range map[string]string{
		env("JAVA_TOOL_OPTIONS", "-Xmx1g"):                                    "heap-too-large",
		env("JAVA_TOOL_OPTIONS", "-Xmx1g -Xmx300m"):                           "",
		env("JAVA_TOOL_OPTIONS", "-Xmx1g") + "args: [-Xmx300m]":               "heap-too-large",
		env("JAVA_TOOL_OPTIONS", "-Xmx1g") + "args: [java, -Xmx300m]":         "",
		env("_JAVA_OPTIONS", "-Xmx1g") + "args: [-Xmx300m]":                   "heap-too-large",
		env("ES_JAVA_OPTS", "-Dhome=$(UNKNOWN) -Xmx512000k"):                  "heap-too-large",
		env("JAVA_OPTS", "-XX:MaxRAMPercentage=95.0"):                         "memory-budget",
		env("JAVA_OPTS", "-XX:MaxRAMPercentage=75"):                           "",
		env("JAVA_OPTS", "-XX:MaxRAMPercentage=100 -Xmx300m"):                 "",
		env("NODE_OPTIONS", "--max-old-space-size=500"):                       "heap-too-large",
		env("NODE_OPTIONS", "--max-old-space-size=375"):                       "",
		"command: [sh, -c, 'exec node --max_old_space_size=2048 main.js']":    "heap-too-large",
		"args: [-Xmx$(MB)m]\nenv: [{name: MB, valueFrom: " + limitInMi + "}]": "heap-too-large",
		env("HEAP", "2g") + "args: [sh, -c, 'java -Xmx${HEAP} -jar a.jar']":   "heap-too-large",
		"args: [sh, -c, 'java -Xmx2g -jar a.jar && java -Xmx99m -jar b.jar']": "heap-too-large",
		"args: [sh, -c, \"java -Xmx2g \\\\\\n -Xmx99m -jar a.jar\"]":          "",
		"args: [java, -Xms1g]":                                                "heap-too-large",
		"args: [java, -Xms99m]":                                               "",
		env("GOMEMLIMIT", "475MiB"):                                           "gomemlimit-high",
		env("GOMEMLIMIT", "499MiB"):                                           "gomemlimit-high",
		env("GOMEMLIMIT", "450MiB"):                                           "",
	} {
		if rule == "" {
			want(t, withApp(limited+keys), Node{}, "warnings:[]")
		} else {
			want(t, withApp(limited+keys), Node{}, "warnings:[{rule:"+rule+",line:8")
		}
	}
	want(t, withApp(env("JAVA_OPTS", "-Xmx64g")), Node{}, "warnings:[]")
	want(t, "docker run -m 100m \\\n -e JAVA_OPTS=-Xmx80m app", Node{}, "rule:memory-budget,line:2", "-Xmx68m")
	want(t, "services:\n  a:\n    image: a\n    mem_limit: 1g\n    command: java -Xmx1G -jar a.jar", Node{},
		"rule:heap-too-large,line:5")
}

func TestWhatSharesALimitIsAddedUp(t *testing.T) {
	const java = "command: [java, -Xmx900m, -jar, a.jar]"
	const pod = "resources: {limits: {memory: 1Gi}}\n"
	want(t, podOf(pod+"containers: [{name: a, "+java+"}, {name: b, "+java+"}]"), Node{},
		"rule:memory-budget,line:5", "raise the pod's memory limit to 1957Mi")
	want(t, podOf(pod+"initContainers: [{name: a, "+java+"}]\ncontainers: [{name: b, "+java+"}]"), Node{},
		"!memory-budget")
	want(t, "docker run -m 256m --shm-size 100m app java -Xmx150m Main", Node{}, "rule:memory-budget",
		"100 MiB in /dev/shm")
	want(t, "docker run -m 512m --memory-swap 4g app java -Xmx1g Main", Node{}, "rule:memory-budget", "swap it out")
	want(t, "docker run -m 100m --tmpfs /a:size=60m --tmpfs /b:size=60m app", Node{}, "rule:memory-budget")
	want(t, withApp(java+"\nresources: {requests: {memory: 100Mi}}"), Node{}, "rule:heap-above-request,line:7")
	want(t, withApp(java+"\nresources: {requests: {memory: 1Gi}}"), Node{}, "warnings:[]")
}

func TestTheTimeToStart(t *testing.T) {
	const live = "livenessProbe: {initialDelaySeconds: 30}\n"
	want(t, withApp(live), Node{}, "time_to_start:{earliest_s:50,latest_s:60}", "rule:time-to-start", "warnings:[]")
	want(t, withApp(live+"startupProbe: {failureThreshold: 30}"), Node{}, "time_to_start:{earliest_s:290,",
		"!time-to-start")
}

func TestFurtherValuesThatDockerRefuses(t *testing.T) {
	for _, flag := range []string{"--memory-reservation 4m", "--cpu-period 500", "--pids-limit abc"} {
		want(t, "docker run "+flag+" app", Node{}, "rule:engine-refuses")
	}
}

const limitInMi = "{resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}"

func TestSharedMemoryCanOutgrowTheLimit(t *testing.T) {
	for flags, rule := range map[string]string{
		"-m 100m --shm-size 100m":                          "shm-outgrows",
		"-m 100m --shm-size 50m":                           "",
		"--shm-size 8g --tmpfs /a":                         "",
		"-m 100m --tmpfs /a":                               "tmpfs-outgrows",
		"-m 100m --tmpfs /a:exec,size=1g":                  "tmpfs-outgrows",
		"-m 100m --tmpfs /a:size=20m":                      "",
		"-m 100m --tmpfs /a:ro":                            "",
		"-m 100m --mount type=tmpfs,dst=/a":                "tmpfs-outgrows",
		"-m 100m --mount type=tmpfs,dst=/a,tmpfs-size=20m": "",
		"-m 100m --mount type=volume,dst=/a":               "",
	} {
		if rule == "" {
			want(t, "docker run "+flags+" app", Node{}, "warnings:[]")
		} else {
			want(t, "docker run "+flags+" app", Node{}, "rule:"+rule)
		}
	}
}

func TestALimitAfterTheImageSetsNothing(t *testing.T) {
	for _, args := range []string{"-m 300m", "-m300M", "--verbose --cpus=2", "-p 80 --memory 1g"} {
		want(t, "docker run app "+args, Node{}, "memory_max:unlimited", "rule:flag-after-image")
	}
	for _, args := range []string{"-m 64", "python -m http.server", "stress --memory 1g", "memory"} {
		want(t, "docker run app "+args, Node{}, "warnings:[]")
	}
}

func TestAnOldCrunLeavesAScoreOfZeroToTheEngine(t *testing.T) {
	old := Node{Runtime: "crun", RuntimeVersion: [3]int{1, 8, 7}}
	fixed := Node{Runtime: "crun", RuntimeVersion: [3]int{1, 9}}
	want(t, "docker run app", old, "!oom_score_adj")
	want(t, "docker run --oom-score-adj 5 app", old, "oom_score_adj:5")
	want(t, "docker run app", fixed, "oom_score_adj:0")
}

func TestACpusetHasToBeWithinTheNode(t *testing.T) {
	want(t, "docker run --cpuset-cpus 6-7 app", Node{CPUs: 4}, "rule:engine-refuses", "from 0 to 3")
	want(t, "docker run --cpuset-cpus 3-1 app", Node{}, "rule:engine-refuses")
	want(t, "docker run --cpuset-cpus 2-3 app", Node{CPUs: 4}, "warnings:[]")
}

func TestOnlyWhatMayBeGoHasRowsForGOMAXPROCS(t *testing.T) {
	for line, mayBeGo := range map[string]bool{
		"app": true, "node-exporter": true, "-e GOGC=50 node": true,
		"example.test/library/postgres:17": false, "app java -jar a.jar": false, "-e NODE_OPTIONS=x app": false,
	} {
		e, err := read(t, "in", "docker run --cpus 1 "+line, v1)
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		_ = e.Write(&out, render.Text, render.Style{})
		if strings.Contains(out.String(), "GOMAXPROCS") != mayBeGo {
			t.Errorf("%s gives\n%s", line, &out)
		}
	}
}
