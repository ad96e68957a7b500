// Package limits defines the resource limits of a container. Each limit is a field of Limits and a row of Table, from
// which the flags of try, the lab schema, the recorded command line and the checks on a host are derived.
package limits

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Limits are the flags of docker run, under their own names. Whether their values go together is for the engine to
// say, because its refusal is an observation.
type Limits struct {
	yamltree.Position
	Memory            Size              `json:"memory,omitzero"`
	MemorySwap        Size              `json:"memory-swap,omitzero"`
	MemoryReservation Size              `json:"memory-reservation,omitzero"`
	CPUs              CPUs              `json:"cpus,omitzero"`
	CPUPeriod         int64             `json:"cpu-period,omitzero"`
	CPUQuota          int64             `json:"cpu-quota,omitzero"`
	CPUShares         int64             `json:"cpu-shares,omitzero"`
	CpusetCPUs        string            `json:"cpuset-cpus,omitzero"`
	PidsLimit         *int64            `json:"pids-limit,omitzero"`
	ShmSize           Size              `json:"shm-size,omitzero"`
	Ulimit            yamltree.List     `json:"ulimit,omitzero"`
	DeviceReadBps     yamltree.List     `json:"device-read-bps,omitzero"`
	DeviceWriteBps    yamltree.List     `json:"device-write-bps,omitzero"`
	DeviceReadIOps    yamltree.List     `json:"device-read-iops,omitzero"`
	DeviceWriteIOps   yamltree.List     `json:"device-write-iops,omitzero"`
	BlkioWeight       int64             `json:"blkio-weight,omitzero"`
	Cgroupns          string            `json:"cgroupns,omitzero"`
	OOMKillDisable    bool              `json:"oom-kill-disable,omitzero"`
	Tmpfs             yamltree.List     `json:"tmpfs,omitzero"`
	CgroupParent      string            `json:"cgroup-parent,omitzero"`
	StopTimeout       *Seconds          `json:"stop-timeout,omitzero"`
	CgroupConf        map[string]string `json:"cgroup-conf,omitzero"`
}

// Flags returns the limits as arguments of docker run.
func (l Limits) Flags() []string {
	var flags []string
	for _, limit := range Table {
		for _, value := range limit.values(l) {
			if limit.Form == Switch {
				flags = append(flags, "--"+limit.Name)
			} else {
				flags = append(flags, "--"+limit.Name+"="+value)
			}
		}
	}
	return flags
}

// Values returns the values that a limit's flag has.
func (l Limits) Values(limit Limit) []string { return limit.values(l) }

// Given returns the rows of the limits that are set.
func (l Limits) Given() []Limit {
	return slices.DeleteFunc(slices.Clone(Table), func(limit Limit) bool { return len(limit.values(l)) == 0 })
}

// NeedsEngine reports whether any limit is set that the engine applies.
func (l Limits) NeedsEngine() bool {
	return slices.ContainsFunc(l.Given(), func(limit Limit) bool { return !limit.ByHarness })
}

// Controllers returns the cgroup controllers that enforce the limits.
func (l Limits) Controllers() []string {
	var controllers []string
	for _, limit := range l.Given() {
		if limit.Controller != "" && !slices.Contains(controllers, limit.Controller) {
			controllers = append(controllers, limit.Controller)
		}
	}
	return controllers
}

// RequireOnly returns an error if the limits were written with any key but those allowed. The subject, such as
// "a parent", begins the message.
func (l Limits) RequireOnly(subject string, allowed []string) error {
	for key := range yamltree.Pairs(l.Node()) {
		if !slices.Contains(allowed, key.Value) {
			return yamltree.Errorf(key.Line, "%s cannot set %s; it takes %s",
				subject, key.Value, strings.Join(allowed, ", "))
		}
	}
	return nil
}

// Validate returns an error for a value that is malformed in a way that decoding does not catch.
func (l Limits) Validate() error {
	for _, limit := range l.Given() {
		for _, value := range limit.values(l) {
			if err := limit.Validate(value); err != nil {
				return yamltree.At(l.Line(limit.Name), err)
			}
		}
	}
	return nil
}
