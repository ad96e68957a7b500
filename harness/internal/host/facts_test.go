package host

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestKernelFacts(t *testing.T) {
	const lru = "sys/kernel/mm/lru_gen/enabled"
	root := fstest.MapFS{
		"proc/sys/kernel/osrelease": {Data: []byte("6.8.0-generic\n")},
		"proc/swaps":                {Data: []byte("Filename Type Size Used Priority\n/swap.img file 1024 0 -2\n")},
		"sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/cgroup.controllers": {
			Data: []byte("cpu memory pids\n"),
		},
	}
	facts := func(kernel string) engine.Info {
		info := engine.Info{
			Host:        result.Host{Kernel: kernel, Engine: "podman", Rootless: true, Driver: "systemd"},
			Controllers: []string{"memory", "pids"},
		}
		addKernelFacts(&info, root, 1000)
		return info
	}
	if info := facts("6.10.14-linuxkit"); info.Swap != nil || info.Host.MGLRU != nil || len(info.Controllers) != 2 {
		t.Errorf("an engine on another kernel got this machine's facts: %+v", info)
	}
	if info := facts("6.8.0-generic"); !*info.Swap || *info.Host.MGLRU || !slices.Contains(info.Controllers, "cpu") {
		t.Errorf("got %+v", info)
	}
	for switches, want := range map[string]bool{"0x0007\n": true, "0x0001\n": true, "0x0006\n": false} {
		root[lru] = &fstest.MapFile{Data: []byte(switches)}
		if got := *facts("6.8.0-generic").Host.MGLRU; got != want {
			t.Errorf("%q gave %t", switches, got)
		}
	}
}
