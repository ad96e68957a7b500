//go:build integration && slow

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// A podIncident is a pod to which a cause will happen.
type podIncident struct {
	name, cause string
	// args are those of memhog, unless container has an image of its own. container and spec hold further keys.
	args, container, spec string
	// isOver is a JSONPath, and a text that it has once the cause has happened.
	isOver [2]string
	// then holds what kubectl does to it once it has started.
	then string
}

const (
	staysAlive = "-max=1MiB, -hold=9m"
	never      = "restartPolicy: Never, "
	limit32    = "resources: {requests: {memory: 16Mi}, limits: {memory: 32Mi}}, "
	failing    = "{tcpSocket: {port: 1}, initialDelaySeconds: 15, periodSeconds: 2, failureThreshold: 2}, "
	// A finalizer keeps a deleted pod, as a Job's does for a moment.
	kept = "finalizers: [example.test/keep]"
)

var (
	hasEnded     = [2]string{".status.containerStatuses[0].state", "terminated"}
	hasRestarted = [2]string{".status.containerStatuses[0].lastState", "terminated"}
	isRunning    = [2]string{".status.containerStatuses[0].state", "running"}
)

func (p podIncident) manifest() string {
	container := "image: cgrouplab/memhog, args: [" + p.args + "], "
	if p.args == "" {
		container = ""
	}
	metadata, spec := kept, p.spec
	if strings.HasSuffix(p.name, "-gone") {
		metadata = ""
	}
	if p.cause != "taint" {
		spec += "tolerations: [{key: example.test/broken, operator: Exists}], "
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {max: 64MiB}, %s}, spec: {%s"+
		"containers: [{name: app, imagePullPolicy: Never, %s%s}]}}", p.name, metadata, spec, container, p.container)
}

func fullHeap(command string) string {
	return fmt.Sprintf("image: %s, command: [%s], resources: {limits: {memory: 128Mi}}, ", heapsImage,
		strings.ReplaceAll(command, " ", ", "))
}

// endingByThemselves need nothing done to them.
var endingByThemselves = []podIncident{
	{name: "over-limit", cause: "memory-limit", args: "-every=300ms", container: limit32, spec: never,
		isOver: hasEnded},
	{name: "loop", cause: "memory-limit", args: "-every=300ms", container: limit32, isOver: hasRestarted},
	{name: "crash", cause: "exited", args: "-max=1MiB, -exit=3", container: limit32, spec: never, isOver: hasEnded},
	{name: "done", cause: "exited", args: "-max=1MiB", spec: never, isOver: hasEnded},
	{name: "own-137", cause: "exited", args: "-max=1MiB, -exit=137", container: limit32, spec: never, isOver: hasEnded},
	{name: "full-jvm", cause: "heap-exhausted", container: fullHeap(fullJVM), spec: never, isOver: hasEnded},
	{name: "full-node", cause: "heap-exhausted", container: fullHeap(fullNode), spec: never, isOver: hasEnded},
	{
		name: "no-program", cause: "start-failed", args: staysAlive, container: "command: [/missing], ", spec: never,
		isOver: hasEnded,
	},
	{
		name: "no-image", cause: "start-failed", container: "image: example/missing:1, ",
		isOver: [2]string{".status.containerStatuses[0].state", "ErrImageNeverPull"},
	},
	{
		name: "too-large", cause: "unschedulable", args: staysAlive,
		container: "resources: {requests: {memory: 1Ti}}, ",
		isOver:    [2]string{".status.conditions", "Unschedulable"},
	},
	{
		name: "not-live-137", cause: "liveness-probe", args: staysAlive + ", -ignore-term",
		container: limit32 + "livenessProbe: " + failing, spec: "terminationGracePeriodSeconds: 2, ",
		isOver: hasRestarted,
	},
	{
		name: "not-live", cause: "liveness-probe", args: staysAlive, container: "livenessProbe: " + failing,
		spec:   never,
		isOver: hasEnded,
	},
	{
		name: "never-starts", cause: "startup-probe", args: staysAlive, container: "startupProbe: " + failing,
		spec: never, isOver: hasEnded,
	},
	// This container exits with 0 when it is evicted, so its pod succeeds and never gets the reason Evicted.
	{
		name: "full-volume", cause: "storage-limit", args: "-file=/data/f, -max=16MiB, -hold=9m",
		container: "volumeMounts: [{name: data, mountPath: /data}], ",
		spec:      "volumes: [{name: data, emptyDir: {sizeLimit: 8Mi}}], ", isOver: hasEnded,
	},
}

