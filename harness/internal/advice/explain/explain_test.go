package explain

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

var v1 = Node{Cgroup: cgroup.V1, Memory: 8 << 30, CPUs: 8}

// podOf returns a pod whose spec begins at line 5.
func podOf(spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  " + strings.ReplaceAll(spec, "\n", "\n  ") + "\n"
}

// withApp returns a pod whose one container has more keys from line 7.
func withApp(keys string) string {
	return podOf("containers:\n- name: app\n  " + strings.ReplaceAll(keys, "\n", "\n  "))
}

// read explains the text of one file.
func read(t *testing.T, name, text string, node Node) (*Explanation, error) {
	e, err := New(manifest.Reader{}.Open(t.Context(), []manifest.Source{{Name: name, Data: []byte(text)}}, nil), node)
	if err != nil {
		return nil, err
	}
	return e, e.Err()
}

// jsonOf returns the answer without its quotes, and without the name of the file in each object.
func jsonOf(t *testing.T, text string, node Node) string {
	t.Helper()
	e, err := read(t, "in", text, node)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	if err := e.Write(&out, render.JSON, render.Style{}); err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(`"file":"in",`, "", `"`, "").Replace(out.String())
}

// want checks that the answer has each text, or lacks it if it begins with "!".
func want(t *testing.T, text string, node Node, texts ...string) {
	t.Helper()
	got := jsonOf(t, text, node)
	for _, w := range texts {
		if part, absent := strings.CutPrefix(w, "!"); strings.Contains(got, part) == absent {
			t.Errorf("want %s of\n%s\ngot %s", w, text, got)
		}
	}
}

func TestPods(t *testing.T) {
	want(t, withApp("resources: {requests: {cpu: 25m, memory: 1Gi}, limits: {cpu: 100m, memory: 2G}}"), v1,
		"qos:Burstable", "memory_max:1999998976,swap_max:0,cpu_quota_us:10000,cpu_period_us:100000,cpu_shares:25",
		"oom_score_adj:875", "gomaxprocs_by_go:{1.24:8,1.25:8,1.26:2,1.27:2}")
	want(t, withApp("resources: {limits: {cpu: 5m, memory: 64Mi}}"), v1, "qos:Guaranteed", "cpu_quota_us:1000,",
		"cpu_shares:5,", "oom_score_adj:-997")
	want(t, withApp("resources: {limits: {cpu: 0, ephemeral-storage: 1Gi}}"), v1, "qos:BestEffort",
		"memory_max:unlimited,swap_max:unlimited,cpu_quota_us:unlimited", "oom_score_adj:1000")
	want(t, withApp("resources: {requests: {cpu: 1}}"), Node{
		Cgroup: cgroup.V2, Runtime: "runc", RuntimeVersion: [3]int{1, 3, 2},
	}, "swap_max:0", "cpu_weight:100", "oom_score_adj:999")
	want(t, podOf(`overhead: {cpu: 10m}
initContainers:
- {name: side, restartPolicy: Always, resources: {requests: {cpu: 100m, memory: 8Mi}}}
- {name: init, resources: {requests: {cpu: 2}}}
containers: [{name: app, resources: {requests: {cpu: 200m, memory: 4Gi}}}]`), v1,
		"pod_cpu_request_m:2110,pod_memory_request:4303355904", "role:sidecar", "cpu_shares:102,oom_score_adj:500",
		"role:init")
	want(t, withApp("startupProbe: {periodSeconds: 5, failureThreshold: 24, initialDelaySeconds: 1}\nlivenessProbe: "+
		"{timeoutSeconds: 15}"), v1,
		"{kind:startup,earliest_s:116,latest_s:121,latest_if_hung_s:122}",
		"{kind:liveness,earliest_s:20,latest_s:30,latest_if_hung_s:55}")
}

