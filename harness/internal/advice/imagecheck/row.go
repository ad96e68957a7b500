package imagecheck

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
)

// A Verdict says whether a program keeps to one limit.
type Verdict string

// The verdicts, each outweighing those before it.
const (
	// NotApplicable is for a program that has no heap limit to compare with the memory limit.
	NotApplicable Verdict = "not-applicable"
	// Ignored is for a miss whose rules are all ignored.
	Ignored Verdict = "ignored"
	Kept    Verdict = "kept"
	// Unknown says that the runs could not tell.
	Unknown Verdict = "unknown"
	Missed  Verdict = "missed"
)

// A Subject is what a row is about.
type Subject string

// The subjects. Start is for an image whose program did not get far enough to be checked.
const (
	CPU    Subject = "cpu"
	Memory Subject = "memory"
	Start  Subject = "start"
)

// A Row is what one program chose under one limit.
type Row struct {
	Program string `json:"program,omitempty"`
	// Script is the script, class or file that it was running.
	Script  string         `json:"script,omitempty"`
	Runtime tuning.Runtime `json:"runtime,omitempty"`
	Subject Subject        `json:"subject"`
	Verdict Verdict        `json:"verdict"`
	Limits
	// CPUs and HeapLimit are a runtime's choices.
	CPUs      int           `json:"cpus,omitempty"`
	HeapLimit int64         `json:"heap_limit,omitempty"`
	Collector string        `json:"collector,omitempty"`
	Budget    tuning.Budget `json:"memory_budget,omitzero"`
	// Limited and Unlimited are what it started with and without the CPU limit.
	Limited   Tasks             `json:"limited,omitzero"`
	Unlimited Tasks             `json:"unlimited,omitzero"`
	Reason    string            `json:"reason,omitempty"`
	Fix       string            `json:"fix,omitempty"`
	Findings  []finding.Finding `json:"findings,omitempty"`
}

// Limits are what the kernel held for the container, and the CPUs of its host. A limit that is 0 was not set.
type Limits struct {
	MilliCPUs int   `json:"cpu_limit_m,omitempty"`
	Memory    int64 `json:"memory_max,omitempty"`
	HostCPUs  int   `json:"host_cpus"`
}

func (l Limits) forTuning() tuning.Limits {
	return tuning.Limits{Memory: l.Memory, CPUs: float64(l.MilliCPUs) / 1000, NodeCPUs: l.HostCPUs}
}

func (l Limits) wholeCPUs() int { return l.forTuning().WholeCPUs() }

// Overall returns the weightiest verdict. It is Unknown if nothing was checked, and Kept for a miss that is ignored.
func Overall(rows []Row) Verdict {
	has := func(verdict Verdict) bool {
		return slices.ContainsFunc(rows, func(r Row) bool { return r.Verdict == verdict })
	}
	switch {
	case has(Missed):
		return Missed
	case !has(Unknown) && (has(Kept) || has(Ignored)):
		return Kept
	}
	return Unknown
}

// Ignore drops the findings of some rules. What could not be checked stays unknown.
func Ignore(rows []Row, ignored finding.Ignored) {
	for i := range rows {
		r := &rows[i]
		r.Findings = ignored.Filter(r.Findings)
		if r.Verdict == Missed && !slices.ContainsFunc(r.Findings, finding.Finding.Fails) {
			r.Verdict = Ignored
		}
	}
}

func (r Row) kept() Row {
	if r.Verdict != Missed {
		r.Verdict = Kept
	}
	return r
}

// notChecked gives the row a verdict that is neither a yes nor a no, unless it has a miss.
func (r Row) notChecked(verdict Verdict, reason string) Row {
	if r.Verdict != Missed {
		r.Verdict, r.Reason = verdict, reason
		text, _, _ := strings.Cut(reason, "\n")
		r = r.with(finding.NotChecked.New("%s", strings.TrimSuffix(text, printed)))
	}
	return r
}

// with adds findings. The first error or warning makes the row a miss.
func (r Row) with(findings ...finding.Finding) Row {
	for _, f := range findings {
		f.Subject = r.label()
		r.Findings = append(slices.Clip(r.Findings), f)
		if f.Fails() && r.Verdict != Missed {
			r.Verdict, r.Reason, r.Fix = Missed, f.Text, f.Fix
		}
	}
	return r
}
