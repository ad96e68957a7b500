package vm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// A release is a release of Debian that a VM can run.
type release struct {
	name string
	// kernel is the value of the kernel option that names the release's own kernel.
	kernel string
	// mglru says whether that kernel starts with the multi-gen LRU on.
	mglru bool
	// runtimes holds the versions that the release has. forky is Debian's testing release, so its versions may rise.
	runtimes map[string]string
}

const (
	bookworm = "bookworm"
	forky    = "forky"
)

// releases lists them from the oldest to the newest.
var releases = []release{
	{bookworm, "6.1", false, map[string]string{"runc": "1.1.5", "crun": "1.8.1"}},
	{"trixie", "6.12", true, map[string]string{"runc": "1.1.15", "crun": "1.21"}},
	{forky, "7", true, map[string]string{"runc": "1.3.6", "crun": "1.28"}},
}

// oldKernel is older than any release that a VM can run. Its memory.stat has no total for kernel memory.
var oldKernel = release{name: "bullseye", kernel: "5.10"}

// condaRuntimes holds a version of each runtime that conda-forge is known to have.
var condaRuntimes = map[string]string{"runc": "1.4.1", "crun": "1.27"}

func releaseNames() (names, kernels []string) {
	for _, r := range releases {
		names, kernels = append(names, r.name), append(kernels, r.kernel)
	}
	return names, append(kernels, oldKernel.kernel)
}

func releaseNamed(name string) release {
	return releases[slices.IndexFunc(releases, func(r release) bool { return r.name == name })]
}

// kernelRelease returns the release whose kernel a complete spec boots.
func (s Spec) kernelRelease() release {
	if s.Kernel == oldKernel.kernel {
		return oldKernel
	}
	return releases[slices.IndexFunc(releases, func(r release) bool { return r.kernel == s.Kernel })]
}

// highest is above every minor version of Linux 7, and every patch release of the others.
const highest = 999

// kernelIsIn reports whether the VM's kernel is in a range whatever its exact version is.
func (s Spec) kernelIsIn(versions model.VersionRange) bool {
	return versions.Contains(s.Kernel+".0") && versions.Contains(fmt.Sprint(s.Kernel, ".", highest))
}

// KernelMayBeIn reports whether the VM's kernel can be in a range. Its exact version is known only after a boot.
func (s Spec) KernelMayBeIn(versions model.VersionRange) bool {
	for n := range highest {
		if versions.Contains(fmt.Sprint(s.Kernel, ".", n)) {
			return true
		}
	}
	return false
}

// WithKernelIn returns the spec with a kernel from a range, unless it has one already or Debian has none. A kernel
// that is sure to fit comes before one that may, and the spec's default before the others.
func (s Spec) WithKernelIn(versions model.VersionRange) Spec {
	if s.Kernel != "" {
		return s
	}
	_, kernels := releaseNames()
	for _, fits := range []func(Spec, model.VersionRange) bool{Spec.kernelIsIn, Spec.KernelMayBeIn} {
		for _, kernel := range append([]string{s.WithDefaults().Kernel}, kernels...) {
			other := s
			other.Kernel = kernel
			if other.validate() == nil && fits(other, versions) {
				return other
			}
		}
	}
	return s
}

// WithRuntimeIn returns the spec with a runtime whose version is in a range, unless it names a runtime already. It
// takes the oldest release that has one. If the spec's other options rule that release out, it takes conda-forge's.
func (s Spec) WithRuntimeIn(name string, versions model.VersionRange) Spec {
	if s.Runtime != "" {
		return s
	}
	s.Runtime = name
	for _, r := range releases {
		other := s
		other.Release = r.name
		if (s.Release == "" || s.Release == r.name) && other.validate() == nil && versions.Contains(r.runtimes[name]) {
			return other
		}
	}
	if versions.Contains(condaRuntimes[name]) {
		s.Runtime += "@" + condaRuntimes[name]
	}
	return s
}

// RuntimeVersion returns the name of a complete spec's runtime, and the version that it is expected to have.
func (s Spec) RuntimeVersion() (name, version string) {
	name, version, pinned := strings.Cut(s.Runtime, "@")
	if !pinned {
		version = releaseNamed(s.Release).runtimes[name]
	}
	return name, version
}
