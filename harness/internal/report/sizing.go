package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// ResourcesRows returns a row for each request, limit and variable, with a column for each of some resources.
func ResourcesRows(columns ...result.Resources) [][]string {
	rows := [][]string{{"CPU request"}, {"CPU limit"}, {"Memory request"}, {"Memory limit"}}
	names := map[string]string{}
	for _, r := range columns {
		maps.Copy(names, r.Env)
		for i, n := range []int64{r.MilliCPU, r.CPULimit, r.MemoryRequest, r.MemoryLimit} {
			text := fmt.Sprint(n, "m")
			if n == 0 {
				text = "none"
			} else if i >= 2 {
				text = render.Size(n)
			}
			rows[i] = append(rows[i], text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		row := []string{name}
		for _, r := range columns {
			row = append(row, render.Human(metric.Str(r.Env[name]), "", true))
		}
		rows = append(rows, row)
	}
	return rows
}

// DescribeProof says what some passes in a row do and do not show.
func DescribeProof(passes int) string {
	// A failure rate this high would have let all the runs pass one time in twenty.
	rate := 1 - math.Pow(0.05, 1/float64(passes))
	return fmt.Sprintf("%s in a row passed, each with the image out of the page cache. That rules out only a limit "+
		"that fails %.0f%% of such runs or more, and says nothing of other traffic", render.Plural(passes, "run"),
		100*rate)
}

// DescribeGrowth says what growth a load could have missed.
func DescribeGrowth(g result.Growth) string {
	what, rest := "its memory", ""
	if g.OfLiveHeap {
		what = "its live heap"
		rest = fmt.Sprintf(". Outside the heap, it could have missed %s a minute", render.Size(g.TotalBound))
	}
	return fmt.Sprintf("a load of %.0f s could have missed growth in %s of up to %s a minute, or %s an hour%s",
		g.Seconds, what, render.Size(g.Bound), render.Size(60*g.Bound), rest)
}

// EndpointsTable returns the counts and the latencies of each kind of request.
func EndpointsTable(endpoints []result.Endpoint) render.Table {
	t := render.Table{Head: []render.Heading{{Text: "Request"}}}
	names := []string{metric.Requests, metric.RequestErrors, metric.P50MS, metric.P90MS, metric.P99MS, metric.MaxMS}
	for _, e := range endpoints {
		t.Rows = append(t.Rows, []render.Cell{{Text: render.Printable(e.Request)}})
	}
	for _, name := range names {
		m, _ := metric.Find(name, metric.LoadMetrics)
		t.Head = append(t.Head, render.Heading{Text: m.Heading, Right: true})
		for i, e := range endpoints {
			t.Rows[i] = append(t.Rows[i], render.Cell{Text: render.Human(e.Observed[name], m.Unit, m.Unit == "")})
		}
	}
	return t
}

// EndpointsOf returns those of a run's last load that has several, and then the figures of all its requests together.
func EndpointsOf(r *result.Record) []result.Endpoint {
	for _, event := range slices.Backward(r.Timeline) {
		if event.Endpoints == nil {
			continue
		}
		all := result.Endpoint{Request: "All", Observed: metric.Values{}}
		for _, m := range metric.LoadMetrics {
			if v := r.Observed[event.Name+"."+m.Name]; !v.IsZero() {
				all.Observed[m.Name] = v
			}
		}
		if len(all.Observed) == 0 { // a step without a name keeps no values
			return event.Endpoints
		}
		return append(slices.Clone(event.Endpoints), all)
	}
	return nil
}

// sizingTables returns what the run that completed a proof says of it.
func sizingTables(r *result.Record) []render.Table {
	s := r.Sizing
	heading, caption := "Proposal", ""
	if s.Verified {
		heading = "Verified"
	}
	if s.Load != "" {
		caption = "The load was " + s.Load + ". "
	}
	caption += DescribeProof(s.Proofs) + "."
	if s.Growth != nil {
		caption += " Also, " + DescribeGrowth(*s.Growth) + "."
	}
	t := render.Table{Head: []render.Heading{{Text: "Setting"}, {Text: heading}}, Caption: caption}
	for _, row := range ResourcesRows(s.Resources) {
		t.Rows = append(t.Rows, []render.Cell{{Text: row[0]}, {Text: row[1]}})
	}
	if endpoints := EndpointsOf(r); endpoints != nil {
		return []render.Table{t, EndpointsTable(endpoints)}
	}
	return []render.Table{t}
}
