package cgroup

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

var (
	unlimited = math.Inf(1)
	absent    = math.Inf(-1)
)

func TestParse(t *testing.T) {
	for _, test := range []struct {
		name    string
		version Version
		files   Files
		want    map[string]float64
	}{
		{"v1 without limits", "v1", Files{
			"memory.limit_in_bytes": "9223372036854771712\n", "memory.memsw.limit_in_bytes": "9223372036854771712\n",
			"cpu.cfs_quota_us": "-1\n", "pids.max": "max\n",
		}, map[string]float64{
			"memory_max":   unlimited,
			"swap_max":     unlimited,
			"cpu_quota_us": unlimited,
			"pids_max":     unlimited,
			"cpu_weight":   absent,
		}},
		{"v1 with 64 KiB pages", "v1", Files{"memory.limit_in_bytes": "9223372036854710272\n"},
			map[string]float64{"memory_max": unlimited}},
		{"v1 with swap off", "v1", Files{
			"memory.limit_in_bytes": "67108864\n", "memory.memsw.limit_in_bytes": "67108864\n",
		},
			map[string]float64{"memory_max": 67108864, "swap_max": 0}},
		{"v1 without swap accounting", "v1", Files{"memory.limit_in_bytes": "67108864\n"},
			map[string]float64{"swap_max": absent}},
		{"v1 after a kill", "v1", Files{"memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n"},
			map[string]float64{"oom_kills": 1}},
		{"v1 before Linux 4.13", "v1", Files{"memory.oom_control": "oom_kill_disable 0\nunder_oom 0\n"},
			map[string]float64{"oom_kills": absent}},
		{"v1 counts nanoseconds", "v1", Files{
			"cpu.stat":      "nr_periods 20\nnr_throttled 19\nthrottled_time 1900000000\n",
			"cpuacct.usage": "2500000\n",
		},
			map[string]float64{"nr_throttled": 19, "throttled_ms": 1900, "cpu_ms": 2.5}},
		{"v2 counts microseconds", "v2", Files{
			"cpu.stat": "usage_usec 2500\nthrottled_usec 1900000\n", "cpu.max": "max 100000\n",
		},
			map[string]float64{
				"throttled_ms":  1900,
				"cpu_ms":        2.5,
				"cpu_quota_us":  unlimited,
				"cpu_period_us": 100000,
				"nr_periods":    absent,
			}},
		{"v2 under a parent with the same quota", "v2", Files{
			"cpu.stat": "nr_periods 21\nthrottled_usec 255000\n", "cpu.stat.local": "throttled_usec 2100000\n",
		},
			map[string]float64{"throttled_ms": 2100}},
		{"v1 under a parent with the same quota", "v1", Files{
			"cpu.stat": "nr_periods 21\nthrottled_time 255000000\n", "cpu.stat.local": "throttled_time 2100000000\n",
		},
			map[string]float64{"throttled_ms": 2100}},
		{"only the parent has a quota", "v2", Files{
			"cpu.stat": "nr_periods 0\nthrottled_usec 0\n", "cpu.stat.local": "throttled_usec 2100000\n",
		},
			map[string]float64{"throttled_ms": 0}},
		{"v2 working set", "v2", Files{
			"memory.current": "1000\n",
			"memory.stat":    "anon 600\nfile 400\nfile_mapped 7\ninactive_file 300\nactive_file 100\n",
		},
			map[string]float64{"working_set": 700, "page_cache": 400, "active_file": 100, "memory_peak": absent}},
		{"v2 disks", "v2", Files{
			"io.stat": "8:16 rbytes=100 wbytes=2000 rios=1 wios=3 dbytes=0 dios=0\n7:0 \n" +
				"8:0 rbytes=5 wbytes=0 rios=1 wios=0\n",
			"io.max": "8:16 rbps=max wbps=4096 riops=max wiops=max\n8:0 rbps=max wbps=1024 riops=7 wiops=max\n",
		}, map[string]float64{
			"io_read_bytes": 105, "io_write_bytes": 2000, "io_read_ops": 2, "io_write_ops": 3,
			"io_write_bps_max": 1024, "io_read_iops_max": 7, "io_read_bps_max": unlimited,
		}},
		{"v2 before any I/O", "v2", Files{"io.stat": "", "io.max": ""},
			map[string]float64{"io_write_bytes": 0, "io_write_bps_max": unlimited}},
		{"v2 without the io controller", "v2", Files{},
			map[string]float64{"io_write_bytes": absent, "io_write_bps_max": absent}},
		{"v1 disks", "v1", Files{
			"blkio.throttle.io_service_bytes_recursive": "8:0 Read 10\n8:0 Write 20\n8:0 Sync 30\n8:0 Total 30\n" +
				"8:16 Read 1\n8:16 Write 2\nTotal 33\n",
			"blkio.throttle.write_bps_device": "8:0 4096\n", "blkio.throttle.read_bps_device": "",
		}, map[string]float64{
			"io_read_bytes": 11, "io_write_bytes": 22, "io_write_bps_max": 4096, "io_read_bps_max": unlimited,
		}},
		{"v1 counts no disk", "v1", Files{"blkio.throttle.io_service_bytes_recursive": "Total 0\n"},
			map[string]float64{"io_write_bytes": absent}},
		{"v2 kinds of memory", "v2", Files{
			"memory.stat": "kernel 9\nkernel_stack 1\nshmem 8\nshmem_thp 2\nfile_dirty 7\nfile_writeback 6\n" +
				"workingset_refault_anon 3\nworkingset_refault_file 5\npgmajfault 4\n",
		}, map[string]float64{
			"memory_kernel": 9, "shmem": 8, "dirty": 7, "writeback": 6, "refaults": 5, "major_faults": 4,
		}},
		{"v2 before Linux 5.18", "v2", Files{
			"memory.stat": "kernel_stack 1\npagetables 20\npercpu 300\nslab_reclaimable 3000\nslab 4000\n",
		}, map[string]float64{"memory_kernel": 4321}},
		{"v2 pressure", "v2", Files{
			"memory.pressure": "some avg10=1.00 avg60=0.00 avg300=0.00 total=5000\nfull avg10=0.00 avg60=0.00 " +
				"avg300=0.00 total=2000\n",
		},
			map[string]float64{"memory_stall_ms": 5, "memory_full_stall_ms": 2}},
	} {
		values, err := Parse(test.version, test.files)
		if err != nil {
			t.Errorf("%s: %v", test.name, err)
		}
		for name, want := range test.want {
			if got, ok := values[name]; ok != (want != absent) || ok && got.Float() != want {
				t.Errorf("%s: %s is %v (present: %v), want %v", test.name, name, got, ok, want)
			}
		}
	}
}

