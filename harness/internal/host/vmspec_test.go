package host

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func TestOptionsOutrankNeeds(t *testing.T) {
	needs := lab.Needs{MinCPUs: 8, Swap: new(true), Driver: "systemd"}
	for text, want := range map[string]string{
		"vm:v1": "vm:v1,cpus=8,swap=1g,driver=systemd", "vm:v2,cpus=2,swap=0,driver=cgroupfs": "vm:v2,cpus=2",
	} {
		if spec, _ := vm.ParseSpec(text); vmFor(spec, needs).String() != want {
			t.Errorf("%s became %s, want %s", text, vmFor(spec, needs), want)
		}
	}
}

func TestAVMFollowsTheNeeds(t *testing.T) {
	for _, test := range []struct {
		host       string
		needs      lab.Needs
		want, skip string
	}{
		{"vm:v2", lab.Needs{Kernel: "6.12"}, "vm:v2,kernel=6.12", ""},
		{"vm:v2", lab.Needs{Kernel: ">=6.8"}, "vm:v2,kernel=6.12", ""},
		{"vm:v2", lab.Needs{Kernel: ">=6.1.900"}, "vm:v2,kernel=6.12", ""},
		{"vm:v2", lab.Needs{Kernel: "7.2"}, "vm:v2,kernel=7", ""},
		{"vm:v2,release=forky", lab.Needs{Kernel: ">=6.8"}, "vm:v2,release=forky", ""},
		{"vm:v2,release=forky", lab.Needs{Kernel: "6.1"}, "vm:v2,release=forky,kernel=6.1", ""},
		{"vm:v2", lab.Needs{Kernel: "5.15"}, "vm:v2", "needs Linux 5.15"},
		{"vm:v1", lab.Needs{Kernel: "7"}, "vm:v1", "needs Linux 7"},
		{"vm:v2,kernel=6.1", lab.Needs{Kernel: "6.12"}, "vm:v2", "needs Linux 6.12"},
		{"vm:v2", lab.Needs{MGLRU: new(true)}, "vm:v2,mglru=on", ""},
		{"vm:v2,kernel=7", lab.Needs{MGLRU: new(true)}, "vm:v2,kernel=7", ""},
		{"vm:v2,mglru=off", lab.Needs{MGLRU: new(true)}, "vm:v2", "needs the multi-gen LRU on"},
		{"vm:v2", lab.Needs{Runtime: "runc"}, "vm:v2", ""},
		{"vm:v2", lab.Needs{Runtime: "runc@1.4.1"}, "vm:v2,runtime=runc@1.4.1", ""},
		{"vm:v2", lab.Needs{Runtime: "runc>=1.3.2"}, "vm:v2,release=forky", ""},
		{"vm:v1", lab.Needs{Runtime: "runc>=1.3.2"}, "vm:v1,runtime=runc@1.4.1", ""},
		{"vm:v2,release=trixie", lab.Needs{Runtime: "crun>=1.23"}, "vm:v2,release=trixie,runtime=crun@1.27", ""},
		{"vm:v2,runtime=runc", lab.Needs{Runtime: "runc>=1.3.2"}, "vm:v2", "needs runc>=1.3.2"},
		{"vm:v2", lab.Needs{Runtime: "runc>=9"}, "vm:v2", "needs runc>=9"},
	} {
		spec, err := ParseSpec(test.host)
		if err != nil {
			t.Fatal(err)
		}
		target, skip, _ := new(Pool).Schedule(t.Context(), &lab.Case{Needs: test.needs}, spec, "")
		if target.Host() != test.want || !strings.HasPrefix(skip, test.skip) || (skip == "") != (test.skip == "") {
			t.Errorf("%s with %+v became %s, skipped for %q", test.host, test.needs, target.Host(), skip)
		}
	}
}
