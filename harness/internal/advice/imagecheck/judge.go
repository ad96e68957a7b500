package imagecheck

import (
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// A sized is a program whose runtime is known, with the settings that it chose.
type sized struct {
	result.Program
	choice
	tuning.Settings
}

func sizeOf(p result.Program, chosen choice, limits Limits) sized {
	process := runtimes.ProcessOf(p)
	process.Heap, process.CPUs = chosen.heap, chosen.cpus
	return sized{p, chosen, tuning.Read(process, limits.forTuning())}
}

// cpuRules are the rules whose findings go in a row about the CPU limit.
var cpuRules = []finding.Name{finding.TooManyWorkers, finding.JVMIgnoresLimits}

// findingsAbout returns the findings of the program's settings that belong to one limit.
func (s sized) findingsAbout(subject Subject, limits Limits) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), func(f finding.Finding) bool {
		isCPU := limits.MilliCPUs > 0 && (slices.Contains(cpuRules, f.Rule) || limits.Memory == 0)
		return f.Rule == finding.NotChecked || isCPU != (subject == CPU)
	})
}

// hasOwnCPUCount reports whether a runtime's own choice, or its workers, say how it uses its CPUs. The threads of any
// other are compared between runs.
func hasOwnCPUCount(runtime tuning.Runtime) bool {
	return runtime == tuning.Go || probes[runtime].cpus != nil
}

// judgeRuntimes compares the programs' choices with each limit that was set. Programs that run together share the
// memory limit.
func judgeRuntimes(programs []sized, together bool, limits Limits) []Row {
	var shared tuning.Budget
	for _, s := range programs {
		shared.Add(s.Budget)
	}
	var rows []Row
	for _, s := range programs {
		base := Row{
			Program: s.Name, Script: s.Script, Runtime: runtimes.Of(s.Program), Limits: limits, Collector: s.Collector,
		}
		if limits.MilliCPUs > 0 && hasOwnCPUCount(base.Runtime) {
			rows = append(rows, s.unlessHidden(judgeCPUs(base, s)))
		}
		if base.Budget = s.Budget; together && s.Parts != nil {
			base.Budget = shared
		}
		if limits.Memory > 0 {
			rows = append(rows, s.unlessHidden(judgeMemory(base, s)))
		}
	}
	return rows
}

func (s sized) unlessHidden(r Row) Row {
	if s.Hidden && r.Verdict == Kept && r.Runtime.Variables() != nil {
		return r.notChecked(Unknown, "it changed its user, so the variables that its start-up script set could not be "+
			"read; run the program itself, with --entrypoint")
	}
	return r
}

func judgeCPUs(r Row, s sized) Row {
	r.Subject, r.CPUs = CPU, s.cpus
	r = r.with(s.findingsAbout(CPU, r.Limits)...)
	fixed := tuning.GoProgram(model.Version{}, "", tuning.Known(s.Env)).Fixed > 0
	switch r.Runtime {
	case tuning.Go:
		cause := ""
		if fixed {
			cause = model.ByVariable
		}
		if f, misses := tuning.JudgeGoMaxProcs(s.cpus, cause, r.forTuning()); misses {
			return r.with(f)
		}
	case tuning.Node, tuning.Python:
		return judgeWorkers(r, s)
	}
	switch {
	case s.cpus == 0:
		return r.notChecked(Unknown, s.missing)
	case fixed:
	case r.wholeCPUs() >= r.HostCPUs:
		return r.notChecked(Unknown, limitTooHigh(r.Limits))
	case s.cpus >= r.HostCPUs:
		return r.notChecked(Unknown, fmt.Sprintf("Go chooses at least %d under any limit, and this host has only %d "+
			"CPUs; use a larger host, or cgrouplab check-go", model.MinContainerProcs, r.HostCPUs))
	}
	return r.kept()
}

// judgeWorkers is for a runtime that runs its code on one thread of each process.
func judgeWorkers(r Row, s sized) Row {
	r.Limited = Tasks{s.Processes, s.Threads, s.Workers}
	if s.cpus > r.wholeCPUs() {
		r = r.with(finding.CountsHostCPUs.New("it would tell code that asks that there are %d CPUs", s.cpus).
			WithFix("size any pool that it starts later by a setting of your own"))
	}
	if r.wholeCPUs() >= r.HostCPUs {
		return r.notChecked(Unknown, limitTooHigh(r.Limits))
	}
	// One worker thread is often a logger's, and mostly idle.
	if s.WorkerThreads > r.wholeCPUs() {
		return r.notChecked(Unknown, fmt.Sprintf("it has %d worker threads, which is more than the limit can keep "+
			"busy; see with cgrouplab watch whether they are throttled under load", s.WorkerThreads))
	}
	return r.kept()
}

func limitTooHigh(l Limits) string {
	return fmt.Sprintf("the limit rounds up to %d, which is not below this host's count of %d CPUs, so a program that "+
		"ignores it would look the same; lower --cpus, or use a larger host", l.wholeCPUs(), l.HostCPUs)
}

func judgeMemory(r Row, s sized) Row {
	r.Subject = Memory
	isAsked := probes[r.Runtime].heap != nil
	switch {
	case r.Runtime == tuning.Python:
		r.Budget = tuning.Budget{}
		return r.notChecked(NotApplicable, "Python has no heap limit; measure its memory with cgrouplab size")
	case isAsked && s.heap == 0:
		r.Budget = tuning.Budget{}
		return r.notChecked(Unknown, s.missing)
	case s.Retitled:
		r.Budget = tuning.Budget{}
		return r.notChecked(Unknown, overwritten)
	}
	if r.HeapLimit = s.heap; !isAsked && s.Parts != nil {
		r.HeapLimit = s.Parts[0].Bytes
	}
	r = r.with(s.findingsAbout(Memory, r.Limits)...).with(r.Budget.Judge(r.forTuning())...)
	switch {
	case s.Parts == nil:
		r.Budget = tuning.Budget{}
		return r.notChecked(Unknown, "no flag gives the size of its cache, and a configuration file is not read; "+
			"give the size on its command line")
	case r.Budget.Total()+int64(s.WorkerThreads)*s.heap > r.Memory:
		return r.notChecked(Unknown, fmt.Sprintf("it also has %s, and each has a heap of its own, which is as large "+
			"unless its resourceLimits say otherwise; measure it with cgrouplab size",
			render.Plural(s.WorkerThreads, "worker thread")))
	case isAsked && runtimes.ProcessOf(s.Program).HeapFlag() == "" && s.heap >= s.unlimitedHeap:
		return r.notChecked(Unknown,
			"its heap fits, but was not seen to be larger without the limit, so it may follow "+
				"this host's memory; lower --memory, or use a larger host")
	}
	return r.kept()
}
