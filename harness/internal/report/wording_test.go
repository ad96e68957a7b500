package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func worded(t *testing.T, format render.Format, wording Wording, shown []*result.Record,
	leftOut ...*result.Record) string {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out, format, render.Style{})
	wording.Footer = cmp.Or(wording.Footer, ShortFooter)
	w.SetWording(wording)
	for _, r := range leftOut {
		w.LeaveOut(r)
	}
	for _, r := range shown {
		_ = w.Write(r) // Close reports any error
	}
	if err := w.Close(); err != nil {
		return err.Error()
	}
	return out.String()
}

func twoCases() []*result.Record {
	records := []*result.Record{
		record("a", result.Pass, noisy(1500), memory(10), outcome("ok")),
		record("b", result.Pass, noisy(6000), memory(2048), outcome("killed")),
	}
	for i, r := range records {
		r.Source.Title, r.Source.Order, r.Observed = "A claim", i, metric.Values{"pids": metric.Num(7 + i)}
	}
	return records
}

func TestTheWriterChoosesTheWording(t *testing.T) {
	for want, wording := range map[string]Wording{
		"## My title":                {Title: "My title"},
		"killed | My words.":         {Captions: []string{"My words."}},
		"**Mine** | Case |":          {TableTitles: []string{"Mine"}},
		"for 2 tables":               {Captions: []string{"", "Second"}},
		"| No limit | 1.5 s":         {Labels: map[string]string{"a": "No limit"}},
		"| Case | CPU used |":        {Labels: map[string]string{"cpu_ms": "CPU used"}},
		"| Case | Pids | outcome |":  {Columns: []string{"pids", "outcome"}},
		"killed | | a |":             {Order: []string{"b"}},
		"| **b** | **6 s** |":        {Highlight: []string{"b"}},
		"| b | 6000 ms | 2048 MiB |": {Units: []string{"MiB", "ms"}},
		"| killed | 4x |":            {Relative: "a"},
		"All 2 runs passed.":         {Footer: FullFooter},

		`--order: unknown case "c"`: {Order: []string{"c"}},
		`both be called "b"`:        {Labels: map[string]string{"a": "b"}},
		`--columns: unknown column`: {Columns: []string{"nothing"}},
		`did you mean "pids"`:       {Columns: []string{"pidz"}},
		`both be called "outcome"`:  {Labels: map[string]string{"cpu_ms": "outcome"}},
		"is zero or missing":        {Relative: "a", Columns: []string{"outcome"}},
		"Time relative to a |":      {Relative: "a"},
	} {
		wantLines(t, worded(t, render.Markdown, wording, twoCases()), want)
	}
	wording := Wording{Title: "Mine", Labels: map[string]string{"b": "Two threads"}, Chart: result.BarChart,
		Columns: []string{"pids"}}
	wantLines(t, svgTexts(t, worded(t, render.SVG, wording, twoCases())), "Mine", "Two threads", "Pids")
}

func TestNoFooterHidesAFailure(t *testing.T) {
	records := twoCases()
	wantNone(t, worded(t, render.Markdown, Wording{}, records), "passed", "<", "cgrouplab run")
	wantNone(t, worded(t, render.Markdown, Wording{Footer: NoFooter}, records), "Measured")
	records[1].Verdict = result.Fail
	for _, format := range []render.Format{render.Text, render.Markdown, render.SVG} {
		wantLines(t, worded(t, format, Wording{Footer: NoFooter}, records), "1 failed")
	}
}

func TestAFilterThatRemovesEvidenceRemovesTheTitle(t *testing.T) {
	records, sameElsewhere := twoCases(), twoCases()[0]
	sameElsewhere.Host.Engine = "podman"
	wantNone(t, worded(t, render.Text, Wording{}, records[:1], records[1]), "A claim")
	wantNone(t, worded(t, render.Text, Wording{Columns: []string{"pids"}}, records), "A claim")
	wantLines(t, worded(t, render.Text, Wording{Footer: NoFooter}, records[:1], records[1]), "Measured with")
	wantLines(t, worded(t, render.Text, Wording{}, records, sameElsewhere), "A claim")
	wantLines(t, worded(t, render.Text, Wording{Footer: FullFooter, Filter: []string{"--case", "a"}}, records[:1]),
		"--case a")
}

func TestACellIsTrueToItsRuns(t *testing.T) {
	runs := func(name string, change func(*result.Host), values ...float64) (records []*result.Record) {
		for _, v := range values {
			records = append(records, record(name, result.Pass, noisy(v)))
			change(&records[len(records)-1].Host)
		}
		return records
	}
	same := func(*result.Host) {}
	onV1 := func(h *result.Host) { h.Cgroup, h.Kernel = "v1", "7.3" }
	for want, records := range map[string][]*result.Record{
		"55 ms (51 to 5000)": runs("a", same, 51, 52, 53, 54, 55, 56, 57, 58, 59, 5000),
		"cgroup v1 (Linux 7.3) cgroup v2 (Linux 6.1) " +
			"a 450 ms 5 ms": slices.Concat(runs("a", same, 5), runs("a", onV1, 450),
			runs("b", same, 9000), runs("b", onV1, 9000)),

		"a 4 5 ms a 8 450 ms": slices.Concat(runs("a", same, 5), runs("a", func(h *result.Host) { h.CPUs = 8 }, 450)),
	} {
		wantLines(t, renderReport(t, render.Text, records), want)
	}
}

// A figure is a number with its unit, as it stands beside a bar or in a grid.
var figurePattern = regexp.MustCompile(`\d[\d,.]*`)

