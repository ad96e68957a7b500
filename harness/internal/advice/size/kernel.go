package size

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// slowestKernelGrowth, in bytes a minute, is the least that can be told from the kernel's batched charges.
const slowestKernelGrowth = mib / 2

// ruleOutKernelGrowth returns an error if the program leaks what the kernel keeps for it, such as sockets.
//
// Kernel memory also grows with the names and the pages of files, which the kernel frees when it has to. Cgroup v1 does
// not tell the two kinds apart. Growth therefore counts only if it goes on under the limit, in the longest load.
func (s *Search) ruleOutKernelGrowth(ctx context.Context, with settings) error {
	rateIn := func(t trial) float64 { return s.program.value(t.record, metric.KernelGrowth).Float() }
	rate, length := rateIn(s.long.trial), s.long.length()
	with.tracksGrowth = true
	for isLongest := false; rate > max(s.long.headroom/60, slowestKernelGrowth); {
		if isLongest {
			return refusal(fmt.Sprintf("its kernel memory was still growing after %v under %s, by %s a minute; "+
				"look for sockets or files that it does not close or, if it only makes and removes files, give it a "+
				"--duration in which that reaches the limit", length, with, render.Size(rate)))
		}
		runs := math.Ceil(float64(1+s.long.program.extraLoads) * length.Seconds() / s.long.Seconds)
		t, err := s.tryWith(ctx, s.program.lengthened(length, min(int(runs)-1, maxExtraLoads(length))), with)
		if err != nil {
			return err
		}
		// A program that has stopped answering has stopped growing too.
		if !t.Met || s.program.value(t.record, metric.KernelGrowth).IsZero() {
			text := fmt.Sprintf("its kernel memory grows by %s a minute; look for sockets or files that it does not "+
				"close. In a load of %v under %s, %s", render.Size(rate), length, with,
				cmp.Or(t.reason, "that was not measured"))
			if t.Met || t.isDoubtful() {
				return refusal(text)
			}
			return s.growthError(text)
		}
		rate, isLongest = rateIn(t), length >= longestGrowthLoad
		length = max(length, longestGrowthLoad)
	}
	return nil
}
