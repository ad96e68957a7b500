package size

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const (
	// slowestKernelGrowth, in bytes a minute, is the least that can be told from the kernel's batched charges.
	slowestKernelGrowth = mib / 2
	// longestKernelLoad allows for how the kernel reclaims. It frees page cache along with the names of files, so at the
	// limit those names go on taking the place of the cache for minutes, ever more slowly.
	longestKernelLoad = 2 * longestGrowthLoad
)

// ruleOutKernelGrowth returns an error if the program leaks what the kernel keeps for it, such as sockets.
//
// Kernel memory also grows with the names and the pages of files, which the kernel frees when it has to. Cgroup v1 does
// not tell the two kinds apart. Growth therefore counts only if it goes on under the limit, in the longest load. A
// shorter load can end with the program's failure, but its trend is too uncertain to show that the growth has stopped.
func (s *Search) ruleOutKernelGrowth(ctx context.Context, with settings) (err error) {
	rate := s.program.value(s.long.trial.record, metric.KernelGrowth).Float()
	allowed, length := max(s.long.headroom/60, slowestKernelGrowth), s.long.length()
	if rate <= allowed {
		return nil
	}
	with.tracksGrowth = true
	if length < longestKernelLoad {
		if _, err := s.kernelGrowthUnder(ctx, with, length, rate); err != nil {
			return err
		}
		s.Lengthened(length, longestKernelLoad)
		length = longestKernelLoad
	}
	if rate, err = s.kernelGrowthUnder(ctx, with, length, rate); err != nil || rate <= allowed {
		return err
	}
	return refusal(fmt.Sprintf("its kernel memory was still growing after %v under %s, by %s a minute; look for "+
		"sockets or files that it does not close or, if it only makes and removes files, give it a --duration in which "+
		"that levels off under the limit", length, with, render.Size(rate)))
}

// kernelGrowthUnder returns the growth of kernel memory in a load of a length. If the program fails that load, the
// error gives the growth that was seen earlier.
func (s *Search) kernelGrowthUnder(
	ctx context.Context, with settings, length time.Duration, earlier float64,
) (float64, error) {
	runs := math.Ceil(float64(1+s.long.program.extraLoads) * length.Seconds() / s.long.Seconds)
	t, err := s.tryWith(ctx, s.program.lengthened(length, min(int(runs)-1, maxExtraLoads(length))), with)
	if err != nil {
		return 0, err
	}
	// A program that has stopped answering has stopped growing too.
	if growth := s.program.value(t.record, metric.KernelGrowth); t.Met && !growth.IsZero() {
		return growth.Float(), nil
	}
	text := fmt.Sprintf("its kernel memory grows by %s a minute; look for sockets or files that it does not close. In "+
		"a load of %v under %s, %s", render.Size(earlier), length, with, cmp.Or(t.reason, "that was not measured"))
	if t.Met || t.isDoubtful() {
		return 0, refusal(text)
	}
	return 0, s.growthError(text)
}
