package lab

import (
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Needs says what a host has to be for a case to show its effect.
type Needs struct {
	yamltree.Position
	MinCPUs  int            `json:"min_cpus,omitzero" jsonschema:"least number of CPUs"`
	Cgroup   cgroup.Version `json:"cgroup,omitzero" jsonschema:"v1 or v2"`
	Engine   string         `json:"engine,omitzero" jsonschema:"docker or podman"`
	Driver   string         `json:"driver,omitzero" jsonschema:"cgroupfs or systemd"`
	Runtime  string         `json:"runtime,omitzero" jsonschema:"runc or crun, alone or as in runc@1.4.1 or runc>=1.3.2"`
	Kernel   KernelVersions `json:"kernel,omitzero" jsonschema:"a version of Linux or a range: 6.12, 7 or >=6.8"`
	MGLRU    *bool          `json:"mglru,omitzero" jsonschema:"whether the kernel uses the multi-gen LRU"`
	Rootless *bool          `json:"rootless,omitzero" jsonschema:"whether the engine runs without root"`
	Swap     *bool          `json:"swap,omitzero" jsonschema:"whether the host has swap"`
	SlowDisk bool           `json:"slow_disk,omitzero" jsonschema:"a disk that writes only 8 MiB a second, which takes a VM"`
	Native   bool           `json:"native,omitzero" jsonschema:"no emulation"`
	Alone    bool           `json:"alone,omitzero" jsonschema:"nothing else runs meanwhile"`
}

// ChoosesHost reports whether the needs rule out some hosts for what they are.
func (n Needs) ChoosesHost() bool {
	return n.MinCPUs > 2 || string(n.Cgroup)+n.Engine+n.Driver+n.Runtime+string(n.Kernel) != "" ||
		n.Rootless != nil || n.Swap != nil || n.MGLRU != nil || n.SlowDisk
}

// RuntimeVersions returns the runtime that the case needs, or "", and its acceptable versions.
func (n Needs) RuntimeVersions() (string, model.VersionRange) {
	name, versions, _ := model.ParseRuntimeNeed(n.Runtime) // validate has checked it
	return name, versions
}

// KernelVersions is a version of Linux, or a range of them.
type KernelVersions string

// UnmarshalText keeps the text as written, so that 6.10 does not become 6.1.
func (k *KernelVersions) UnmarshalText(text []byte) error {
	*k = KernelVersions(text)
	_, err := model.ParseVersionRange(string(text))
	return err
}

// Range returns the acceptable versions.
func (k KernelVersions) Range() model.VersionRange {
	versions, _ := model.ParseVersionRange(string(k)) // UnmarshalText has checked it
	return versions
}

func (n Needs) validate() error {
	for _, choice := range []struct {
		key, value string
		known      []string
	}{
		{"cgroup", string(n.Cgroup), []string{"v1", "v2"}},
		{"engine", n.Engine, []string{"docker", "podman"}},
		{"driver", n.Driver, []string{"cgroupfs", "systemd"}},
	} {
		if err := suggest.OneOf(choice.key, choice.value, choice.known...); err != nil && n.Has(choice.key) {
			return yamltree.At(n.Line(choice.key), err)
		}
	}
	if n.MinCPUs < 0 {
		return yamltree.Errorf(n.Line("min_cpus"), "min_cpus is %d; give a number above 0", n.MinCPUs)
	}
	if n.Runtime != "" {
		_, _, err := model.ParseRuntimeNeed(n.Runtime)
		return yamltree.At(n.Line("runtime"), err)
	}
	return nil
}