var endedByOthers = []podIncident{
	{name: "healthy", cause: "none", args: staysAlive, isOver: isRunning},
	{name: "stopped", cause: "stopped", args: staysAlive, then: "delete --wait=false pod stopped", isOver: hasEnded},
	{
		name: "stubborn", cause: "stop-timeout", args: staysAlive + ", -ignore-term",
		spec: "terminationGracePeriodSeconds: 3, ", then: "delete --wait=false pod stubborn", isOver: hasEnded,
	},
	{
		name: "drained", cause: "api-eviction", args: staysAlive, isOver: hasEnded,
		then: "drain node-1 --force --pod-selector=drain=true --skip-wait-for-delete-timeout=1",
	},
	{name: "killed", cause: "killed", args: staysAlive + ", -step=7MiB", spec: never, isOver: hasEnded},
	{name: "tainted", cause: "taint", args: staysAlive, isOver: hasEnded},
	{name: "tainted-gone", cause: "taint", args: staysAlive},
	{name: "preempted", cause: "preempted", args: staysAlive, container: cpus700m, isOver: hasEnded},
	{name: "preempted-gone", cause: "preempted", args: staysAlive, container: cpus700m},
}

const cpus700m = "resources: {requests: {cpu: 700m}}, "

// podIncidents collects what has been staged on a cluster, and why's answers with each kind of evidence.
type podIncidents struct {
	usersCluster
	truths  map[string]truth
	answers map[string]map[string]diagnosis
}

func (c podIncidents) start(pods ...podIncident) {
	var manifests []string
	for _, p := range pods {
		manifests = append(manifests, p.manifest())
	}
	c.apply(manifests...)
}

const withAll = "the view role and the kernel's log"

// ask waits until the causes have happened, and asks why at once.
func (c podIncidents) ask(pods ...podIncident) {
	names := map[string]string{}
	for _, p := range pods {
		if p.isOver[0] == "" {
			c.kubectl("wait --for=delete --timeout=5m pod/" + p.name)
			names[p.name] = p.name
		} else {
			c.waitFor("pod/"+p.name, p.isOver[0], p.isOver[1])
			names[p.name] = p.name + "/app"
		}
		c.truths[names[p.name]] = truth{cause: p.cause, leavesNoTrace: p.name == "own-137" || p.name == "killed"}
	}
	save := func(what string) string {
		return testenv.File(c, "saved.yaml", c.kubectl("get --output=yaml "+what))
	}
	kernelLog := testenv.File(c, "kernel.log",
		c.onNode("sleep 1; journalctl -k -o short-iso-precise && date '+%FT%T%z node-1'"))
	undated := testenv.File(c, "dmesg.log", c.onNode("dmesg"))
	for evidence, args := range map[string][]string{
		withAll:                             {"-n", "prod", "--kernel-log", kernelLog},
		"the view role and dmesg":           {"-n", "prod", "--kernel-log", undated},
		"the view role":                     {"-n", "prod"},
		"the view role in one namespace":    {"--context=team"},
		"saved pods, nodes and events":      {save("pods,nodes,events")},
		"saved pods and the kernel's log":   {save("pods"), "--kernel-log", kernelLog},
		"saved pods and nodes, and no more": {save("pods,nodes")},
	} {
		got := answersOf(c.T, c.cgrouplab(append([]string{"why", "--format=json"}, args...)...))
		if c.answers[evidence] == nil {
			c.answers[evidence] = map[string]diagnosis{}
		}
		for _, name := range names {
			c.answers[evidence][name] = got[name]
		}
	}
	c.Log(c.cgrouplab("why", "-n", "prod", "--full", "--kernel-log", kernelLog).Stdout)
	for name := range names {
		c.kubectl("delete --ignore-not-found --wait=false --now pod", name)
	}
}

