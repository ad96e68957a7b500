package host

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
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
