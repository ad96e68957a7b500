package explain

import (
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// rank sets the eviction order of the workloads whose usage is known.
func rank(workloads []*Workload, usage map[string]int64) error {
	var ranked []*Workload
	found := map[string]bool{}
	for _, w := range workloads {
		used, given := usage[w.Name]
		switch w.usage.Usage = used; {
		case !given || w.QoS == "":
			continue
		case found[w.Name]:
			return w.at.Errorf("a second workload is named %s, so --usage could mean either; explain them apart",
				w.Name)
		case w.missingClass != "":
			return w.at.Errorf("the order of eviction depends on the %s; add it to the input", w.missingClass)
		case w.usage.Priority >= model.CriticalPriority || w.static:
			w.Eviction = metric.Str("never")
		default:
			ranked = append(ranked, w)
		}
		found[w.Name] = true
	}
	for name := range usage {
		if !found[name] {
			return fmt.Errorf("--usage names %s, and no workload has that name", name)
		}
	}
	slices.SortStableFunc(ranked, func(a, b *Workload) int { return model.CompareForEviction(a.usage, b.usage) })
	for i, w := range ranked {
		w.Eviction = metric.Num(i + 1)
		if i > 0 && model.CompareForEviction(ranked[i-1].usage, w.usage) == 0 {
			w.Eviction = ranked[i-1].Eviction
		}
	}
	return nil
}