func TestWhyOnACluster(t *testing.T) {
	const kubelet = `{"evictionHard": {"memory.available": "300Mi"}, "volumeStatsAggPeriod": "5s"}`
	for version, host := range map[string]string{"v1": "vm:v1", "v2": forky + ",kernel=6.1"} {
		t.Run(version, func(t *testing.T) {
			c := podIncidents{
				startUsersCluster(t, host+",driver=systemd", kubelet, "memhog"), map[string]truth{},
				map[string]map[string]diagnosis{},
			}
			testenv.Must(0, c.cluster.Nodes()[0].LoadImage(t.Context(), heapsImage, heapsArchive(t)))(t)
			c.stageOwnEnds(version)
			c.stageEndsByOthers()
			c.stageShortages()
			for evidence, answers := range c.answers {
				truths := maps.Clone(c.truths)
				// Without events, nothing is left of a pod that is gone.
				maps.DeleteFunc(truths, func(name string, _ truth) bool {
					return strings.HasSuffix(name, "-gone") && answers[name].Cause == "" &&
						!strings.Contains(evidence, "view") && !strings.Contains(evidence, "events")
				})
				score(t, evidence, evidence == withAll, truths, answers)
			}
			c.cgrouplab("why", "pod/no-such-pod").Want(t, 2, "there is no pod/no-such-pod in the namespace prod")
			c.cgrouplab("why", "-n", "no-such-namespace").Want(t, 2, "there is no namespace")
			c.cgrouplab("why", "-n", "kube-system", "--context=team").Want(t, 3, "ask for the view role")
			c.wantOnlyReads()
		})
	}
}

func (c podIncidents) stageOwnEnds(version string) {
	// The kubelet reads the annotation again at each start.
	oldKill := podIncident{
		name: "old-oom-then-crash", cause: "exited", args: "-max=$(MAX), -every=300ms, -exit=3",
		container: limit32 + `env: [{name: MAX, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['max']"}}}], `,
		isOver:    [2]string{".status.containerStatuses[0].lastState", `"exitCode":3`},
	}
	// On cgroup v2, a child's OOM kill ends the whole container.
	child := podIncident{
		name: "child", cause: "child-oom", args: "-child, -every=300ms", container: limit32, spec: never,
		isOver: hasEnded,
	}
	pods := []podIncident{oldKill, {
		name: "child-then-not-live", cause: "liveness-probe", args: "-child, -every=1ms, -hold=9m, -ignore-term",
		container: limit32 + "livenessProbe: " + failing, spec: never + "terminationGracePeriodSeconds: 2, ",
		isOver: hasEnded,
	}}
	if version == "v2" {
		child.cause = "memory-limit"
		pods[1] = podIncident{
			name: "over-pod-limit", cause: "parent-limit", args: "-every=300ms", isOver: hasEnded,
			spec: never + "resources: {limits: {memory: 48Mi}}, ",
		}
	}
	pods = slices.Concat(pods, []podIncident{child}, endingByThemselves)
	// A kubelet under emulation cannot start them all at once and keep time.
	for batch := range slices.Chunk(pods, 6) {
		c.start(batch...)
		if batch[0].name == oldKill.name {
			c.waitFor("pod/"+oldKill.name, ".status.containerStatuses[0]", `"exitCode":137`)
			c.kubectl("annotate --overwrite pod " + oldKill.name + " max=1MiB")
		}
		c.ask(batch...)
	}
}

func (c podIncidents) stageEndsByOthers() {
	c.start(endedByOthers...)
	c.kubectl("label pod drained drain=true")
	for _, p := range endedByOthers {
		c.waitFor("pod/"+p.name, isRunning[0], isRunning[1])
		until(c.T, p.name+" has begun", func() bool { return strings.Contains(c.kubectl("logs "+p.name), "allocated") })
	}
	for _, p := range endedByOthers {
		if p.then != "" {
			c.kubectl(p.then)
		}
	}
	c.kubectl("uncordon node-1")
	c.onNode(`kill -KILL "$(grep -l 'step=7Mi[B]' /proc/[0-9]*/cmdline | cut -d / -f 3)"`)
	c.kubectl("taint node node-1 example.test/broken:NoExecute")
	c.apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}",
		podIncident{
			name: "urgent-gone", args: staysAlive, container: "resources: {requests: {cpu: 1900m}}, ",
			spec: "priorityClassName: high, ",
		}.manifest())
	c.ask(endedByOthers...)
	c.kubectl("taint node node-1 example.test/broken-")
	c.kubectl("delete --now pod urgent-gone")
}

