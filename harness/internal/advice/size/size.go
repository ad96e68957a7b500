// Package size finds, by experiment, the requests and limits that a program needs.
//
// A search has five phases:
//
//  1. A baseline under a generous limit shows the program's runtime and its speed (baseline.go).
//  2. A bisection finds the lowest memory limit that meets the goal (memory.go).
//  3. If the user gave a goal, another finds the lowest CPU limit (cpu.go).
//  4. A long load rules out growth that would use up the headroom (growth.go, kernel.go, jvm_compiler.go).
//  5. Both limits, with headroom, have to pass several runs in a row (proof.go).
package size

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

const (
	mib = 1 << 20
	// maxRuns limits the runs of the searches for the lowest limits.
	maxRuns = 20
)

// A Search sizes one container of a case.
type Search struct {
	Case *lab.Case
	// Container may be "" if the case has only one.
	Container string
	// Goals are checks over the values of the load or the job. Without any, it must not get clearly slower.
	Goals []string
	// Headroom is the part that is added to the lowest limit that meets the goal: 0.15 is 15%.
	Headroom float64
	// Proofs is how many runs in a row a proposal has to pass.
	Proofs     int
	OnlyMemory bool
	// ReadyWithin is how soon the program has to be ready, or 0.
	ReadyWithin time.Duration
	// Present holds the limits that the program has, or is nil. Verify tests those in place of a search.
	Present *result.Resources
	Verify  bool
	// UnreadVariables are the heap variables that its manifest may take from a Secret or a ConfigMap that was not read.
	UnreadVariables []string

	// RunCase runs a case once.
	RunCase func(context.Context, lab.Builder, Shortcuts) (*result.Record, error)
	// Lengthened is told that a load of one length has not ruled out growth, and goes on to another.
	Lengthened func(from, to time.Duration)
	// Finished is given each record once it has its Point, and an estimate of the time that is left, or 0.
	Finished func(r *result.Record, left time.Duration) error

	program *program
	goal    goal
	// goalUntested says that the host was too busy for the user's goal, so the default goal stands in for it.
	goalUntested bool
	heap         heapRule
	baseline     trial
	// outcome is how the container ended in the baseline, as it must in every later run.
	outcome  string
	noCutoff bool
	// memory and cpu are nil once their searches are over.
	memory, cpu *bisection
	cpuFailure  error

	trials       []trial
	chanceMisses int
	// long is the run that ruled out growth. A job has none. early is the first long run, if it came before the search.
	long, early longRun
	runs        int
	// usualTimes holds how long each run took, apart from those with a long load.
	usualTimes []time.Duration
	found      Result
}

// Shortcuts say when a run has shown what it was made for. They are for the runner's fields of the same names.
type Shortcuts struct {
	IsEnough func(*result.Record) bool
	EarlyEnd backend.EarlyEnd
}

// A Result is what a search found. It has either a Proposal, or the reason for NoProposal.
type Result struct {
	NoProposal string `json:"no_proposal_reason,omitempty"`
	Runtime    string `json:"runtime,omitempty" redact:"-"`
	Measured   Usage  `json:"measured"`
	Goal       Goal   `json:"goal"`
	// Load describes the measured load, and Endpoints gives its last figures if it has several.
	Load      string            `json:"load,omitempty"`
	Endpoints []result.Endpoint `json:"endpoints,omitempty"`
	Start     *Start            `json:"start,omitempty"`
	Growth    *result.Growth    `json:"growth,omitempty"`
	// AddedForGrowth is what the proposal has beyond its headroom, for a cache that fills and for possible growth.
	AddedForGrowth int64             `json:"added_for_growth,omitempty"`
	Present        *result.Resources `json:"present,omitempty"`
	// HeapIsUnproven says that the program sets its own heap, which may grow beyond the proposed limit.
	HeapIsUnproven bool `json:"-"`
	// Verified says that the Proposal is the present limits, and that they hold.
	Verified bool          `json:"verified,omitempty"`
	Proposal *Proposal     `json:"proposal,omitempty"`
	Proof    *result.Score `json:"proof,omitempty"`
	Margin   *Margin       `json:"margin,omitempty"`
	CPULimit *CPULimit     `json:"cpu_limit,omitempty"`
	// Unknown says what could not be tested, and why.
	Unknown string         `json:"unknown_reason,omitempty"`
	Curve   []result.Point `json:"curve" redact:"-"`
	Runs    int            `json:"runs"`
	Host    result.Host    `json:"host" redact:"-"`

	// Container is the name of the container that was sized.
	Container string `json:"container" redact:"-"`

	// Guard holds the case that proved the proposal and, for a server, one that fails on growth. GuardColumns are the
	// columns of their table.
	Guard        []lab.Builder `json:"-"`
	GuardColumns []string      `json:"-"`
}

