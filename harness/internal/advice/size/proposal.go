package size

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// minMilliCPU is the smallest quota that the kernel accepts.
const minMilliCPU = 10

// A Proposal is requests and limits, with sizes in whole MiB.
type Proposal struct {
	result.Resources
	// Heap is the heap size that Env sets. GoMemLimit is the same, but only for a Go program.
	Heap       int64 `json:"heap,omitempty"`
	GoMemLimit int64 `json:"gomemlimit,omitempty"`
}

// nearestPass returns the run that met the goal under the memory limit most like this one, without a CPU limit.
func (s *Search) nearestPass(limit int64) trial {
	distance := func(t trial) float64 { return math.Abs(math.Log(float64(t.MemoryLimit) / float64(limit))) }
	nearest := s.baseline
	for _, t := range s.trials {
		if t.Met && t.MilliCPU == 0 && distance(t) <= distance(nearest) {
			nearest = t
		}
	}
	return nearest
}

// withHeadroom returns a figure plus the headroom, as a multiple of a unit.
func (s *Search) withHeadroom(n float64, unit int64) int64 { return roundUp(n*(1+s.Headroom), unit) }

// cpuRequest goes by a run near the memory limit too, since a collector works harder in a small heap.
func (s *Search) cpuRequest(limit int64) int64 {
	near, _ := s.program.usageOf(s.nearestPass(limit).record) // if it is too short, the baseline counts alone
	return max(s.withHeadroom(max(s.found.Measured.MilliCPUP99, near.MilliCPUP99), 1), minMilliCPU)
}

// proposalOf returns the proposal that a run has proven.
func (s *Search) proposalOf(proven trial) *Proposal {
	with := proven.settings
	if s.Verify {
		return &Proposal{Resources: *s.Present}
	}
	p := &Proposal{Heap: with.heap, Resources: result.Resources{
		MilliCPU: with.cpuRequest, CPULimit: with.cpuLimit, MemoryRequest: with.memory, MemoryLimit: with.memory,
		Env: with.env,
	}}
	if used, err := s.program.usageOf(proven.record); err == nil {
		p.MemoryRequest = min(s.withHeadroom(used.usedP99+s.long.filled, mib), with.memory)
	}
	// A pod whose requests equal its limits stays Guaranteed.
	if now := s.Present; now != nil && now.CPULimit > 0 && now.MilliCPU == now.CPULimit &&
		now.MemoryRequest == now.MemoryLimit {
		p.MilliCPU, p.MemoryRequest = cmp.Or(p.CPULimit, now.CPULimit), p.MemoryLimit
	}
	if with.env[goVariable] != "" {
		p.GoMemLimit = with.heap
	}
	return p
}

// Flags returns the proposal as arguments of docker run.
func (p Proposal) Flags() []string {
	limit := dockerSize(p.MemoryLimit)
	flags := []string{
		"--memory=" + limit, "--memory-swap=" + limit, fmt.Sprint("--cpu-shares=", model.Shares(p.MilliCPU)),
	}
	if p.CPULimit > 0 {
		flags = append(flags, "--cpus="+dockerCPUs(p.CPULimit))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		flags = append(flags, "-e", name+"="+p.Env[name])
	}
	return flags
}

// ComposeKeys returns the proposal as keys of a Compose service.
func (p Proposal) ComposeKeys() string {
	var text strings.Builder
	fmt.Fprintf(&text, "mem_limit: %s\n", dockerSize(p.MemoryLimit))
	if p.CPULimit > 0 {
		fmt.Fprintf(&text, "cpus: %s\n", dockerCPUs(p.CPULimit))
	}
	for name, value := range p.Env { // there is at most one
		fmt.Fprintf(&text, "environment:\n  %s: %q\n", name, strings.ReplaceAll(value, "$", "$$"))
	}
	return text.String()
}

// PodKeys returns the proposal as keys of a Kubernetes container.
func (p Proposal) PodKeys() string {
	var text strings.Builder
	fmt.Fprintf(&text, "resources:\n  requests:\n    cpu: %dm\n    memory: %dMi\n  limits:\n",
		p.MilliCPU, p.MemoryRequest/mib)
	if p.CPULimit > 0 {
		fmt.Fprintf(&text, "    cpu: %dm\n", p.CPULimit)
	}
	fmt.Fprintf(&text, "    memory: %dMi\n", p.MemoryLimit/mib)
	if p.Env != nil {
		text.WriteString("env:\n")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		value := p.Env[name]
		if name != goVariable {
			value = strconv.Quote(value) // flags begin with a hyphen, and may hold any text
		}
		fmt.Fprintf(&text, "  - name: %s\n    value: %s\n", name, value)
	}
	return text.String()
}
