package lab

import (
	"fmt"
	"regexp"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Needs says what a host has to be for a case to show its effect.
type Needs struct {
	yamltree.Position
	MinCPUs  int    `json:"min_cpus,omitzero" jsonschema:"least number of CPUs"`
	Cgroup   string `json:"cgroup,omitzero" jsonschema:"v1 or v2"`
	Engine   string `json:"engine,omitzero" jsonschema:"docker or podman"`
	Driver   string `json:"driver,omitzero" jsonschema:"cgroupfs or systemd"`
	Runtime  string `json:"runtime,omitzero" jsonschema:"runc or crun, with or without a version: runc@1.4.1"`
	Rootless *bool  `json:"rootless,omitzero" jsonschema:"whether the engine runs without root"`
	Swap     *bool  `json:"swap,omitzero" jsonschema:"whether the host has swap"`
	Native   bool   `json:"native,omitzero" jsonschema:"no emulation"`
	Alone    bool   `json:"alone,omitzero" jsonschema:"nothing else runs meanwhile"`
}

// ChoosesHost reports whether the needs rule out some hosts for what they are.
func (n Needs) ChoosesHost() bool {
	return n.MinCPUs > 2 || n.Cgroup+n.Engine+n.Driver+n.Runtime != "" || n.Rootless != nil || n.Swap != nil
}

var runtimePattern = regexp.MustCompile(`^(runc|crun)(@\d+(\.\d+){1,2})?$`)

func (n Needs) validate() error {
	for _, choice := range []struct {
		key, value string
		known      []string
	}{
		{"cgroup", n.Cgroup, []string{"v1", "v2"}},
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
		return yamltree.At(n.Line("runtime"), ValidateRuntime(n.Runtime))
	}
	return nil
}

// ValidateRuntime checks a runtime as needs and hosts name it.
func ValidateRuntime(runtime string) error {
	if !runtimePattern.MatchString(runtime) {
		return fmt.Errorf("the runtime %q is not known; write runc, crun, or one with a version such as runc@1.4.1", runtime)
	}
	return nil
}
