package metric

import "strings"

// highestPrefix marks a name that no check can spell.
const highestPrefix = "#highest."

// Highest returns the name under which Values hold how high a metric may really have been, if there is evidence that
// the measured value is too low. That happens when memory spikes between two readings, and when a parent cgroup
// throttles a container. The name may be qualified, as busy.web.nr_throttled is. Such values are not stored.
func Highest(name string) string {
	last := strings.LastIndex(name, ".") + 1
	return name[:last] + highestPrefix + name[last:]
}

// IsHighest reports whether a name is one that Highest returns.
func IsHighest(name string) bool { return strings.Contains(name, highestPrefix) }
