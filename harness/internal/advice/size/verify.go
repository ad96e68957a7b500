package size

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// takeGivenLimits puts the limits of the case itself, as from flags or a lab, in place of those of a file.
func (s *Search) takeGivenLimits() {
	s.Present = cmp.Or(s.Present, &result.Resources{})
	given := manifest.EngineLimits{Flags: manifest.Flags{}}
	for _, flag := range s.program.container.Limits.Flags() {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		given.Flags[name] = []string{value}
	}
	s.Present.MemoryLimit = cmp.Or(int64(given.Number("memory")), s.Present.MemoryLimit)
	s.Present.CPULimit = cmp.Or(milliCPUOf(given), s.Present.CPULimit)
}

// presentSettings returns the limits that are to be verified.
func (s *Search) presentSettings() settings {
	with := settings{memory: s.Present.MemoryLimit, cpuRequest: s.Present.MilliCPU, cpuLimit: s.bindingCPULimit()}
	if own, isSet := s.program.container.Env[goVariable]; isSet {
		with.env = map[string]string{goVariable: own}
	}
	if s.heap.runtime == tuning.JVM {
		with = s.withJVMFlags(with, wholeHeap)
	}
	return with
}

// bindingCPULimit returns the present CPU limit, or 0 if there is none that this host can test.
func (s *Search) bindingCPULimit() int64 {
	if s.Present == nil {
		return 0
	}
	if s.Present.CPULimit > int64(s.found.Host.CPUs)*1000 {
		s.addUnknown(fmt.Sprintf("the effect of its CPU limit of %dm, which cannot bind on this host's %d CPUs",
			s.Present.CPULimit, s.found.Host.CPUs))
		return 0
	}
	return s.Present.CPULimit
}

// verify tests the present limits, and searches for nothing.
func (s *Search) verify(ctx context.Context) error {
	s.memory = nil
	if name := s.heap.variable(); s.heap.growsIntoLimit() && slices.Contains(s.UnreadVariables, name) {
		return refusal(fmt.Sprintf("its %s may come from a Secret or a ConfigMap that is not in the file; give its "+
			"value with -e, or -e %[1]s= if it has none", name))
	}
	with := s.presentSettings()
	first, err := s.try(ctx, result.MemoryPhase, with)
	if err := cmp.Or(err, s.failureOf(first)); err != nil {
		return err
	}
	if s.program.step != nil {
		if err := s.verifyGrowth(ctx, first); err != nil {
			return err
		}
	}
	proven, err := s.proveOnce(ctx, with)
	if err := cmp.Or(err, s.failureOf(proven)); err != nil {
		return err
	}
	if s.goalUntested || s.baseline.Busy && with.cpuLimit > 0 {
		return refusal("the host was too busy to test its speed; run it again on a quiet host")
	}
	if with.cpuLimit != s.Present.CPULimit {
		return refusal(
			fmt.Sprintf("the memory limit holds, but a CPU limit of %dm cannot bind on this host's %d CPUs; "+
				"use a larger host", s.Present.CPULimit, s.found.Host.CPUs))
	}
	if highest := s.highestPeak(); highest > float64(with.memory) {
		return refusal(fmt.Sprintf("it passed, but in a run under a higher limit it held %s, as it may again when "+
			"requests overlap; raise the limit above that", render.Size(highest)))
	}
	if err := cmp.Or(s.requireFilledHeap(proven), s.verifyBuffers(proven)); err != nil {
		return err
	}
	s.accept(proven)
	return nil
}

// freeIn returns how much of its limit a run left unused at its peak, apart from the page cache.
func (s *Search) freeIn(t trial) float64 {
	return float64(t.MemoryLimit) - peak(s.program.recordOf(t.record), uncachedMemory)
}

// headroomIn returns by how much the program's memory or, if it has one, its live heap could still grow after a run.
func (s *Search) headroomIn(t trial) float64 {
	free := s.freeIn(t)
	switch {
	case s.heap.growsIntoLimit():
		// A collector needs room beyond what is live, so a leak can have only half of what the heap has left.
		heap := cmp.Or(s.heapLimitIn(t), float64(t.MemoryLimit)/2)
		return min(free, float64(t.MemoryLimit)/2*s.Headroom, (heap-s.liveHeap())/2)
	case s.heap.runtime == tuning.Go: // its heap grows to twice what is live
		return free / 2
	}
	return free
}

func (s *Search) verifyGrowth(ctx context.Context, first trial) (err error) {
	if s.long, err = s.findGrowth(ctx, first.settings, allowance{headroom: s.headroomIn(first)}); err != nil {
		return err
	}
	if err := s.ruleOutKernelGrowth(ctx, first.settings); err != nil {
		return err
	}
	// A collected heap takes more than it needs until it is collected, which a short load may not wait for.
	if max(s.long.filled, s.long.latePeak)+s.long.inAnHour() <= s.headroomIn(first) && s.heap.variable() == "" {
		return nil
	}
	t, err := s.tryWith(ctx, s.long.program, first.settings)
	if err := cmp.Or(err, s.failureOf(t)); err != nil {
		return err
	}
	if left := s.headroomIn(t); s.long.inAnHour() > left {
		return refusal(fmt.Sprintf("once it has filled it has %s to spare, and %s; give it a longer load",
			render.Size(max(left, 0)), report.DescribeGrowth(s.long.Growth)))
	}
	if s.heap.runtime == tuning.JVM {
		return s.verifyLaterCode(ctx, first.settings)
	}
	return nil
}

// failureOf returns nil for a run that met the goal under the given limits.
func (s *Search) failureOf(t trial) error {
	if t.Point == nil || t.Met {
		return nil
	}
	when := "during the load"
	if t.inStart {
		when = "before it was ready"
	}
	if s.program.step == nil {
		when = "during its run"
	}
	switch {
	case t.isDoubtful():
		return refusal("the host was too busy to tell, because " + t.record.Reason)
	case t.byChance:
		return refusal(fmt.Sprintf("it missed the goal without reaching a limit; run it again. %s", t.reason))
	case !t.Failure.Died() && s.program.value(t.record, metric.ThrottledMS).Float() > 0:
		when += fmt.Sprintf(" and throttled for %s", humanMillis(s.program.value(t.record, metric.ThrottledMS).Float()))
	}
	return FailureError(fmt.Sprintf("under %s, %s, %s", t.settings, when, t.reason))
}