// A Goal is what had to hold in each run, besides that nothing was killed and no request failed.
type Goal struct {
	Checks []string `json:"checks" redact:"lab"`
	// AllowsErrors says that the checks themselves decide how many requests may fail.
	AllowsErrors bool `json:"-"`
	// Met says that the proposal met the checks in each run of its proof.
	Met bool `json:"met"`
	// MilliCPU is the proposal's CPU limit: LowestMilliCPU, the lowest that was seen to meet the goal, plus headroom.
	MilliCPU       int64 `json:"cpu_limit_m,omitempty"`
	LowestMilliCPU int64 `json:"lowest_cpu_limit_m,omitempty"`
	// InStart says that under the highest CPU limit that failed, it did so before it was ready.
	InStart bool `json:"cpu_failed_in_start,omitempty"`
}

// A FailureError says that the program missed its goal where it had to meet it.
type FailureError string

func (f FailureError) Error() string { return string(f) }

// Validate returns why the search cannot start, if it cannot. It runs nothing.
func (s *Search) Validate() (err error) {
	s.program, err = newProgram(s.Case, s.Container)
	if err != nil {
		return err
	}
	s.program.readyWithin = s.ReadyWithin
	if s.Verify {
		s.takeGivenLimits()
	}
	switch {
	case s.ReadyWithin > 0 && s.program.ready == nil:
		return errors.New(
			"--ready-within needs something that says when it is ready; give --url, a health check or a " +
				"probe, or put a ready step before a lab's load")
	case s.Verify && (s.Present == nil || s.Present.MemoryLimit < minMemoryLimit):
		return errors.New("--verify needs a memory limit of 6 MiB or more; set one in the file, or give --memory")
	}
	for _, text := range s.Goals {
		b := s.program.build(settings{memory: s.ceiling()}, newGoal([]string{text}), "", true)
		b.SetName("goal")
		if _, err := lab.Build("size", lab.Options{}, b); err != nil {
			return fmt.Errorf("--goal: %w", err)
		}
		if err := requireEnoughRequests(text, s.program.step); err != nil {
			return fmt.Errorf("--goal: %w", err)
		}
	}
	return nil
}

// Run searches for limits and proves them. The result holds what was found even if there is an error.
func (s *Search) Run(ctx context.Context) (Result, error) {
	if err := s.Validate(); err != nil {
		return Result{}, err
	}
	s.memory = &bisection{floor: minMemoryLimit, ceiling: s.ceiling(), unit: mib, ratio: memoryRatio}
	err := s.run(ctx)

	s.found.Runs, s.found.Goal.Checks = s.runs, append([]string{}, s.goal.checks...)
	if s.Goals != nil {
		s.found.Goal.Checks, s.found.Goal.AllowsErrors = s.Goals, newGoal(s.Goals).allowsErrors()
	}
	if s.ReadyWithin > 0 {
		s.found.Goal.Checks = append(slices.Clone(s.found.Goal.Checks), s.program.readyCheck())
	}
	s.found.Load, s.found.Present = s.program.describeLoad(), s.Present
	s.found.Container, s.found.Curve = s.program.container.Name(), []result.Point{}
	for _, t := range s.trials {
		s.found.Curve = append(s.found.Curve, *t.Point)
	}
	if s.found.Proposal != nil && !s.Verify {
		s.found.Margin = marginOf(s.trials, s.found.Proposal.MemoryLimit)
	} else if s.found.Proposal == nil && err != nil {
		s.found.NoProposal = err.Error()
	}
	return s.found, err
}

func (s *Search) run(ctx context.Context) error {
	if err := s.measure(ctx); err != nil {
		return err
	}
	if s.Verify {
		return s.verify(ctx)
	}
	with, err := s.propose(ctx)
	if err != nil {
		return err
	}
	if with, err = s.allowForGrowth(ctx, with); err != nil {
		return err
	}
	proven, err := s.prove(ctx, with)
	if err != nil {
		return err
	}
	s.accept(proven)

	switch {
	case s.cpuFailure != nil && proven.MilliCPU == 0:
		return s.cpuFailure
	case s.OnlyMemory && !s.goalUntested:
		return nil
	case s.goalUntested:
		s.addUnknown("whether the goal is met, because " + s.baseline.record.Reason)
	case s.baseline.Busy:
		s.cpuUnknown(s.baseline)
	case s.Goals == nil && proven.MilliCPU == 0:
		return s.tryRequestAsLimit(ctx, proven)
	case proven.MilliCPU > 0:
		s.found.CPULimit = s.compare(s.nearestPass(proven.MemoryLimit), proven)
		return nil
	}
	if s.Goals == nil {
		return nil
	}
	return errors.New("the memory limit is proven, but the goal or its CPU limit could not be tested; run it again " +
		"on a quiet host")
}

