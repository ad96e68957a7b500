package size

import (
	"context"
	"fmt"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// maxProposals is how many proposals are tried before size gives up.
	maxProposals = 4
	// raiseFactor is how much a limit is raised after it has failed a proof.
	raiseFactor = 1.2
)

// prove runs a proposal until it has passed so many times in a row. After a failure it raises the limit that is to
// blame, and starts again. It returns the last run.
func (s *Search) prove(ctx context.Context, with settings) (trial, error) {
	for proposals := 1; ; proposals++ {
		with = s.abovePeak(with)
		t, err := s.proveOnce(ctx, with)
		switch {
		case err != nil || t.Met && !s.cameTooNear(with):
			return t, err
		case t.Met && proposals >= maxProposals:
			return t, refusal(fmt.Sprintf("its peak varies too much between runs: in the last of %d proofs, it rose "+
				"to %s; lower the load, or raise --headroom", proposals, render.Size(s.highestPeak())))
		case t.Met: // the next limit is above the new peak
		// A limit that the user's file has cannot be left out of the proof.
		case t.isDoubtful() && with.cpuLimit > 0 && s.bindingCPULimit() == 0:
			s.cpuUnknown(t)
			with.cpuLimit = 0
		case proposals >= maxProposals && t.isDoubtful():
			return t, refusal("no proposal could be proven, because " + t.record.Reason)
		case proposals >= maxProposals:
			return t, FailureError(fmt.Sprintf("%d proposals in a row failed their proof, so what it needs varies "+
				"too much between runs, as it does near the capacity of its CPUs; lower the load, or raise "+
				"--headroom. Under the last, %s, %s", proposals, with, t.reason))
		case t.byChance: // a higher limit would change nothing
		default:
			s.noteDoubt(t)
			with = s.raise(t)
		}
	}
}

// proveOnce returns the first run that fails, or else the last.
func (s *Search) proveOnce(ctx context.Context, with settings) (t trial, err error) {
	s.found.Proof = &result.Score{N: s.Proofs}
	for s.found.Proof.K < s.Proofs {
		t, err = s.try(ctx, result.ProofPhase, with)
		if err != nil || !t.Met {
			return t, err
		}
		s.found.Proof.K++
	}
	return t, nil
}

// raise returns the settings to try after a failed proof.
func (s *Search) raise(t trial) settings {
	with := t.settings
	throttled := s.program.value(t.record, metric.ThrottledMS).Float() > 0
	if t.Failure.Died() || !throttled {
		return s.withHigherMemory(with)
	}
	if with.cpuLimit == s.highestCPULimit() {
		s.noCPULimit(t)
		with.cpuLimit = 0
		return with
	}
	with.cpuLimit = min(roundUp(raiseFactor*float64(with.cpuLimit), cpuUnit), s.highestCPULimit())
	return with
}

// withHigherMemory raises the memory limit, and the heap and what is outside it alike.
func (s *Search) withHigherMemory(with settings) settings {
	s.heap.scaleReserve(raiseFactor)
	return s.withMemory(with, roundUp(raiseFactor*float64(with.memory), mib))
}

// roundUp returns the next multiple of a unit. It ignores the error of floating point in a figure such as 1.15 * 100.
func roundUp(n float64, unit int64) int64 { return int64(math.Ceil(n/float64(unit)-1e-9)) * unit }
