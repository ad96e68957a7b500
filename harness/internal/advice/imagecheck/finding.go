package imagecheck

import (
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// A Verdict says whether a program keeps to one limit.
type Verdict string

// The verdicts, each outweighing those before it.
const (
	// NotApplicable is for a program that has no heap limit to compare with the memory limit.
	NotApplicable Verdict = "not-applicable"
	Kept          Verdict = "kept"
	// Unknown says that the runs could not tell.
	Unknown Verdict = "unknown"
	Missed  Verdict = "missed"
)

// A Subject is what a finding is about.
type Subject string

// The subjects. Start is for an image whose program did not get far enough to be checked.
const (
	CPU    Subject = "cpu"
	Memory Subject = "memory"
	Start  Subject = "start"
)

// A Finding is what one program chose under one limit.
type Finding struct {
	Program string           `json:"program,omitempty"`
	Runtime runtimes.Runtime `json:"runtime,omitempty"`
	Subject Subject          `json:"subject"`
	Verdict Verdict          `json:"verdict"`
	Limits
	// CPUs and HeapLimit are a runtime's choices.
	CPUs      int   `json:"cpus,omitempty"`
	HeapLimit int64 `json:"heap_limit,omitempty"`
	// Limited and Unlimited are what any other program started with and without the CPU limit.
	Limited   Tasks  `json:"limited,omitzero"`
	Unlimited Tasks  `json:"unlimited,omitzero"`
	Reason    string `json:"reason,omitempty"`
	Fix       string `json:"fix,omitempty"`
}

// Limits are what the kernel held for the container, and the CPUs of its host. A limit that is 0 was not set.
type Limits struct {
	MilliCPUs int   `json:"cpu_limit_m,omitempty"`
	Memory    int64 `json:"memory_max,omitempty"`
	HostCPUs  int   `json:"host_cpus"`
}

// wholeCPUs returns the CPU limit, rounded up.
func (l Limits) wholeCPUs() int { return int(math.Ceil(float64(l.MilliCPUs) / 1000)) }

// Overall returns the weightiest verdict. It is Unknown if nothing was checked.
func Overall(findings []Finding) Verdict {
	for _, verdict := range []Verdict{Missed, Unknown, Kept} {
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict == verdict }) {
			return verdict
		}
	}
	return Unknown
}

func (f Finding) with(verdict Verdict, reason string) Finding {
	f.Verdict, f.Reason = verdict, reason
	return f
}

func (f Finding) missed(reason, fix string) Finding {
	f.Fix = fix
	return f.with(Missed, reason)
}
