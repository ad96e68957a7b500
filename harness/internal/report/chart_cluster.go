package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxTimelines is how many runs on a cluster one chart shows.
const maxTimelines = 2

// drawTimelines draws one run of each row that ran on a cluster.
func (h *headline) drawTimelines() {
	h.limitRows(maxTimelines)
	for _, r := range h.rows {
		w := r.shownMember()
		if w.example == nil {
			continue
		}
		if memory, states := w.example.nodeChart(); memory.Lines != nil {
			memory.Heading, memory.Marks = h.heading(r, ""), nil
			memory.Name, memory.Detail = cmp.Or(memory.Name, w.label), "Memory that is available on the node"
			memory.Highlight, memory.Short = r.isHighlighted(), len(h.rows) > 1
			h.chart.Parts = append(h.chart.Parts, memory, states)
			h.note("Each timeline shows one run. Its pace depends on the cluster's settings.")
		}
	}
}

// nodeChart draws the memory that each node had available, above the states of pods, conditions and taints. It counts
// time as the timeline does. Without a cluster, the memory has no lines.
func (e *example) nodeChart() (memory chart.Lines, states chart.Lanes) {
	memory = chart.Lines{X: timeAxis(), Y: &chart.Axis{Unit: metric.Bytes}, Marks: e.stepMarks(0)}
	var endMS float64
	for _, c := range e.containers {
		if points := timeSeriesOf(c.samples, metric.MemoryAvailable); c.node && points != nil {
			memory.Add(chart.Line{Label: c.name, Color: chart.SeriesColor(len(memory.Lines)), Points: points})
			endMS = max(endMS, points[len(points)-1].X)
		}
	}
	if threshold := evictionThreshold(e.settings); threshold > 0 && memory.Lines != nil {
		memory.Add(chart.Line{
			Label: "Threshold", Color: chart.Gray, Dashed: true,
			Points: []chart.Point{{Y: threshold}, {X: endMS, Y: threshold}},
		})
	}
	return memory, e.stateLanes(memory.X, endMS)
}

var memoryThreshold = regexp.MustCompile(`memory\.available:([^,}]+)`)

// evictionThreshold returns the available memory below which the kubelet evicts, or 0 unless the lab set it as a size.
func evictionThreshold(settings []result.Setting) float64 {
	for _, s := range settings {
		if m := memoryThreshold.FindStringSubmatch(s.Value); m != nil && s.Name == "evictionHard" {
			size, _ := resource.ParseQuantity(m[1]) // a percentage stays 0
			return float64(size.Value())
		}
	}
	return 0
}

func (e *example) stateLanes(x *chart.Axis, endMS float64) chart.Lanes {
	states := chart.Lanes{X: x, BelowLines: true}
	for i, event := range e.timeline {
		lane := slices.IndexFunc(states.Lanes, func(l chart.Lane) bool { return l.Label == event.Subject })
		if event.State == "" || lane < 0 && len(states.Lanes) == maxLanes {
			continue
		}
		if lane < 0 {
			lane, states.Lanes = len(states.Lanes), append(states.Lanes, chart.Lane{Label: event.Subject})
		}
		span := chart.Span{From: event.AtMS, To: endMS, Text: event.State, Color: stateColor(event.State)}
		later := e.timeline[i+1:]
		next := slices.IndexFunc(later, func(other result.Event) bool { return other.Subject == event.Subject })
		if next >= 0 {
			span.To = later[next].AtMS
		}
		states.Lanes[lane].Spans = append(states.Lanes[lane].Spans, span)
	}
	// A short state has no room for its text, so the label lists them all.
	for i, lane := range states.Lanes {
		var texts []string
		for _, span := range lane.Spans {
			texts = append(texts, span.Text)
		}
		states.Lanes[i].Label += ": " + strings.Join(texts, " → ")
	}
	return states
}

func stateColor(state string) chart.Color {
	switch first, _, _ := strings.Cut(state, ","); first {
	case "Ready", "Succeeded":
		return chart.Blue
	case "Pending", "Starting", "Terminating":
		return chart.Gray
	}
	return chart.Red
}
