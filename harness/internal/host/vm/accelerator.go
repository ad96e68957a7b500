package vm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

const (
	emulation = "tcg"
	// brokenAccelerator is the cache entry that records that the accelerator does not work.
	brokenAccelerator = "no-acceleration"
)

// virtualisation holds the facts of a machine that decide whether it can accelerate VMs.
type virtualisation struct {
	os, arch string
	cpuFlags []string
	// kvmErr is the error from opening /dev/kvm.
	kvmErr error
	// failedBefore is set if an accelerated VM has failed to boot here.
	failedBefore bool
}

func localVirtualisation(c *cache.Cache) virtualisation {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err == nil {
		err = kvm.Close()
	}
	return virtualisation{
		os: runtime.GOOS, arch: runtime.GOARCH, cpuFlags: strings.Fields(string(cpuinfo)), kvmErr: err,
		failedBefore: c.Has(cache.Snapshots, brokenAccelerator),
	}
}

// accelerator returns the accelerator to try first for a VM of an architecture. If that is emulation, it also returns
// the cause and the remedy.
func (v virtualisation) accelerator(arch string) (name, whyEmulated string) {
	switch {
	case v.arch != arch:
		return emulation, fmt.Sprintf("this machine is %s and the VM is %s; only an %[2]s machine can accelerate it",
			v.arch, arch)
	case v.failedBefore:
		return emulation, "an accelerated VM has failed to boot on this machine; cgrouplab clean --cache makes it " +
			"try again"
	case v.os == "darwin":
		return "hvf", ""
	// That /dev/kvm opens proves little: inside many VMs it opens, but a nested VM never boots.
	case arch == amd64 && !slices.Contains(v.cpuFlags, "vmx") && !slices.Contains(v.cpuFlags, "svm"):
		return emulation, "the CPU offers neither VT-x nor AMD-V; turn that on in the firmware or, if this machine " +
			"is a VM, turn on nested virtualisation"
	case errors.Is(v.kvmErr, fs.ErrPermission):
		return emulation, "you have no permission to open /dev/kvm; run sudo usermod -aG kvm $USER and log in again"
	case v.kvmErr != nil:
		return emulation, fmt.Sprintf("KVM is not available (%v); load the kvm module or, if this machine is a VM, "+
			"turn on nested virtualisation", v.kvmErr)
	}
	return "kvm", ""
}

// WhyEmulated says why a VM is expected to be emulated and what would change that, or returns "" if it is not.
func WhyEmulated(c *cache.Cache, spec Spec) string {
	_, why := localVirtualisation(c).accelerator(spec.Arch)
	return why
}
