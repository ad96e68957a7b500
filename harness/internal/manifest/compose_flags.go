package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
)

// composeKeys returns the keys of a service that set a flag of docker run, in order of precedence.
func composeKeys(flag string) []string {
	for _, limit := range limits.All() {
		if limit.Name == flag {
			return limit.ComposeKeys
		}
	}
	return nil
}

// ServiceFlags returns the limits of a service as flags of docker run. See getDeployResources in docker/compose.
func ServiceFlags(s types.ServiceConfig) Flags {
	f := Flags{}
	var service yaml.Node
	_ = service.Encode(s) // the loader has decoded it from YAML
	for _, limit := range limits.All() {
		for _, key := range limit.ComposeKeys {
			text := textOf(&service, strings.Split(key, ".")...)
			// Under deploy, a negative number is no limit at all.
			if strings.HasPrefix(key, "deploy.") && strings.HasPrefix(text, "-") {
				continue
			}
			if f[limit.Name] == nil && (limit.Form == limits.Single || limit.Form == limits.Switch) {
				f.add(limit.Name, flagText(limit, text))
			}
		}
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

// flagText returns a value of Compose's model as a person would write it after its flag.
func flagText(limit limits.Limit, text string) string {
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || limit.Range == nil:
		return text
	case limit.Range.Notation == limits.Bytes:
		return sizeText(types.UnitBytes(n))
	case limit.Range.Notation == limits.Fraction:
		return cpusText(float32(n))
	}
	return numberText(int64(n))
}

func (f Flags) addDiskLimits(disk *types.BlkioConfig) {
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
