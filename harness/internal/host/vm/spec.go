// Package vm boots a real Linux kernel under QEMU, with Docker and podman inside.
//
// It works in three steps, and caches the first two. A rootfs is a Debian system on a disk. A snapshot is a rootfs that
// has been booted according to a Spec, and saved with its engines running. A VM is a snapshot restored on a temporary
// disk. A VM has no network device, only a serial port to the harness.
package vm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// Prefix begins the name of every VM.
const Prefix = "vm:"

// These are the values of the mglru option.
const (
	On  = "on"
	Off = "off"
)

// These are the limits on a VM's size.
const (
	mib         = 1 << 20
	MaxCPUs     = 64
	DefaultCPUs = 4
	minMemory   = 512 * mib
	maxMemory   = 256 << 30
)

// A Spec describes a VM. A zero field has not been chosen yet.
type Spec struct {
	Cgroup   cgroup.Version
	CPUs     int
	Memory   int64
	Swap     int64 // negative for none, even if a case needs it
	Arch     string
	Release  string
	Kernel   string
	MGLRU    string // on or off
	Store    string // Docker's image store
	Runtime  string
	Driver   string
	Rootless bool
	SlowDisk bool
	// Kubelet is the path of a kubelet. If it is set, the VM is a Kubernetes node and has no engines.
	Kubelet string
}

var defaults = Spec{
	Cgroup:  cgroup.V2,
	CPUs:    DefaultCPUs,
	Memory:  2 << 30,
	Arch:    nativeArch(),
	Release: bookworm,
	Store:   "classic",
	Runtime: "runc",
	Driver:  "cgroupfs",
}

// ParseSpec reads a host such as "vm:v2,cpus=4,driver=systemd".
func ParseSpec(text string) (Spec, error) {
	options := strings.Split(strings.TrimPrefix(text, Prefix), ",")
	s := Spec{Cgroup: cgroup.Version(options[0])}
	if err := suggest.OneOf("VM", Prefix+options[0], Prefix+"v1", Prefix+"v2"); err != nil {
		return s, err
	}
	for _, option := range options[1:] {
		key, value, _ := strings.Cut(strings.TrimSpace(option), "=")
		if err := s.set(key, value); err != nil {
			return s, fmt.Errorf("%s: %w", text, err)
		}
	}
	if err := s.validate(); err != nil {
		return s, fmt.Errorf("%s: %w", text, err)
	}
	return s, nil
}

// validate returns an error if the options that have been chosen cannot be had together.
func (s Spec) validate() error {
	v1 := s.Cgroup == cgroup.V1
	switch {
	case v1 && s.Rootless:
		return errors.New("a rootless engine can set no limits on cgroup v1; use vm:v2")
	case v1 && s.Release == forky:
		return errors.New("forky's systemd does not boot on cgroup v1; use vm:v2, or an older release")
	case v1 && s.Kernel != "" && s.Kernel != releases[0].kernel && s.Kernel != oldKernel.kernel:
		return fmt.Errorf("kernel %s is built without the memory controller of cgroup v1; use vm:v2, or kernel=%s",
			s.Kernel, releases[0].kernel)
	case s.Kernel == oldKernel.kernel && s.MGLRU == On:
		return fmt.Errorf("kernel %s has no multi-gen LRU; leave out mglru=on, or use a later kernel", s.Kernel)
	case s.Store == "containerd" && s.Release != forky:
		return errors.New("the containerd image store needs a current Docker; add release=forky")
	}
	return nil
}

func requireNoValue(key, value string) error {
	if value != "" {
		return fmt.Errorf("%s takes no value, and was given %q", key, value)
	}
	return nil
}