func TestWhatIsNotGivenIsNotGuessed(t *testing.T) {
	want(t, withApp("resources: {requests: {cpu: 1, memory: 1Gi}}"), Node{}, "!oom_score_adj", "!swap_max",
		"!cpu_weight", "!gomaxprocs_by_go")
	want(t, withApp("resources: {limits: {cpu: 3}}"), Node{CPUs: 8},
		"gomaxprocs_by_go:{1.24:8,1.26:3,1.27:3}", "warnings:[]")
	want(t, withApp("envFrom: [{configMapRef: {name: c}}]"), v1, "!gomaxprocs_by_go")
	want(t, withApp("env: [{name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]"), v1,
		"!gomaxprocs_by_go")
	want(t, withApp("resources: {limits: {cpu: 2500m}}\nenv: [{name: GOMAXPROCS, valueFrom: {resourceFieldRef: "+
		"{resource: limits.cpu}}}]"), Node{}, "gomaxprocs_by_go:{1.24:3,1.25:3,1.26:3,1.27:3}")
}

func TestKindsAndLists(t *testing.T) {
	const spec = `{"containers": [{"name": "app"}]}`
	template := `{"template": {"spec": ` + spec + `}}`
	for kind, body := range map[string]string{
		"Deployment":  template,
		"StatefulSet": template,
		"DaemonSet":   template,
		"ReplicaSet":  template,
		"Job":         template,
		"CronJob":     `{"jobTemplate": {"spec": ` + template + `}}`,
	} {
		want(t, fmt.Sprintf(
			`{"apiVersion": "v1", "kind": "List", "items": [{"kind": "Secret"}, {"apiVersion": "apps/v1", "kind": %q, "spec": %s}]}`, kind, body), v1, "kind:"+kind)
	}
	want(t, "apiVersion: other.example/v1\nkind: Job\nspec: {}\n---\n---\n"+withApp(""), v1, "kind:Pod", "line:11",
		"!kind:Job")
}

func TestLimitRange(t *testing.T) {
	limits := func(namespace string) string {
		return "---\nkind: LimitRange\nmetadata: {namespace: " + namespace + "}\nspec: {limits: [{type: Container, " +
			"default: {cpu: 1, memory: 1Gi}, defaultRequest: {cpu: 100m}}]}\n"
	}
	want(t, withApp("")+limits("default"), v1, "memory_max:1073741824", "cpu_quota_us:100000", "cpu_shares:102",
		"pod_memory_request:1073741824")
	want(t, withApp("resources: {limits: {cpu: 2}}")+limits("default"), v1, "qos:Guaranteed", "cpu_shares:2048")
	want(t, withApp("resources: {requests: {cpu: 2}}")+limits("default"), v1, "rule:request-above-limit")
	want(t, strings.Replace(withApp(""), "name: p", "namespace: own", 1)+limits("other"), v1, "qos:BestEffort")
	want(t, withApp("")+limits("one")+limits("two"), v1, "quotas for several")
	want(t, withApp("resources: {limits: {memory: 1Gi}}")+"---\nkind: LimitRange\nspec: {limits: [{type: Container, "+
		"max: {memory: 1G}}]}", v1, "rule:out-of-range,line:7")
}

func TestOverhead(t *testing.T) {
	pod := withApp("resources: {requests: {cpu: 1}}") + "  runtimeClassName: kata\n"
	want(t, pod, v1, "!pod_cpu_request_m")
	want(t, pod+"---\napiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata: {name: kata}\noverhead: {podFixed: "+
		"{cpu: 250m}}", v1, "pod_cpu_request_m:1250")
}

func TestWhatKubectlTakes(t *testing.T) {
	const pod = `{"kind": "Pod", "metadata": {"annotations": {"a": "\ud83d\ude00"}}, "spec": {"containers": [{"name": "app"}]}}` + "\n"
	want(t, pod+pod, v1, "line:1", "line:2")
	want(t, withApp("stdin: yes"), v1, "container:app")
}

