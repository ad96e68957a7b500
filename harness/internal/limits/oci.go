package limits

import (
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// OCI returns the limits as the resources of an OCI runtime spec, as Docker's daemon converts them. A limit that is
// not set is nil, and so is a group in which none is.
func (l Limits) OCI() specs.LinuxResources {
	var r specs.LinuxResources
	memory := specs.LinuxMemory{
		Limit:            pointerIfSet(l.Memory.Bytes),
		Swap:             pointerIfSet(l.MemorySwap.Bytes),
		Reservation:      pointerIfSet(l.MemoryReservation.Bytes),
		DisableOOMKiller: pointerIfSet(l.OOMKillDisable),
	}
	if memory != (specs.LinuxMemory{}) {
		r.Memory = &memory
	}
	cpu := specs.LinuxCPU{
		Shares: pointerIfSet(uint64(l.CPUShares)),
		Period: pointerIfSet(uint64(l.CPUPeriod)),
		Quota:  pointerIfSet(l.CPUQuota),
		Cpus:   l.CpusetCPUs,
	}
	if nano := l.CPUs.Nano(); nano > 0 {
		cpu.Quota, cpu.Period = new(nano*model.Period/1e9), new(uint64(model.Period))
	}
	if cpu != (specs.LinuxCPU{}) {
		r.CPU = &cpu
	}
	if l.PidsLimit != nil {
		r.Pids = &specs.LinuxPids{Limit: new(*l.PidsLimit)}
	}
	return r
}

func pointerIfSet[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
