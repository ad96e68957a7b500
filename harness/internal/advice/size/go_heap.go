package size

import (
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Go program's live heap is calculated from its heap goal, which has a minimum that hides a very small heap.

const (
	// smallestGoHeapGoal is defaultHeapMinimum in runtime/mgcpacer.go. GOGC lowers it in proportion.
	smallestGoHeapGoal = 4 * mib
	// mostGoCollections, in a second, is as many as a lower GOGC may cause. More can overload a busy program.
	mostGoCollections = 30
)

// trackingGOGC returns the GOGC under which a program collects at least once a second, and shows a small heap too.
func (s *Search) trackingGOGC() int {
	p, r := s.program, s.baseline.record
	perSecond := 1000 * r.Observed[p.qualified(p.prefix+metric.GCCycles)].Float() /
		max(r.Observed[p.qualified(metric.ElapsedMS)].Float(), 1)
	percent := min(100*perSecond, 100)
	if report.SpreadOf(p.recordOf(r).Samples[metric.Heap]).Median < 1.5*smallestGoHeapGoal {
		percent = min(percent, max(25, 100*perSecond/mostGoCollections))
	}
	return max(int(percent), 1)
}

// hiddenGoHeap returns by how much the live heap may have grown in a long run without raising its goal.
func (s *Search) hiddenGoHeap(long *result.Record) float64 {
	share := float64(s.trackingGOGC()) / 100
	smallest := smallestGoHeapGoal * share / (1 + share)
	if floorAt(s.program.recordOf(long), liveHeapMemory, long.ElapsedMS/2) > 1.01*smallest {
		return 0
	}
	return smallest
}
