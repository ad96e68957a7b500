//go:build linux

package main

import (
	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// convert returns OCI resources in the form of the cgroups library, where 0 changes nothing.
func convert(oci specs.LinuxResources) *cgroups.Resources {
	r := &cgroups.Resources{SkipDevices: true, SkipFreezeOnSet: true}
	if m := oci.Memory; m != nil {
		r.Memory, r.MemorySwap, r.MemoryReservation = orZero(m.Limit), orZero(m.Swap), orZero(m.Reservation)
	}
	if c := oci.CPU; c != nil {
		r.CpuQuota, r.CpuPeriod, r.CpusetCpus = orZero(c.Quota), orZero(c.Period), c.Cpus
		r.CpuShares = orZero(c.Shares)
		r.CpuWeight = cgroups.ConvertCPUSharesToCgroupV2Value(r.CpuShares)
	}
	if oci.Pids != nil {
		r.PidsLimit = oci.Pids.Limit
	}
	return r
}

func orZero[N int64 | uint64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}
