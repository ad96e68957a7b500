package vm

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

const (
	amd64 = "amd64"
	arm64 = "arm64"
)

// An architecture holds what differs between the VMs of two architectures.
type architecture struct {
	qemu, debianPackage string
	// machine and emulatedCPU are QEMU's models, and console is the kernel's name for the serial port.
	machine, emulatedCPU, console string
	condaPlatform                 string
}

// Each emulated CPU is the simplest that common images run on, since more features are slower. For amd64 that is
// x86-64-v2.
var architectures = map[string]architecture{
	amd64: {
		qemu: "qemu-system-x86_64", debianPackage: "qemu-system-x86", condaPlatform: "linux-64",
		machine: "pc", emulatedCPU: "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt", console: "ttyS0",
	},
	arm64: {
		qemu: "qemu-system-aarch64", debianPackage: "qemu-system-arm", condaPlatform: "linux-aarch64",
		machine: "virt,gic-version=max", emulatedCPU: "neoverse-n1", console: "ttyAMA0",
	},
}

// nativeArch returns the architecture that this machine may be able to accelerate.
func nativeArch() string {
	if runtime.GOARCH == arm64 {
		return arm64
	}
	return amd64
}

// QEMU returns the first line of the version of the QEMU that runs a complete spec, or says how to get it.
func QEMU(ctx context.Context, spec Spec) (string, error) {
	arch := architectures[spec.Arch]
	for _, name := range []string{arch.qemu, "qemu-img"} {
		if _, err := exec.LookPath(name); err != nil {
			return "", fmt.Errorf("VMs need QEMU, and %s is not on the PATH: install it with apt-get install %s "+
				"qemu-utils or your system's equivalent", name, arch.debianPackage)
		}
	}
	out, err := proc.Output(proc.Command(ctx, arch.qemu, "--version"))
	version, _, _ := strings.Cut(out, "\n")
	return version, err
}
