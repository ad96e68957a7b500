package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
)

// composeKeys returns the keys of a service that set a flag of docker run, in order of precedence.
func composeKeys(flag string) []string {
	if limit, _ := limits.Find(flag); limit.ComposeKeys != nil {
		return limit.ComposeKeys
	}
	if flag == "memory-swappiness" {
		return []string{"mem_swappiness"}
	}
	return []string{strings.ReplaceAll(flag, "-", "_")}
}

// ServiceFlags returns the limits of a service as flags of docker run. See getDeployResources in docker/compose.
func ServiceFlags(s types.ServiceConfig) Flags {
	var most, reserved types.Resource
	if s.Deploy != nil {
		most = *cmp.Or(s.Deploy.Resources.Limits, &most)
		reserved = *cmp.Or(s.Deploy.Resources.Reservations, &reserved)
	}
	f := Flags{}
	f.add("memory", sizeText(cmp.Or(most.MemoryBytes, s.MemLimit)))
	f.add("memory-swap", sizeText(s.MemSwapLimit))
	f.add("memory-reservation", sizeText(cmp.Or(reserved.MemoryBytes, s.MemReservation)))
	f.add("memory-swappiness", numberText(int64(s.MemSwappiness)))
	f.add("cpus", cpusText(cmp.Or(float32(most.NanoCPUs), s.CPUS)))
	f.add("cpu-period", numberText(s.CPUPeriod))
	f.add("cpu-quota", numberText(s.CPUQuota))
	f.add("cpu-shares", numberText(s.CPUShares))
	f.add("cpu-rt-period", numberText(s.CPURTPeriod))
	f.add("cpu-rt-runtime", numberText(s.CPURTRuntime))
	f.add("cpuset-cpus", s.CPUSet)
	f.add("pids-limit", numberText(cmp.Or(max(most.Pids, 0), s.PidsLimit)))
	f.add("shm-size", sizeText(s.ShmSize))
	f.add("cgroupns", s.Cgroup)
	f.add("cgroup-parent", s.CgroupParent)
	f.add("oom-score-adj", numberText(s.OomScoreAdj))
	if s.OomKillDisable {
		f.add("oom-kill-disable", "true")
	}
	for _, name := range slices.Sorted(maps.Keys(s.StorageOpt)) {
		f.add("storage-opt", name+"="+s.StorageOpt[name])
	}
	for _, name := range slices.Sorted(maps.Keys(s.Ulimits)) {
		if u := s.Ulimits[name]; u.Single != 0 {
			f.add("ulimit", fmt.Sprintf("%s=%d", name, u.Single))
		} else {
			f.add("ulimit", fmt.Sprintf("%s=%d:%d", name, u.Soft, u.Hard))
		}
	}
	f.add("tmpfs", s.Tmpfs...)
	for _, v := range s.Volumes {
		if v.Type == types.VolumeTypeTmpfs {
			f.add("tmpfs", tmpfsText(v))
		}
	}
	if s.BlkioConfig != nil {
		f.addDiskLimits(s.BlkioConfig)
	}
	return f
}

func (f Flags) addDiskLimits(disk *types.BlkioConfig) {
	f.add("blkio-weight", numberText(int64(disk.Weight)))
	for _, device := range disk.WeightDevice {
		f.add("blkio-weight-device", fmt.Sprintf("%s:%d", device.Path, device.Weight))
	}
	for flag, devices := range map[string][]types.ThrottleDevice{
		"device-read-bps": disk.DeviceReadBps, "device-write-bps": disk.DeviceWriteBps,
		"device-read-iops": disk.DeviceReadIOps, "device-write-iops": disk.DeviceWriteIOps,
	} {
		for _, device := range devices {
			rate := fmt.Sprint(int64(device.Rate))
			if size := sizeText(device.Rate); strings.HasSuffix(flag, "-bps") && size != "" && size != rate {
				rate = size + "b"
			}
			f.add(flag, device.Path+":"+rate)
		}
	}
}

func tmpfsText(v types.ServiceVolumeConfig) string {
	var options []string
	if v.ReadOnly {
		options = append(options, "ro")
	}
	if v.Tmpfs != nil && v.Tmpfs.Size > 0 {
		options = append(options, "size="+sizeText(v.Tmpfs.Size))
	}
	if v.Tmpfs != nil && v.Tmpfs.Mode != 0 {
		options = append(options, fmt.Sprintf("mode=%o", v.Tmpfs.Mode))
	}
	return strings.TrimSuffix(v.Target+":"+strings.Join(options, ","), ":")
}

// sizeText returns a size in the largest unit that it is a multiple of, or "" for 0.
func sizeText(size types.UnitBytes) string {
	for i, unit := range []string{"g", "m", "k"} {
		if bytes := types.UnitBytes(1) << (30 - 10*i); size > 0 && size%bytes == 0 {
			return fmt.Sprint(int64(size/bytes), unit)
		}
	}
	return numberText(int64(size))
}

// cpusText returns the CPUs that Compose asks of the engine. It multiplies a float32, so 0.53 becomes 0.529999968.
func cpusText(cpus float32) string {
	if cpus == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(int64(float32(cpus*1e9)))/1e9, 'f', -1, 64)
}

func numberText(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}