func TestOrderOfEviction(t *testing.T) {
	text, node := "kind: PriorityClass\nmetadata: {name: high}\nvalue: 10\n", Node{Usage: map[string]int64{}}
	var turns []string
	for _, p := range []struct {
		name, class, request string
		used                 int64
		turn                 string
	}{
		{"idle", "", "200Mi", 60, "5"}, {"exact", "", "40Mi", 40, "4"}, {"important", "high", "0", 80, "3"},
		{"besteffort", "", "0", 20, "2"}, {"greedy", "", "10Mi", 60, "1"},
		{"critical", "system-node-critical", "0", 900, "never"},
	} {
		text += fmt.Sprintf("---\nkind: Pod\nmetadata: {name: %s}\nspec: {priorityClassName: %q, containers: [{name: "+
			"%[1]s, resources: {requests: {memory: %[3]s}}}]}\n", p.name, p.class, p.request)
		node.Usage[p.name], turns = p.used<<20, append(turns, "eviction_order:"+p.turn+",container:"+p.name)
	}
	want(t, text, node, turns...)
	want(t, strings.Replace(text, "name: high", "name: other", 1), node, "depends on the PriorityClass high")
	want(t, withApp(""), node, "no workload has that name")
}

func TestWarnings(t *testing.T) {
	const limited = "resources: {limits: {cpu: 1, memory: 64Mi}}\n"
	const probe = "httpGet: {path: /healthz, port: 80}"
	volume := func(keys string) string {
		return podOf("volumes: [{name: v, emptyDir: {medium: Memory" + keys + "}}]\ncontainers: [{name: app, " +
			"volumeMounts: [{name: v}], resources: {limits: {memory: 64Mi}}}]")
	}
	v2 := Node{Cgroup: cgroup.V2}
	for text, rule := range map[string]string{
		withApp("resources: {limits: {memory: 256m}}"):                                "mistyped-quantity,line:7",
		withApp("resources: {requests: {cpu: 500}}"):                                  "mistyped-quantity,line:7",
		withApp("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"):                  "request-above-limit,line:7",
		withApp("resources:\n  limit: {cpu: 1}"):                                      "unknown-field,line:8",
		withApp(limited + "env: [{name: GOMEMLIMIT, value: 48M}]"):                    "gomemlimit-unreadable,line:8",
		withApp(limited + "env: [{name: GOMEMLIMIT, value: 64MiB}]"):                  "gomemlimit-high,line:8",
		withApp(limited + "env: [{name: GOMAXPROCS, value: '16'}]"):                   "gomaxprocs-high,line:8",
		withApp("readinessProbe: {" + probe + "}\nlivenessProbe: {" + probe + "}"):    "liveness-is-readiness,line:8",
		withApp("readinessProbe: {" + probe + "}\nlivenessProbe: {periodSeconds: 2}"): "liveness-sooner,line:8",
		withApp(limited) + "  initContainers: [{name: init}]\n":                       "costs-guaranteed,line:9",
		volume(""):                  "emptydir-outgrows,line:5",
		volume(", sizeLimit: 16Mi"): "",
		withApp(limited + "env: [{name: GOMEMLIMIT, value: 56MiB}, {name: GOMAXPROCS, value: '2'}]"): "",
		withApp(limited + "env: [{name: GOMEMLIMIT, value: $(OTHER)}]"):                              "",
		"docker run -m 512 x":                         "engine-refuses,line:1",
		"docker run -m 1g \\\n  --memory-swap=512m x": "engine-refuses,line:2",
	} {
		got := jsonOf(t, text, v2)
		problems := strings.Count(got, "rule:") - strings.Count(got, "severity:advice")
		if rule == "" && !strings.Contains(got, "warnings:[]") ||
			rule != "" && (problems > 1 || !strings.Contains(got, "rule:"+rule)) {
			t.Errorf("want %q of\n%s\ngot %s", rule, text, got)
		}
	}
	want(t, withApp(limited), v1, "rule:go-1.25-on-v1,line:7")
	want(t, withApp(limited+"env: [{name: GOGC, value: '50'}]"), Node{}, "rule:go-1.25-on-v1")
	want(t, withApp(limited+"env: [{name: GODEBUG, value: containermaxprocs=0}]"), v1,
		"rule:go-ignores-cpu-limit,line:8", "fix:set GOMAXPROCS=1,", "!Go 1.26")
	want(t, "docker run --cpus 1 x", v1, "rule:go-1.25-on-v1", "lab:gomaxprocs")
	want(t, withApp(limited), Node{Cgroup: cgroup.V1, CPUs: 2}, "warnings:[]")
}

