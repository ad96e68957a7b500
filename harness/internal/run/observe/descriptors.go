package observe

import (
	"fmt"
	"strconv"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/trend"
)

// descriptorCounts follows how many files and sockets a container's processes have open, by the agent's clock. A trend
// takes a page as its smallest step, so each one counts as a page.
type descriptorCounts []trend.Point

func (d *descriptorCounts) add(f agent.Frame) error {
	count, err := strconv.Atoi(string(f.Data))
	if err != nil {
		return fmt.Errorf("the agent's count of descriptors: %w", err)
	}
	*d = append(*d, trend.Point{At: f.At, Bytes: float64(count) * trend.PageSize})
	return nil
}

// fill adds the latest count and its trend from a time on, unless the agent could not count them for a while.
func (d *descriptorCounts) fill(values metric.Values, from, end time.Duration) {
	const longestGap = 5 * time.Second // the agent counts twice a second
	counts, countedUntil := *d, from
	for _, count := range counts {
		if count.At-countedUntil < longestGap {
			countedUntil = max(countedUntil, count.At)
		}
	}
	if g, ok := trend.Fit(counts, from); ok && end-countedUntil < longestGap {
		values[metric.Descriptors] = metric.Round(counts[len(counts)-1].Bytes / trend.PageSize)
		values[metric.DescriptorGrowth] = metric.Round(max(g.Least(), 0) / trend.PageSize)
	}
}
