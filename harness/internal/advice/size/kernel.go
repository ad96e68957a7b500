package size

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// slowestKernelGrowth, in bytes a minute, is the least that can be told from the kernel's batched charges.
	slowestKernelGrowth = mib / 2
	// descriptorSize is about what the kernel keeps for an open socket. An open file takes less.
	descriptorSize = 4 << 10
	// slowestDescriptorGrowth is in descriptors a minute. A lower trend can come from a few new connections.
	slowestDescriptorGrowth = 20
	// longestKernelLoad allows for how the kernel reclaims. It frees page cache along with the names of files, so at
	// the limit those names go on taking the place of the cache for minutes, ever more slowly.
	longestKernelLoad = 2 * longestGrowthLoad
)

// ruleOutKernelGrowth returns an error if the program leaks what the kernel keeps for it, such as sockets.
//
// Kernel memory also grows with the names and the pages of files, which the kernel frees when it has to. Cgroup v1 does
// not tell the two kinds apart. Growth therefore counts only if it goes on under the limit, for longestKernelLoad. A
// shorter load there can end with the program's failure, but its trend is too uncertain to show that it has stopped.
func (s *Search) ruleOutKernelGrowth(ctx context.Context, with settings) error {
	descriptorRate := s.long.slowdown * s.program.value(s.long.trial.record, metric.DescriptorGrowth).Float()
	memoryRate := s.long.slowdown * s.program.value(s.long.trial.record, metric.KernelGrowth).Float()
	allowed, length := max(s.allowedKernelGrowth(), slowestKernelGrowth), s.long.length()
	var seen string
	switch {
	case descriptorRate > max(s.allowedDescriptorGrowth(), slowestDescriptorGrowth):
		seen = describeDescriptorGrowth(descriptorRate)
	case memoryRate > allowed:
		seen = fmt.Sprintf("its kernel memory grows by %s a minute", render.Size(memoryRate))
	default:
		return nil
	}
	with.tracksGrowth = true
	if length < longestKernelLoad {
		if _, err := s.tryKernelLoad(ctx, with, length, seen); err != nil {
			return err
		}
		s.Lengthened(length, longestKernelLoad)
		length = longestKernelLoad
	}
	last, err := s.tryKernelLoad(ctx, with, length, seen)
	if err != nil {
		return err
	}
	// A leak that was counted names the cause better than the growth of kernel memory does.
	leak := s.ruleOutDescriptorLeak(last, length)
	if leak != nil && !s.program.value(last, metric.DescriptorGrowth).IsZero() {
		return leak
	}
	if rate := s.program.value(last, metric.KernelGrowth).Float(); rate > allowed {
		return refusal(fmt.Sprintf("its kernel memory was still growing after %v under %s, by %s a minute; look for "+
			"sockets or files that it does not close or, if it only makes and removes files, give it a --duration of "+
			"over %[1]v", length, with, render.Size(rate)))
	}
	return leak
}

// allowedKernelGrowth returns the bytes a minute that the headroom covers for an hour, up to fastestGrowth.
func (s *Search) allowedKernelGrowth() float64 { return min(s.long.headroom/60, fastestGrowth) }

func (s *Search) allowedDescriptorGrowth() float64 { return s.allowedKernelGrowth() / descriptorSize }

func describeDescriptorGrowth(rate float64) string {
	return fmt.Sprintf("its open sockets and files, which take kernel memory, grow by %.0f a minute", rate)
}

// ruleOutDescriptorLeak returns an error if the open sockets and files have grown. Level kernel memory can hide such a
// leak: the sockets may take the place of what the kernel frees, or the program may be at its limit on open files.
func (s *Search) ruleOutDescriptorLeak(last *result.Record, length time.Duration) error {
	p := s.program
	before, after := p.value(s.long.trial.record, metric.Descriptors), p.value(last, metric.Descriptors)
	growth := p.value(last, metric.DescriptorGrowth)
	if before.IsZero() || after.IsZero() || growth.IsZero() {
		return refusal("its kernel memory grows, and its open sockets and files could not be counted to rule out a " +
			"leak; run its container as root, with the default capabilities")
	}
	rate := growth.Float()
	if longer := length - s.long.length(); longer > 0 {
		rate = max(rate, (after.Float()-before.Float())/longer.Minutes())
	}
	if rate <= s.allowedDescriptorGrowth() {
		return nil
	}
	return refusal(fmt.Sprintf("%s, which is about %s an hour; look for those that it does not close or, if they are "+
		"a pool, give it a --duration that fills it", describeDescriptorGrowth(rate),
		render.Size(60*rate*descriptorSize)))
}

// tryKernelLoad makes a run with a load of a length. If that fails, the error begins with the growth that was seen.
func (s *Search) tryKernelLoad(
	ctx context.Context, with settings, length time.Duration, seen string,
) (*result.Record, error) {
	runs := math.Ceil(float64(1+s.long.program.extraLoads) * length.Seconds() / s.long.Seconds)
	t, err := s.tryWith(ctx, s.program.lengthened(length, min(int(runs)-1, maxExtraLoads(length))), with)
	// A program that has stopped answering has stopped growing too.
	if err != nil || t.Met && !s.program.value(t.record, metric.KernelGrowth).IsZero() {
		return t.record, err
	}
	text := fmt.Sprintf("%s; look for sockets or files that it does not close. In a load of %v under %s, %s", seen,
		length, with, cmp.Or(t.reason, "that was not measured"))
	if t.Met || t.isDoubtful() {
		return nil, refusal(text)
	}
	return nil, s.growthError(text)
}
