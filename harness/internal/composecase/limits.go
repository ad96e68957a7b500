package composecase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// memoryCeiling is the memory limit of a dependency that has none, so that it cannot exhaust the host.
const memoryCeiling = "2g"

// A limit is a flag of docker run and its value, which is "" if the service does not set it.
type limit struct{ name, value string }

func (c *converter) convertLimits() {
	s := c.service
	var most, reserved types.Resource
	if s.Deploy != nil {
		most = *cmp.Or(s.Deploy.Resources.Limits, &most)
		reserved = *cmp.Or(s.Deploy.Resources.Reservations, &reserved)
	}
	memory := cmp.Or(most.MemoryBytes, s.MemLimit)
	memoryAndCPU := []limit{
		{"memory", sizeText(memory)},
		{"memory-swap", sizeText(s.MemSwapLimit)},
		{"memory-reservation", sizeText(cmp.Or(reserved.MemoryBytes, s.MemReservation))},
		{"cpus", cpusText(cmp.Or(float32(most.NanoCPUs), s.CPUS))},
		{"cpu-period", numberText(s.CPUPeriod)},
		{"cpu-quota", numberText(s.CPUQuota)},
		{"cpu-shares", numberText(s.CPUShares)},
	}
	if !c.isDependency {
		c.noteLimits(memoryAndCPU)
	} else {
		c.setLimits(memoryAndCPU...)
		if memory <= 0 {
			c.setLimits(limit{"memory", memoryCeiling}, limit{"memory-swap", memoryCeiling})
			c.leaveOut("It has no memory limit, so it gets one of %s.", memoryCeiling)
		}
	}
	c.setLimits(limit{"shm-size", sizeText(s.ShmSize)}, limit{"pids-limit", numberText(cmp.Or(most.Pids, s.PidsLimit))})
	c.convertUlimits()
}

func (c *converter) setLimits(all ...limit) {
	for _, l := range all {
		if l.value != "" {
			c.container.SetLimit(l.name, l.value)
		}
	}
}

func (c *converter) noteLimits(all []limit) {
	var given []string
	for _, l := range all {
		if l.value != "" {
			given = append(given, l.name+" "+l.value)
		}
	}
	if given != nil {
		c.leaveOut("Its own memory and CPU limits are not applied: %s.", strings.Join(given, ", "))
	}
}

func (c *converter) convertUlimits() {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(c.service.Ulimits)) {
		u := c.service.Ulimits[name]
		if name == "rtprio" || name == "nice" || name == "memlock" {
			c.leaveOut("The ulimit %s is not set, because raising it is a privilege.", name)
			continue
		}
		values = append(values, fmt.Sprintf("%s=%d:%d", name, cmp.Or(u.Single, u.Soft), cmp.Or(u.Single, u.Hard)))
	}
	if values != nil {
		c.container.SetLimit("ulimit", values...)
	}
}

func sizeText(size types.UnitBytes) string {
	const mebibyte = 1 << 20
	if size > 0 && size%mebibyte == 0 {
		return fmt.Sprintf("%dm", size/mebibyte)
	}
	return numberText(int64(size))
}

func cpusText(cpus float32) string {
	if cpus == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(cpus), 'f', -1, 32)
}

func numberText(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}
