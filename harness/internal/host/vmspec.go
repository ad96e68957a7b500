package host

import (
	"cmp"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// vmFor completes a VM's spec. What it leaves open follows the needs, or else the defaults.
func vmFor(s vm.Spec, n lab.Needs) vm.Spec {
	s.Cgroup = cmp.Or(s.Cgroup, n.Cgroup)
	s.CPUs = cmp.Or(s.CPUs, min(max(n.MinCPUs, vm.DefaultCPUs), vm.MaxCPUs))
	switch name, versions := n.RuntimeVersions(); {
	case strings.Contains(n.Runtime, "@"):
		s.Runtime = cmp.Or(s.Runtime, n.Runtime)
	case name != "":
		s = s.WithRuntimeIn(name, versions)
	}
	s = s.WithKernelIn(n.Kernel.Range())
	if n.MGLRU != nil {
		s.MGLRU = cmp.Or(s.MGLRU, either(*n.MGLRU, vm.On, vm.Off))
	}
	s.Driver = cmp.Or(s.Driver, n.Driver)
	s.SlowDisk = s.SlowDisk || n.SlowDisk
	if s.Swap == 0 && n.Swap != nil && *n.Swap {
		s.Swap = 1 << 30
	}
	if n.Rootless != nil && *n.Rootless && s.Cgroup != cgroup.V1 {
		s.Rootless = true
	}
	return s.WithDefaults()
}

// nodeFor is vmFor for a Kubernetes node. It has fewer CPUs by default, since emulating CPUs that a case does not need
// would only slow its kubelet.
func nodeFor(s vm.Spec, n lab.Needs, memory int64) vm.Spec {
	s.CPUs = cmp.Or(s.CPUs, min(max(n.MinCPUs, 2), vm.MaxCPUs))
	s.Memory = memory
	return vmFor(s, n)
}