// propose searches for the lowest limits that meet the goal, and returns them with headroom.
func (s *Search) propose(ctx context.Context) (settings, error) {
	lowest, err := s.searchMemory(ctx)
	if err != nil {
		return settings{}, err
	}
	s.heap.scaleReserve(1 + s.Headroom)
	with := s.settingsFor(s.withHeadroom(float64(lowest), mib))
	with.cpuRequest = s.cpuRequest(with.memory)
	// A CPU limit that stays in the user's file has to be part of the proof.
	if !s.searchesCPU() {
		if with.cpuLimit = s.bindingCPULimit(); with.cpuLimit > 0 {
			with.cpuRequest = min(with.cpuRequest, with.cpuLimit)
		}
		return with, nil
	}
	lowest, err = s.searchCPU(ctx, with)
	if lowest > 0 {
		s.found.Goal.LowestMilliCPU = lowest
		with.cpuLimit = min(s.withHeadroom(float64(lowest), cpuUnit), s.highestCPULimit())
		with.cpuRequest = min(with.cpuRequest, with.cpuLimit)
	}
	return with, err
}

// accept fills in the result from the run that completed a proof.
func (s *Search) accept(proven trial) {
	p := s.program
	s.found.Proposal = s.proposalOf(proven)
	s.found.Goal.Met, s.found.Goal.MilliCPU = !s.goalUntested, proven.MilliCPU
	s.found.Verified, s.found.Endpoints = s.Verify, report.EndpointsOf(proven.record)
	if peak(p.recordOf(proven.record), cacheMemory) == 0 && peak(p.recordOf(s.baseline.record), cacheMemory) == 0 &&
		p.container.Image != "" {
		s.addUnknown(
			"what its own files need on a new node, as none were charged to it; stop other containers of its image")
	}
	if cause := s.heap.overridden(p.recordOf(proven.record), proven.Heap); cause != "" && !s.Verify {
		s.found.Proposal.Heap, s.found.HeapIsUnproven = 0, true
		s.addUnknown("whether the limit holds once the heap has filled, because " + cause)
	}
	s.noteUntestedBuffers()
	if p.step != nil && p.step.Verb == lab.Exec && s.Goals == nil {
		s.addUnknown("whether it got slower, if its load runs for a fixed time; for such a load, give a goal")
	}
	if s.baseline.Busy && s.Goals == nil && (s.Verify || s.OnlyMemory) {
		s.addUnknown("whether it got slower by less than threefold, because the host was busy")
	}
	if s.chanceMisses > 0 {
		s.addUnknown(fmt.Sprintf("why %d of %d runs missed the goal without reaching a limit, as any later run may",
			s.chanceMisses, s.runs))
	}

	s.found.Guard, s.found.GuardColumns = s.guardCases(proven), s.guardColumns(proven)
}

func (s *Search) addUnknown(text string) {
	text = strings.Join(strings.Fields(text), " ")
	if slices.Contains(strings.Split(s.found.Unknown, "\n"), text) {
		return
	}
	if s.found.Unknown != "" {
		s.found.Unknown += "\n"
	}
	s.found.Unknown += text
}

// hasRuns reports whether so many more runs may be made before the proof.
func (s *Search) hasRuns(n int) bool { return s.runs+n <= maxRuns }

// timeLeft estimates how long the rest of the search takes, if its first long load rules out growth.
func (s *Search) timeLeft() time.Duration {
	left := 0
	switch {
	case s.memory != nil && s.Goals != nil && !s.OnlyMemory:
		left = s.memory.runsLeft() + cpuRuns
	case s.memory != nil:
		left = s.memory.runsLeft()
	case s.cpu != nil:
		left = s.cpu.runsLeft()
	}
	left = max(min(left, maxRuns-s.runs), 0) + s.Proofs
	if proof := s.found.Proof; proof != nil {
		left = max(s.Proofs-proof.K-1, 0)
	}
	estimate := time.Duration(left) * slices.Sorted(slices.Values(s.usualTimes))[(len(s.usualTimes)-1)/2]
	if len(s.usualTimes) == s.runs && s.program.step != nil {
		estimate += s.firstGrowthLoad()
	}
	if s.heap.runtime == tuning.JVM && s.program.step != nil && s.found.Proof == nil {
		estimate += earlyCompileLoad
	}
	return estimate
}
