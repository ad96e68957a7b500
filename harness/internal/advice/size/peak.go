package size

import (
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// highestPeak returns the most anonymous memory that the program has held in any run. That varies where requests
// overlap by chance, so a run can pass under a limit that another has been seen to exceed.
//
// It returns 0 if a heap setting governs the peak, since the program then takes less under a lower limit. Node's
// setting does not cover its buffers, so it governs only a program that the kernel has not had to kill.
func (s *Search) highestPeak() (highest float64) {
	wasKilled := slices.ContainsFunc(s.trials, func(t trial) bool {
		return t.Failure == result.OOMKill && !t.inStart
	})
	if s.heap.variable() != "" && (s.heap.runtime != tuning.Node || !wasKilled) {
		return 0
	}
	for _, t := range s.trials {
		highest = max(highest, float64(t.Anonymous))
	}
	return highest
}

// abovePeak returns settings whose memory limit has the headroom, and an hour of growth, above the highest peak.
func (s *Search) abovePeak(with settings) settings {
	highest := s.highestPeak()
	least := max(s.withHeadroom(highest, mib), roundUp(highest+s.long.inAnHour(), mib))
	if least <= with.memory {
		return with
	}
	return s.withMemory(with, least)
}

// cameTooNear reports whether a peak has taken over half of a limit's headroom.
func (s *Search) cameTooNear(with settings) bool {
	return s.highestPeak()*(1+s.Headroom/2) > float64(with.memory)
}