func TestEachNumberInAChartIsInItsTable(t *testing.T) {
	set := RecordSet{examples: withSamples}
	err := new(result.Reader).Read([]string{"../../../results"}, func(r *result.Record) error {
		set.Add(r)
		return nil
	})
	compared := 0
	for _, l := range set.SortedLabs() {
		var texts []string
		for _, part := range l.headlineChart().Parts {
			switch part := part.(type) {
			case chart.Bars:
				for _, group := range part.Groups {
					for _, bar := range group.Bars {
						texts = append(texts, bar.Text)
					}
				}
			case chart.Grid:
				for _, row := range part.Rows {
					for _, cell := range row.Cells {
						texts = append(texts, cell.Text)
					}
				}
			}
		}
		inTable := figurePattern.FindAllString(fmt.Sprint(l.section(render.Style{}).Tables), -1)
		for _, number := range figurePattern.FindAllString(strings.Join(texts, " "), -1) {
			if compared++; !slices.Contains(inTable, number) && !slices.Contains(inTable, number+".") {
				t.Errorf("%s: the chart has %s, and the table does not", l.Name, number)
			}
		}
	}
	if err != nil || compared < 100 {
		t.Errorf("compared %d numbers: %v", compared, err)
	}
}

func TestALabsOwnLabelsAndHighlights(t *testing.T) {
	records := twoCases()
	records[0].Source.Label, records[1].Source.Label, records[1].Source.Highlight = "Fits", "Too large", true
	for want, wording := range map[string]Wording{
		"| Fits | 1.5 s":     {},
		"| **Too large** |":  {},
		"| **Mine** |":       {Labels: map[string]string{"b": "Mine"}},
		"| Too large | 6 s":  {Highlight: []string{"a"}},
		"relative to Fits":   {Relative: "a"},
		`both be called "Fi`: {Labels: map[string]string{"b": "Fits"}},
	} {
		wantLines(t, worded(t, render.Markdown, wording, records), want)
	}
	wantNone(t, worded(t, render.JUnit, Wording{}, records), "Fits")
}

func TestATimeoutIsNotARunningTime(t *testing.T) {
	ranFor := result.Column{Heading: "Ran for", Expr: metric.DurationMS, Unit: metric.Milliseconds}
	records := []*result.Record{record("a", result.Pass, ranFor), record("b", result.Pass, ranFor)}
	records[0].Columns[0].Value, records[1].Columns[0].Value = metric.Num(1000), metric.Num(5003)
	records[1].Observed = metric.Values{metric.Outcome: metric.Str(metric.OutcomeTimedOut)}
	wantLines(t, worded(t, render.Text, Wording{}, records), "a 1 s b did not finish")
}

// storedCase returns the stored records of one case of a shipped lab.
func storedCase(t *testing.T, lab, name string) (records []*result.Record) {
	err := new(result.Reader).Read([]string{"../../../results/" + lab + ".jsonl"}, func(r *result.Record) error {
		if r.Case == name {
			records = append(records, r)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestAClustersTimeline(t *testing.T) {
	svg := worded(t, render.SVG, Wording{Chart: result.TimelineChart}, storedCase(t, "k8s-eviction", "order"))
	wantLines(t, svgTexts(t, svg), "Memory that is available on the node", "Threshold", "pod burstable:", "Evicted")
}

func TestAClustersTranscript(t *testing.T) {
	wantLines(t, worded(t, render.Transcript, Wording{}, storedCase(t, "k8s-resize", "memory-below-use")),
		"$ cat web.yaml apiVersion: v1 kind: Pod", "$ kubectl get pods NAME READY STATUS",
		"type: PodResizeInProgress", "$ kubectl get events LAST SEEN TYPE REASON")
}

func TestAnSVGNeedsNoFont(t *testing.T) {
	svg := worded(t, render.SVG, Wording{Title: "Ab", Labels: map[string]string{"a": "日本"}}, twoCases())
	// In Liberation Sans Bold, A is 1479 units wide.
	if !regexp.MustCompile(`<use href="#w3-41" x="0"/><use href="#w3-62" x="1479"/></g>`).MatchString(svg) {
		t.Error("the title has no outlines")
	}
	for _, text := range regexp.MustCompile(`(?s)<text .*?</text>`).FindAllString(svg, -1) {
		if isHidden, hasOutlines := strings.Contains(text, `opacity="0"`), !strings.Contains(text, "日本"); isHidden != hasOutlines {
			t.Errorf("a text is drawn twice or not at all: %s", text)
		}
	}
}

func TestHostsThatAgreeAreNotNamed(t *testing.T) {
	var records []*result.Record
	for _, name := range []string{"a", "b"} {
		for _, kernel := range []string{"6.1.0", "7.3.0"} {
			r := record(name, result.Pass, outcome(name))
			if r.Host.Kernel = kernel; kernel == "7.3.0" {
				r.Host.Cgroup = "v1"
			}
			records = append(records, r)
		}
	}
	wantLines(t, worded(t, render.Text, Wording{}, records), "Case outcome a a b b Same on cgroup v1 and v2.")
}

func TestAShortFooterCountsOnlyTheCasesThatRanNowhere(t *testing.T) {
	skipped := func(name string) *result.Record {
		r := on("podman", "v1", name)
		r.Verdict, r.Reason = result.Skip, "needs cgroup v2"
		return r
	}
	got := worded(t, render.Markdown, Wording{},
		[]*result.Record{on("docker", "v2", "a", memory(1)), skipped("a"), skipped("b")})
	wantLines(t, got, "1 further case could not run")
}