func TestRunLines(t *testing.T) {
	want(t, "# a note\n$ sudo docker run --rm -itp 80:80 --network host -m64m --cpus 0.29 -e GOMAXPROCS=3 --name api "+
		"image --memory 1g", v1,
		"workload:api", "memory_max:67108864,swap_max:67108864,cpu_quota_us:29000",
		"cpu_shares:1024,cpu_weight:100,oom_score_adj:0", "1.26:3")
	want(t, "podman run --cpus=0.29 --memory-swap -1 -m 1g --cgroupns private --cpuset-cpus 0-3 x\ndocker run y", v1,
		"swap_max:unlimited,cpu_quota_us:28999", "gomaxprocs_by_go:{1.24:4,1.25:2,1.26:2,1.27:2}", "container:y,line:2")
	want(t, "ID=$(docker --context x run --name $(basename $PWD) \\\n `# limits` \\\n -m 1g a sh -c 'x\ny') && sudo "+
		"-E docker run -m 2g $IMAGE", v1,
		"memory_max:1073741824", "line:4,memory_max:2147483648")
	want(t, "docker run \\\n -p 5000:5000 \\\n -m 500 --cpus 16 x", v1, "rule:engine-refuses,line:3", "!cpu_quota_us")
}

func TestCompose(t *testing.T) {
	t.Setenv("SET", "128m")
	const file = `services:
  base:
    deploy: {resources: {limits: {memory: 1G, cpus: "0.5"}}}
    environment: [GOMEMLIMIT=2GiB]
  child: {extends: base, memswap_limit: "${UNSET:-1g}"}
  plain: {mem_limit: "${SET:-1g}", cpu_shares: 2, environment: {GOMAXPROCS: $UNSET}}
`
	want(t, file, v1, "container:base,line:2,memory_max:1073741824,swap_max:1073741824,cpu_quota_us:50000",
		"rule:gomemlimit-high,line:4",
		"container:child,line:5,memory_max:1073741824,swap_max:0,cpu_quota_us:50000",
		"memory_max:134217728", "cpu_weight:1,oom_score_adj:0,warnings")

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ".env"), []byte("SAVED=32m\nSET=1g\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	e, err := read(t, filepath.Join(dir, "compose.yaml"), "services: {a: {mem_limit: $SAVED, memswap_limit: $SET}}", v1)
	if err != nil || e.workloads[0].containers[0].SwapMax.Float() != 96<<20 {
		t.Errorf("got %v", err)
	}
}

