package limits_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits/limitstest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

func decode(t *testing.T, text string) (limits.Limits, error) {
	t.Helper()
	docs, err := yamltree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var l limits.Limits
	if err := yamltree.Decode(docs[0], &l); err != nil {
		return l, err
	}
	return l, l.Validate()
}

func TestEveryFieldHasARowThatReadsIt(t *testing.T) {
	examples := limitstest.Examples(t)
	if len(examples) != len(limits.Table) {
		t.Errorf("Limits has %d fields, and Table %d rows", len(examples), len(limits.Table))
	}
	for name, l := range examples {
		if given := l.Given(); len(given) != 1 || given[0].Name != name || given[0].Usage == "" {
			t.Errorf("with only %s set, the rows are %v", name, given)
		}
	}
}

func TestFlags(t *testing.T) {
	l, err := decode(t, `{cgroup-conf: {memory.high: 1M, cpu.idle: 1}, stop-timeout: 1500ms, tmpfs: [/a, "/b:size=1m"],
		oom-kill-disable: true, pids-limit: 0, cpus: 0.50, memory-swap: -1, memory: 64 m}`)
	const want = "--memory=64m --memory-swap=-1 --cpus=0.50 --pids-limit=0 --oom-kill-disable --tmpfs=/a " +
		"--tmpfs=/b:size=1m " +
		"--stop-timeout=2 --cgroup-conf=cpu.idle=1 --cgroup-conf=memory.high=1M"
	if got := strings.Join(l.Flags(), " "); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if got := l.Controllers(); !slices.Equal(got, []string{"memory", "cpu", "pids"}) || !l.NeedsEngine() {
		t.Errorf("the controllers are %v", got)
	}
	if err := l.RequireOnly("an update", limits.Updatable()); err == nil ||
		!strings.Contains(err.Error(), "an update cannot set cgroup-conf") {
		t.Errorf("got %v", err)
	}
	if l, _ := decode(t, "{stop-timeout: 0, cgroup-parent: p}"); l.NeedsEngine() {
		t.Error("the harness's own limits were taken for the engine's")
	}
}

func TestBadLimits(t *testing.T) {
	for text, want := range map[string]string{
		"memory: 512Mi":                      "Docker spells it 512m",
		"memory: lots":                       "not a size",
		"memory: -1":                         "memory is -1; leave it out",
		"cpus: 250m":                         "Docker spells it 0.25",
		"cpus: 1e3":                          "not a number of CPUs",
		"cpu-shares: -5":                     "cpu-shares is -5",
		"cpuset-cpus: all":                   "not a list of CPUs",
		"cgroupns: Host":                     `did you mean "host"`,
		"ulimit: nofile":                     "such as nofile=1024",
		"ulimit: nofile=9:5":                 "soft limit must be less",
		"ulimit: files=9":                    "invalid ulimit type",
		"device-write-bps: fast":             "such as 10mb",
		"device-write-bps: 0":                "above 0",
		"device-read-iops: 1k":               "such as 100",
		"device-read-bps: /dev/../etc/x:1mb": "not a device",
		"blkio-weight: 5":                    "from 10 to 1000",
		"stop-timeout: soon":                 "not a number of seconds",
	} {
		if _, err := decode(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOCI(t *testing.T) {
	for text, want := range map[string]string{
		"{cgroupns: host}":                             `{}`,
		"{memory: 1k, memory-swap: -1}":                `{"memory":{"limit":1024,"swap":-1}}`,
		"{cpus: 0.29, cpu-shares: 2, cpuset-cpus: 0}":  `{"cpu":{"shares":2,"quota":29000,"period":100000,"cpus":"0"}}`,
		"{cpu-quota: 5, cpu-period: 9, pids-limit: 0}": `{"cpu":{"quota":5,"period":9},"pids":{"limit":0}}`,
	} {
		l, err := decode(t, text)
		if got, _ := json.Marshal(l.OCI()); string(got) != want || err != nil {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestSizesAndCPUsReadAsDockerDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 1000 {
		n, unit := random.Int64N(1<<19), random.IntN(4)
		text := fmt.Sprint(n) + [][]string{{"", "b"}, {"k", "KB"}, {"M", " MiB"}, {"g", "GiB"}}[unit][random.IntN(2)]
		var size limits.Size
		if err := size.UnmarshalText([]byte(text)); err != nil || size.Bytes != n<<(10*unit) {
			t.Fatalf("%s: got %d, %v", text, size.Bytes, err)
		}
		if cpus := limits.CPUs(fmt.Sprintf("%d.%03d", n/1000, n%1000)); cpus.Nano() != n*1e6 {
			t.Fatalf("%s CPUs: got %d", cpus, cpus.Nano())
		}
	}
}

func TestOnDiskFillsInOnlyWhatIsLeftOut(t *testing.T) {
	l, err := decode(t, `{device-write-bps: [1mb, "/dev/sdb:2mb"], device-read-iops: 9,
		cgroup-conf: {io.max: wbps=5, io.latency: "8:16 target=9", io.weight: 50}}`)
	written := l.Flags()
	resolved := l.OnDisk("/dev/sda", "8:0")
	const want = "--device-write-bps=/dev/sda:1mb --device-write-bps=/dev/sdb:2mb --device-read-iops=/dev/sda:9 " +
		"--cgroup-conf=io.latency=8:16 target=9 --cgroup-conf=io.max=8:0 wbps=5 --cgroup-conf=io.weight=50"
	if got := strings.Join(resolved.Flags(), " "); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if !slices.Equal(l.Flags(), written) || !l.NamesNoDisk() || resolved.NamesNoDisk() {
		t.Errorf("the original is now %v", l.Flags())
	}
	rates := []limits.DeviceRate{{Path: "/dev/sda", Rate: 1048576}, {Path: "/dev/sdb", Rate: 2097152}}
	if got := resolved.DeviceRates("device-write-bps"); !slices.Equal(got, rates) {
		t.Errorf("the rates are %v", got)
	}
}

func TestAnAxisIsOfSizesIfItsLimitIs(t *testing.T) {
	for axis, want := range map[string]bool{
		"limits.shm-size": true, "containers.db.limits.memory": true, "limits.cgroup-conf.memory.high": true,
		"limits.cpus": false, "env.MEMBERS": false, "timeout": false,
	} {
		if limits.IsSizeAxis(axis) != want {
			t.Errorf("%s: want %v", axis, want)
		}
	}
}
