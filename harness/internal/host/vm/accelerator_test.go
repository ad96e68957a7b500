package vm

import (
	"io/fs"
	"strings"
	"testing"
)

func TestAccelerator(t *testing.T) {
	vmx := []string{"fpu", "vmx"}
	for _, test := range []struct {
		machine           virtualisation
		arch, name, cause string
	}{
		{virtualisation{os: "linux", arch: amd64, cpuFlags: vmx}, amd64, "kvm", ""},
		{virtualisation{os: "linux", arch: arm64}, arm64, "kvm", ""},
		{virtualisation{os: "darwin", arch: arm64, kvmErr: fs.ErrNotExist}, arm64, "hvf", ""},
		{virtualisation{os: "darwin", arch: arm64}, amd64, "tcg", "this machine is arm64"},
		{virtualisation{os: "linux", arch: amd64}, amd64, "tcg", "nested virtualisation"},
		{virtualisation{os: "linux", arch: amd64, cpuFlags: vmx, kvmErr: fs.ErrPermission}, amd64, "tcg", "usermod"},
		{virtualisation{os: "linux", arch: arm64, kvmErr: fs.ErrNotExist}, arm64, "tcg", "load the kvm module"},
		{virtualisation{os: "linux", arch: amd64, cpuFlags: vmx, failedBefore: true}, amd64, "tcg", "clean --cache"},
	} {
		name, why := test.machine.accelerator(test.arch)
		if name != test.name || !strings.Contains(why, test.cause) || (why == "") != (test.cause == "") {
			t.Errorf("%+v for %s: got %s because %q", test.machine, test.arch, name, why)
		}
	}
}