func TestBadInputNamesItsLineAndValue(t *testing.T) {
	bomb := "kind: Pod\na: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'l'; c++ {
		bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat(fmt.Sprintf("*%c, ", c-1), 10))
	}
	for text, message := range map[string]string{
		withApp("resources: {limits: {memory: LIMIT}}"):               `in:7: "LIMIT" is not a quantity`,
		withApp("resources: {limits: {memory: 1GB}}"):                 `in:7: "1GB"`,
		withApp("resources: {limits: {cpu: -1}}"):                     `in:7: "-1"`,
		withApp("resources: {limits: {cpu: 1e999999999}}"):            `in:7: "1e999999999"`,
		withApp("resources: {limits: {Memory: 1Gi}}"):                 "in:7: the API knows no resource",
		withApp("resources:\n  limits:\n    cpu: {{ .cpu }}"):         `in:9: "cpu: {{ .cpu }}" is a template`,
		withApp("{{- if .x }}\nimage: x\n{{- end }}"):                 `in:7: "{{- if .x }}" is a template`,
		withApp("env:\n- {name: A, value: a}\n- {name: B, value: 4}"): `in:9: containers.env.value is the number "4"`,
		withApp("livenessProbe:\n  periodSeconds: PERIOD"):            `in:8: containers.livenessProbe.periodSeconds is the string "PERIOD"`,
		podOf("restartPolicy: Never"):                                 "in:1: the Pod p has no containers",
		"kind: pod":                                                   "write Pod",
		"kind: Service":                                               "or resources: 1 Service",
		"name: ci\non: push":                                          `in:1: "name" begins no Kubernetes object`,
		"":                                                            "in:1: it is empty",
		"services:\n  a: {mem_limit: 512Mi}":                          `(the value is "512Mi")`,
		"services:\n  a: {cpus: $UNSET}":                              `in:2: cpus is "$UNSET"`,
		"services:\n  a: {extends: a}":                                "Circular reference",
		"docker run \\\n -m lots x":                                   `in:2: memory is "lots"`,
		"docker run $OPTIONS -m 1g x":                                 `in:1: "$OPTIONS" stands where the image belongs`,
		"docker run ^\n -m 1g x":                                      "stands where the image belongs",
		"docker run --memroy 1g x":                                    "write --memory",
		"services:\n  a: {mem_limt: 1g}":                              `(the value is "1g"); write mem_limit`,
		"services:\n  a: {resources: {}}":                             "a chart's values",
		"docker run --rm":                                             "in:1: the command names no image",
		bomb:                                                          "aliases expand",
		strings.Repeat("[", 100):                                      "in:1: ",
	} {
		if got := jsonOf(t, text, v1); !strings.Contains(got, message) {
			t.Errorf("want %s of\n%.300s\ngot %s", message, text, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, clean := range []string{
		withApp("resources:\n  limits: {memory: 1m}"), "services:\n  a:\n    mem_limit: 1m\n",
		"docker run \\\n  -m 1m x\n",
	} {
		var wide []byte
		for _, b := range []byte(clean) {
			wide = append(wide, b, 0)
		}
		for _, saved := range []string{
			"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "  \n"),
			clean + "\n\n", "\xff\xfe" + string(wide),
		} {
			if got, want := jsonOf(t, saved, v1), jsonOf(t, clean, v1); got != want || !strings.Contains(got, "rule:") {
				t.Errorf("%q gives %s, want %s", saved, got, want)
			}
		}
	}
}

// Whatever is cut out of a file, it is explained or refused.
func TestNoInputPanics(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, whole := range []string{
		withApp("resources: {limits: {cpu: 1, memory: 1Gi}}\nenv: [{name: GOMAXPROCS, valueFrom: {resourceFieldRef: "+
			"{resource: limits.cpu, divisor: 1m}}}]\nlivenessProbe: {}") + "  initContainers: [{restartPolicy: " +
			"Always}]\n  resources: {limits: {memory: 2Gi}}\n",
		"services:\n  a: {extends: {service: b}, environment: [A=$B]}\n  b: {deploy: {resources: {limits: " +
			"{cpus: '1'}}}}\n",
		"docker run -m 64m -e GOMEMLIMIT=1MiB --cpu-period 1000 --cpu-quota 1000 'x'",
	} {
		for range 1000 {
			from := random.IntN(len(whole))
			if got := jsonOf(t, whole[:from]+whole[min(len(whole), from+1+random.IntN(12)):], v1); got == "" {
				t.Fatalf("no answer without the text at %d", from)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(withApp("env: [{name: GOMEMLIMIT, value: 1GiB}]\nresources: {requests: {cpu: 25m}, limits: {memory: 2G}}\n" +
		"livenessProbe: {periodSeconds: 1}"))
	f.Add("apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, " +
		"max: {cpu: 1}}]}}]")
	f.Add("services:\n  a: {mem_limit: 1g, environment: [GOMAXPROCS=9], deploy: {resources: {limits: {cpus: " +
		"'${N:-1}'}}}}")
	f.Add("docker run -dm 64m --cpus=0.5 \\\n -e GOMEMLIMIT=1 --tmpfs /a:size=1g image arg")
	f.Fuzz(func(t *testing.T, text string) {
		e, err := read(t, "in", text, v1)
		if err == nil {
			err = errors.Join(e.Write(io.Discard, render.JSON, render.Style{}),
				e.Write(io.Discard, render.Text, render.Style{}))
		}
		if err != nil && !strings.HasPrefix(err.Error(), "in") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func TestLimitsThatAreShownAsTheyAreWritten(t *testing.T) {
	const shown = "other_limits:{blkio-weight:[300],device-write-bps:[/dev/sda:1mb]," +
		"shm-size:[1g],ulimit:[nproc=9,nofile=1:2]}"
	want(t, "docker run --shm-size 1g --ulimit nproc=9 --ulimit nofile=1:2 --blkio-weight 300 "+
		"--device-write-bps /dev/sda:1mb app", Node{}, shown)
	want(t, `services:
  app:
    shm_size: 1g
    ulimits: {nproc: 9, nofile: {soft: 1, hard: 2}}
    blkio_config: {weight: 300, device_write_bps: [{path: /dev/sda, rate: 1mb}]}
`, Node{}, strings.Replace(shown, "nproc=9,nofile=1:2", "nofile=1:2,nproc=9", 1), "warnings:[]")
	for _, flag := range []string{
		"--device-write-bps 4mb", "--ulimit nofile=9:1", "--ulimit nofiles=9", "--shm-size -1", "--blkio-weight 5",
	} {
		want(t, "docker run "+flag+" app", Node{}, "rule:engine-refuses")
	}
}

func TestANewRowOfLimitsReachesComposeAndRunLines(t *testing.T) {
	before := limits.NotInLabs
	t.Cleanup(func() { limits.NotInLabs = before })
	limits.NotInLabs = append(slices.Clone(before), limits.Limit{
		Name: "cpu-count", ComposeKeys: []string{"cpu_count"}, Range: &limits.Range{Most: 8, Example: "up to 8"},
	})
	for _, form := range []string{"services: {a: {image: a, cpu_count: %d}}", "docker run --cpu-count %d a"} {
		e, _ := read(t, "f", fmt.Sprintf(form, 3), Node{})
		if got := e.workloads[0].containers[0].OtherLimits["cpu-count"]; !slices.Equal(got, []string{"3"}) {
			t.Errorf("%s: got %v", form, got)
		}
		want(t, fmt.Sprintf(form, 9), Node{}, "rule:engine-refuses")
	}
}

func TestASummaryOfManyContainersLosesNoFinding(t *testing.T) {
	var text strings.Builder
	for i := range maxListedOfFiles + 2 {
		pod := withApp("resources: {limits: {memory: 128m}}")
		text.WriteString("---\n" + strings.Replace(pod, "name: p}", fmt.Sprintf("name: p%d}", i), 1))
	}
	for _, format := range []render.Format{render.Text, render.Markdown, render.GitHub} {
		var outputs [2]strings.Builder
		for i, explain := range []func(*manifest.Input, Node) (*Explanation, error){New, NewSummary} {
			sources := []manifest.Source{{Name: "in", Data: []byte(text.String())}}
			e, err := explain(manifest.Reader{}.Open(t.Context(), sources, nil), v1)
			if err != nil || e.Warnings() < maxListedOfFiles+2 || e.Write(&outputs[i], format, render.Style{}) != nil {
				t.Fatalf("%s: %v", format, err)
			}
		}
		if outputs[0].String() != outputs[1].String() {
			t.Errorf("%s: the summary differs", format)
		}
	}
}
