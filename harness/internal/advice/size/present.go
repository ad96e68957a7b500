package size

import (
	"cmp"
	"math"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// HeapVariables are those that a proposal can set.
var HeapVariables = []string{goVariable, jvmVariable, nodeVariable}

// PresentOfContainer returns the resources that a manifest gives a container, with the API server's defaults.
func PresentOfContainer(c *manifest.Container) result.Resources {
	memory, quota, _ := c.InPod.KubeletLimits()
	requests := c.InPod.Spec.Resources.Requests
	r := result.Resources{
		MilliCPU: requests.Cpu().MilliValue(), CPULimit: quota * 1000 / model.Period,
		MemoryRequest: requests.Memory().Value(), MemoryLimit: memory, Env: map[string]string{},
	}
	for _, name := range HeapVariables {
		if v := c.Env[name]; v.Known {
			r.Env[name] = v.Value
		}
	}
	return r
}

// PresentOfService returns the resources of a Compose service. Its reservation stands for a memory request.
func PresentOfService(s types.ServiceConfig) result.Resources {
	limits := manifest.EngineLimits{Flags: manifest.ServiceFlags(s)}
	r := result.Resources{
		CPULimit: milliCPUOf(limits), MemoryRequest: int64(limits.Number("memory-reservation")),
		MemoryLimit: int64(limits.Number("memory")), Env: map[string]string{},
	}
	for _, name := range HeapVariables {
		if value := s.Environment[name]; value != nil {
			r.Env[name] = *value
		}
	}
	return r
}

func milliCPUOf(limits manifest.EngineLimits) int64 {
	quota := max(limits.Number("cpu-quota"), 0) / cmp.Or(limits.Number("cpu-period"), model.Period)
	return int64(math.Round(1000 * cmp.Or(limits.Number("cpus"), quota)))
}
