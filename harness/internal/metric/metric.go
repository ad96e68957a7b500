// Package metric defines the values that checks can read. Each metric is one row of a table, which gives its type,
// its unit and, for a cgroup's, its file. The manual calls them observations.
package metric

import (
	"regexp"
	"slices"
	"strings"
)

// A Unit says how a number is shown to people.
type Unit string

// The units. A plain count has none.
const (
	Bytes        Unit = "bytes"
	Milliseconds Unit = "ms"
	Microseconds Unit = "us"
	Percent      Unit = "percent" // of a fraction: 0.5 is shown as 50%
	Ratio        Unit = "ratio"
)

// Units lists the units that a column may name.
var Units = []Unit{Bytes, Milliseconds, Microseconds, Percent, Ratio}

// A Type says how a metric changes during a run.
type Type uint8

// The types of metric. All but Exact differ by chance from one run to the next.
const (
	Exact   Type = iota // is the same whenever the setup is
	Gauge               // rises and falls, and is read while the workload is alive
	Counter             // only rises, and is shown as the rise over a run or a step
	Peak                // is the highest value so far, over all of a container's starts
	Noisy               // is any other value that varies by chance
)

// A Metric describes a name that checks can read.
type Metric struct {
	Name string
	// Heading is the default heading of its column. Records store it and reports merge by it, so it must not change.
	Heading string
	Kind    Kind
	Unit    Unit
	Type    Type
	// OneOf lists every value that a Text can take, if they are known.
	OneOf []string
	// V1 and V2 say where each cgroup version keeps it.
	V1, V2 Source
	// Sampled says that records keep it over time, for charts.
	Sampled bool
	// TimingSensitive says that other work on the host would distort it, so a case that reads it runs alone.
	TimingSensitive bool
	// InGoTrace says that the Go runtime's trace gives it, for a program that does not report it.
	InGoTrace bool
	// TracksGrowth says that it is measured only under track-growth.
	TracksGrowth bool
	// Cost says whether less of it is better, and so how diff treats it.
	Cost Cost
	// MinChange, if set, replaces the smallest change of its unit that diff takes into account.
	MinChange float64
}

// A Cost says whether a rise in a noisy metric is a regression, and a fall an improvement.
type Cost uint8

// The kinds of cost. For the zero Cost, a change in either direction counts.
const (
	_         Cost = iota
	TableCost      // is compared only if it is a column of the lab's table
	GatedCost      // is compared even if the table lacks it
)

// Find returns the observation of that name in any of the lists.
func Find(name string, lists ...[]Metric) (Metric, bool) {
	for _, list := range lists {
		for _, o := range list {
			if o.Name == name {
				return o, true
			}
		}
	}
	return Metric{}, false
}

// subject matches the start of a name such as pod("web").cpu_ms.
var subject = regexp.MustCompile(`^(\w+\.)*(pod|node)\("[^"]*"(, "[^"]*")?\)\.`)

// Describe returns the metric that a stored name ends in, as "busy.web.cpu_ms" does.
func Describe(name string) (Metric, bool) {
	if strings.Contains(name, "(") {
		name = subject.ReplaceAllString(name, "")
	}
	if strings.Contains("."+name, ".reported.") || strings.ContainsAny(name, " +-*/(") {
		return Metric{}, false
	}
	m, ok := byName[name[strings.LastIndex(name, ".")+1:]]
	return m, ok
}

var byName = func() map[string]Metric {
	metrics := map[string]Metric{}
	for _, m := range slices.Concat(
		ContainerMetrics, CgroupMetrics, WorkloadMetrics, StepMetrics, StatusMetrics, LoadMetrics, QueryMetrics,
		PodMetrics, NodeMetrics,
	) {
		metrics[m.Name] = m
	}
	return metrics
}()

// Accumulates reports whether the metric covers a length of time, as a counter or a peak does.
func (m Metric) Accumulates() bool { return m.Type == Counter || m.Type == Peak }