func TestParseNamesABadFile(t *testing.T) {
	values, err := Parse("v2", Files{"memory.max": "lots\n"})
	if _, ok := values["memory_max"]; ok || err == nil || !strings.Contains(err.Error(), `memory.max: "lots"`) {
		t.Errorf("got %v, %v", values, err)
	}
}

func TestBothVersionsAgreeOnSwap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		memory, swap := random.Int64N(1<<40), random.Int64N(1<<40)
		v1, _ := Parse("v1", Files{
			"memory.limit_in_bytes":       fmt.Sprintln(memory),
			"memory.memsw.limit_in_bytes": fmt.Sprintln(memory + swap),
		})
		v2, _ := Parse("v2", Files{"memory.max": fmt.Sprintln(memory), "memory.swap.max": fmt.Sprintln(swap)})
		if v1["swap_max"] != metric.Num(swap) || v2["swap_max"] != metric.Num(swap) {
			t.Fatalf("memory %d and swap %d: v1 gives %v and v2 %v", memory, swap, v1, v2)
		}
	}
}

// Each file gets one of two texts, so that values which are derived from two files can disagree.
func FuzzParse(f *testing.F) {
	f.Add("max 100000\n", "4096\n", uint64(0x5555))
	f.Add("8192\n", "4096\n", uint64(0xaaaa))
	f.Add("8192\n", "4096\n", uint64(0x5555))
	f.Add("some avg10=0 avg60=0 avg300=0 total=5\noom_kill 1\n", "max\ninactive_file max\n", uint64(0x3333))
	f.Fuzz(func(t *testing.T, first, second string, choice uint64) {
		for _, version := range Versions {
			files := Files{}
			for i, name := range FileNames(version) {
				files[name] = []string{first, second}[choice>>i&1]
			}
			values, _ := Parse(version, files)
			for name, v := range values {
				if v.Float() < 0 || math.IsNaN(v.Float()) {
					t.Errorf("%s is %v", name, v)
				}
			}
		}
	})
}

func TestMinusOneIsUnlimitedOnlyInAQuota(t *testing.T) {
	for file, want := range map[string]float64{
		"cpu.cfs_quota_us": unlimited, "cpu.rt_runtime_us": unlimited, "cpu.weight.nice": -1,
	} {
		if got, err := Number(file, "-1"); got != want || err != nil {
			t.Errorf("%s: got %v, %v", file, got, err)
		}
	}
	if got, err := Number("memory.max", "-1"); err == nil {
		t.Errorf("memory.max: got %v, though the kernel never writes -1 there", got)
	}
}

func TestThrottlingFromAbove(t *testing.T) {
	const noQuota = "nr_periods 0\nnr_throttled 0\nthrottled_usec 0\n"
	const quota = "nr_periods 20\nnr_throttled 1\nthrottled_usec 100000\n"
	for name, test := range map[string]struct {
		files       Files
		periods, ms float64
	}{
		"no parent":              {Files{"cpu.stat": quota, "cpu.stat.local": "throttled_usec 100900\n"}, 0, 0},
		"a quota on the parent":  {Files{"cpu.stat": noQuota, "cpu.stat.local": "throttled_usec 1400000\n"}, 14, 1400},
		"the same quota on both": {Files{"cpu.stat": quota, "cpu.stat.local": "throttled_usec 2300000\n"}, 19, 0},
		"a pod before Linux 6.6": {Files{"cpu.stat": noQuota, ParentCPUStat: quota}, 1, 100},
		"a pod with its quota": {
			Files{"cpu.stat": quota, ParentCPUStat: "nr_throttled 20\nthrottled_usec 200000"}, 19, 190,
		},
		"nothing to go by": {Files{"cpu.stat": noQuota}, 0, 0},
	} {
		if periods, ms := ThrottledFromAbove(V2, test.files); periods != test.periods || ms != test.ms {
			t.Errorf("%s: got %v periods and %v ms", name, periods, ms)
		}
	}
}