func (c podIncidents) stageShortages() {
	// A kubelet never evicts a critical pod, and the kernel kills it as it would any other. This one's limit would fit
	// the node, if it were alone there.
	const critical = "priorityClassName: system-cluster-critical, "
	ballast := podIncident{
		name: "ballast-gone", args: "-max=500MiB, -step=100MiB, -every=0s, -hold=9m", spec: critical,
		container: "resources: {requests: {memory: 600Mi}}, ",
	}
	c.start(ballast)
	c.waitFor("pod/"+ballast.name, isRunning[0], isRunning[1])
	until(c.T, "the ballast is full", func() bool { return strings.Contains(c.kubectl("logs "+ballast.name), "500") })

	evicted := podIncident{
		name: "evicted", cause: "node-pressure", args: "-max=520MiB, -step=130MiB, -every=0s, -hold=9m, -ignore-term",
		// The container's state can be its real end or ContainerStatusUnknown, by a race in the kubelet
		// (kubernetes/kubernetes#122160). The pod gets its reason in either case, once the container has stopped.
		isOver: [2]string{".status.reason", "Evicted"},
	}
	c.start(evicted)
	c.ask(evicted)

	c.waitFor("node/node-1", `.status.conditions[?(@.type=="MemoryPressure")].status`, "False")
	victim := podIncident{
		name: "over-node", cause: "node-oom", args: "-max=1100MiB, -step=100MiB, -every=0s", spec: never + critical,
		container: "resources: {requests: {memory: 10Mi}, limits: {memory: 1150Mi}}, ", isOver: hasEnded,
	}
	c.start(victim)
	c.ask(victim)
}

// A parent that says nothing of its child's kill, and exits at once, gives containerd the least time to report it.
// Only on cgroup v1 does the parent outlive the child.
func TestWhyOnAChildsKillJustBeforeTheExit(t *testing.T) {
	c := podIncidents{
		startUsersCluster(t, "vm:v1,release=trixie,driver=systemd", "{}", "memhog"), map[string]truth{},
		map[string]map[string]diagnosis{},
	}
	for batch := range 3 {
		var pods []podIncident
		for i := range 6 {
			pods = append(pods, podIncident{
				name: fmt.Sprintf("quiet-%d-%d", batch, i), cause: "child-oom", isOver: hasEnded,
				// The image has no shell, so the pod borrows its node's.
				spec: never + "volumes: [{name: usr, hostPath: {path: /usr}}], ",
				container: limit32 + "image: cgrouplab/memhog, volumeMounts: [{name: usr, mountPath: /usr}, " +
					"{name: usr, mountPath: /lib64, subPath: lib/x86_64-linux-gnu}], " +
					`command: [/usr/bin/dash, -c, "exec 2>/dev/null; /usr/bin/sleep ` + strconv.Itoa(3*i) +
					`; /usr/bin/dd if=/dev/zero of=/dev/null bs=64M ` +
					`count=1; exit $(($? - 136))"], `,
			})
		}
		c.start(pods...)
		c.ask(pods...)
	}
	for evidence, answers := range c.answers {
		score(t, evidence, evidence == withAll, c.truths, answers)
	}
}

const watchedDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {
  selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [
  {name: app, imagePullPolicy: Never, image: cgrouplab/%s, args: [%s], resources: {limits: {%s}}}]}}}}`

func TestWatchOnACluster(t *testing.T) {
	for version, host := range map[string]string{"v1": "vm:v1", "v2": forky + ",kernel=6.1"} {
		t.Run(version, func(t *testing.T) {
			c := startUsersCluster(t, host+",driver=systemd", "{}", "memhog", "cpuspin")
			c.apply(fmt.Sprintf(watchedDeployment, "spin", "cpuspin", "-threads=1, -for=9m", "cpu: 300m, memory: 1Gi"),
				fmt.Sprintf(watchedDeployment, "full", "memhog", "-max=56MiB, -step=28MiB, -hold=9m", "memory: 62Mi"))
			c.kubectl("wait --for=condition=Available --timeout=5m deploy --all")
			// A busy kubelet can take more than a minute to list a new container.
			until(t, "the kubelet has metrics of both", func() bool {
				metrics := c.kubectl("get --raw /api/v1/nodes/node-1/proxy/metrics/cadvisor")
				return strings.Count(metrics, `container_memory_usage_bytes{container="app"`) == 2
			})
			c.cgrouplab("watch", "deploy/spin").Want(t, 3, "get nodes/proxy", "a broad one")
			c.wantWatchToAgreeWithTheNode(version)

			c.cgrouplab("watch", "deploy/full", "--context=admin", "--for=1s", "--check=pids_denied == 0").
				Want(t, 3, "[memory-near-limit]", "limits.memory: 124Mi", "62 MiB, too tight",
					"pids_denied was not measured")

			c.wantWatchToNameAnOOMKill(version)

			c.kubectl("create quota none --hard=pods=3")
			c.waitFor("quota/none", ".status.used", "pods")
			c.kubectl("create deployment late --image=cgrouplab/memhog")
			c.waitFor("deploy/late", ".status.conditions", "FailedCreate")
			c.cgrouplab("why", "deploy/late").Want(t, 0, "The API server refused a pod", "exceeded quota")
		})
	}
}

// wantWatchToAgreeWithTheNode reads the cgroup's files before and after a window. A kubelet's metrics are older than
// the window's start, but their last refresh lies between the two readings.
func (c usersCluster) wantWatchToAgreeWithTheNode(version string) {
	_, id, _ := strings.Cut(c.kubectl("get pods --selector=app=spin",
		"--output=jsonpath={.items[0].status.containerStatuses[0].containerID}"), "://")
	read := func() map[string]float64 {
		script := `cd "$(find /sys/fs/cgroup -name "*$id*")"; cat cpu.stat; echo usage "$(cat memory.current)"`
		if version == "v1" {
			script = `cat "$(find /sys/fs/cgroup/cpu/ -name "*$id*")/cpu.stat"
echo usage_usec $(($(cat "$(find /sys/fs/cgroup/cpu/ -name "*$id*")/cpuacct.usage") / 1000))
echo usage "$(cat "$(find /sys/fs/cgroup/memory -name "*$id*")/memory.usage_in_bytes")"`
		}
		values := map[string]float64{}
		for line := range strings.Lines(c.onNode("id=" + id + "\n" + script)) {
			key, number, _ := strings.Cut(strings.TrimSpace(line), " ")
			values[key] = testenv.Must(strconv.ParseFloat(number, 64))(c)
		}
		return values
	}
	before := read()
	run := c.cgrouplab("watch", "deploy/spin", "--context=admin", "--for=15s", "--check=nr_throttled > 0").
		Want(c, 0, "[throttled]", "0.3, too tight", "1 GiB, far too wide")
	after, got := read(), run.Records[0].Observed
	c.Logf("%s\nthe node had %v, and then %v; watch saw %v", run.Stdout, before, after, got)
	for name, key := range map[string]string{
		"since_start.nr_periods": "nr_periods", "since_start.nr_throttled": "nr_throttled",
		"since_start.cpu_ms": "usage_usec",
	} {
		value := got[name].Float()
		if key == "usage_usec" {
			value *= 1000
		}
		if value < before[key] || value > after[key] {
			c.Errorf("%s is %v, and the node's %s went from %v to %v", name, value, key, before[key], after[key])
		}
	}
	usage := got["memory_usage"].Float()
	if got["memory_max"].Float() != 1<<30 || got["cpu_quota_us"].Float() != 30000 ||
		usage < min(before["usage"], after["usage"])-1<<20 || usage > max(before["usage"], after["usage"])+1<<20 {
		c.Errorf("watch saw %v", got)
	}
	// There are ten periods in a second of the kubelet's own times.
	if periods := got.PerSecond("nr_periods").Float(); periods < 9 || periods > 11 {
		c.Errorf("watch saw %v periods a second", periods)
	}
}

// spikingDeployment takes too much memory after the time in an annotation, which the kubelet reads at each start.
const spikingDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: spike}, spec: {
  selector: {matchLabels: {app: spike}}, template: {metadata: {labels: {app: spike}, annotations: {hold: 30s}},
  spec: {containers: [{name: app, imagePullPolicy: Never, image: cgrouplab/memhog,
  args: [-max=8MiB, -hold=$(HOLD), -spike=64MiB], resources: {limits: {memory: 32Mi}},
  env: [{name: HOLD, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['hold']"}}}]}]}}}}`

func (c usersCluster) wantWatchToNameAnOOMKill(version string) {
	c.apply(spikingDeployment)
	c.kubectl("wait --for=condition=Available --timeout=5m deploy/spike")
	pod := c.kubectl("get pods --selector=app=spike --output=name")
	c.kubectl("annotate --overwrite " + pod + " hold=9m") // so that it dies only once
	run := c.cgrouplab("watch", "deploy/spike", "--context=admin", "--for=45s", "--check=memory_usage < 30*MiB")
	reason := c.kubectl("get " + pod + " --output=jsonpath={.status.containerStatuses[0].lastState.terminated.reason}")
	c.Logf("the status says %q\n%s", reason, run.Stdout)
	if reason == "Error" && version == "v1" { // containerd can lose a kill that comes just before the exit
		run.Want(c.T, 3, "does not show what ended", "exit code 137")
		c.cgrouplab("why", "deploy/spike").Want(c.T, 3, "memory-limit")
		return
	}
	run.Want(c.T, 3, "[oom-killed]", "at its own memory limit of 32 MiB")
	c.cgrouplab("why", "deploy/spike").Want(c.T, 0, "kubectl set resources deployment/spike")
}