func (s *Spec) set(key, value string) (err error) {
	names, kernels := releaseNames()
	switch key {
	case "cpus":
		if s.CPUs, err = strconv.Atoi(value); err != nil || s.CPUs < 1 || s.CPUs > MaxCPUs {
			return fmt.Errorf("cpus is %q; give a number from 1 to %d", value, MaxCPUs)
		}
	case "memory":
		if s.Memory, err = units.RAMInBytes(value); err != nil || s.Memory < minMemory || s.Memory > maxMemory ||
			s.Memory%mib != 0 {
			return fmt.Errorf("memory is %q; give whole MiB from 512m to 256g", value)
		}
	case "swap":
		if s.Swap, err = units.RAMInBytes(value); err != nil || s.Swap < 0 || s.Swap > maxMemory || s.Swap%mib != 0 {
			return fmt.Errorf("swap is %q; give whole MiB up to 256g, such as 1g", value)
		}
		s.Swap = cmp.Or(s.Swap, -1)
	case "release":
		s.Release, err = value, suggest.OneOf("release", value, names...)
	case "kernel":
		if s.Kernel = strings.TrimSuffix(value, ".x"); !slices.Contains(kernels, s.Kernel) {
			return fmt.Errorf("kernel is %q; Debian offers %s", value, strings.Join(kernels, ", "))
		}
	case "arch":
		s.Arch, err = value, suggest.OneOf("architecture", value, amd64, arm64)
	case "mglru":
		s.MGLRU, err = value, suggest.OneOf("mglru", value, On, Off)
	case "store":
		s.Store, err = value, suggest.OneOf("image store", value, "classic", "containerd")
	case "runtime":
		s.Runtime, err = value, model.ValidateRuntime(value)
	case "driver":
		s.Driver, err = value, suggest.OneOf("driver", value, "cgroupfs", "systemd")
	case "rootless":
		s.Rootless, err = true, requireNoValue(key, value)
	case "slow-disk":
		s.SlowDisk, err = true, requireNoValue(key, value)
	default:
		return suggest.Unknown("option", key, []string{
			"cpus", "memory", "swap", "arch", "release", "kernel", "mglru", "store", "runtime", "driver", "rootless",
			"slow-disk",
		})
	}
	return err
}

// defaultDriver is systemd for a rootless engine, which can set no limit without it.
func (s Spec) defaultDriver() string {
	if s.Rootless {
		return "systemd"
	}
	return defaults.Driver
}

// defaultKernel is the release's own. From trixie on, Debian builds its kernels without the v1 memory and cpuset
// controllers, so a v1 VM has bookworm's.
func (s Spec) defaultKernel() string {
	if s.Cgroup == cgroup.V1 {
		return releases[0].kernel
	}
	return releaseNamed(s.Release).kernel
}

func (s Spec) defaultMGLRU() string {
	if s.kernelRelease().mglru {
		return On
	}
	return Off
}

// String returns a complete spec as --host takes it, without its defaults.
func (s Spec) String() string {
	text := Prefix + string(s.Cgroup)
	add := func(differs bool, option string) {
		if differs {
			text += "," + option
		}
	}
	add(s.CPUs != defaults.CPUs, fmt.Sprint("cpus=", s.CPUs))
	add(s.Memory != defaults.Memory, "memory="+size(s.Memory))
	add(s.Swap > 0, "swap="+size(s.Swap))
	add(s.Arch != defaults.Arch, "arch="+s.Arch)
	add(s.Release != defaults.Release, "release="+s.Release)
	add(s.Kernel != s.defaultKernel(), "kernel="+s.Kernel)
	add(s.MGLRU != s.defaultMGLRU(), "mglru="+s.MGLRU)
	add(s.Store != defaults.Store, "store="+s.Store)
	add(s.Runtime != defaults.Runtime, "runtime="+s.Runtime)
	add(s.Driver != s.defaultDriver(), "driver="+s.Driver)
	add(s.Rootless, "rootless")
	add(s.SlowDisk, "slow-disk")
	return text
}

func size(bytes int64) string {
	if bytes%(1<<30) == 0 {
		return fmt.Sprint(bytes>>30, "g")
	}
	return fmt.Sprint(bytes/mib, "m")
}

// WithDefaults returns the spec with a default in each field that has not been chosen.
func (s Spec) WithDefaults() Spec {
	s.Cgroup = cmp.Or(s.Cgroup, defaults.Cgroup)
	s.CPUs = cmp.Or(s.CPUs, defaults.CPUs)
	s.Memory = cmp.Or(s.Memory, defaults.Memory)
	s.Swap = max(s.Swap, 0)
	s.Release = cmp.Or(s.Release, defaults.Release)
	s.Arch = cmp.Or(s.Arch, defaults.Arch)
	s.Kernel = cmp.Or(s.Kernel, s.defaultKernel())
	s.MGLRU = cmp.Or(s.MGLRU, s.defaultMGLRU())
	s.Store = cmp.Or(s.Store, defaults.Store)
	s.Runtime = cmp.Or(s.Runtime, defaults.Runtime)
	s.Driver = cmp.Or(s.Driver, s.defaultDriver())
	return s
}
