package report

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	xhtml "golang.org/x/net/html"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func renderReport(t *testing.T, format render.Format, records []*result.Record) string {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out, format, render.Style{})
	for _, r := range records {
		if err := w.Write(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestVersionsOfAnEditedLabCanBeToldApart(t *testing.T) {
	var records []*result.Record
	for day, hash := range []string{"sha256:67f7694b00", "sha256:6e24941d00", "sha256:67f7694b00"} {
		r := record("a", result.Pass)
		r.Source.Hash, r.StartedAt = hash, time.Date(2026, time.March, day+1, 9, 30, 0, 0, time.UTC)
		records = append(records, r)
	}
	wantLines(t, text(t, records...),
		"hash 67f7694b, last run at 2026-03-03 09:30:00 UTC.", "hash 6e24941d, last run at 2026-03-02 09:30:00 UTC.")
}

func TestTheCaptionSaysThatAnEngineWasRootless(t *testing.T) {
	r := record("a", result.Pass)
	r.Host.Rootless = true
	wantLines(t, text(t, r), "Measured with rootless Docker 28.0 on cgroup v2")
}

func TestOneFailingRepeatIsNeverAveragedAway(t *testing.T) {
	var records []*result.Record
	for i := range 20 {
		r := record("a", result.Pass, noisy(float64(100+i)), exact("outcome", metric.Str("completed")),
			result.Column{Heading: "Flag", Expr: "f", Value: metric.Bool(i > 0)})
		r.ElapsedMS = 1500
		if i == 7 {
			r.Verdict, r.Columns[1].Value = result.Fail, metric.Str("killed")
			r.Checks = []result.Check{
				{Check: "ok", Line: 9, Verdict: result.Fail, Seen: metric.Values{"ok": metric.Bool(false)}},
			}
		}
		records = append(records, r)
	}
	// The 95% interval of the median of 20 runs from the 6th value to the 15th.
	wantLines(t, renderReport(t, render.Text, records),
		"a 109 ms (100 to 119) completed (19), killed (1) yes in 19 of 20 fail, 1 of 20",
		"lab.yaml:9: ok saw ok = false")
	wantLines(t, renderReport(t, render.JUnit, records), `tests="1" failures="1" errors="0" skipped="0" time="30.000"`)
	wantLines(t, renderReport(t, render.Text, records[:3]), "101 ms (100 to 102)", "lowest and the highest")
}

func TestAMatrixIsPivoted(t *testing.T) {
	wantLines(t, renderReport(t, render.Markdown, matrixRecords()),
		"**gomaxprocs** | Case | go_version | host cgroupns | private cgroupns |",
		"| one-cpu | 1.25.8 | **[4 (known-bug)](https://github.com/golang/go/issues/76390)** | 2 |",
		"| one-cpu | 1.26.8 | 2 | 2 |",
		"quota: 1 in every case.", "**skip:** elsewhere (v2, docker): needs 8 CPUs",
		"- cgroup v2, Linux 6.1, 4 amd64 CPUs, native; docker 28.0, runc 1.2, systemd driver; Go 1.25.8, 1.26.8",
		"cgrouplab run ./lab.yaml --engine docker")
	wantLines(t, renderReport(t, render.CSV, matrixRecords()), ",67108864,")
}

func TestEmulatedRowsAreMarked(t *testing.T) {
	guest := record("a", result.Pass, noisy(9), exact("x", metric.Num(1)))
	guest.Host.Cgroup, guest.Host.Emulated = "v1", true
	wantLines(t, renderReport(t, render.Text, []*result.Record{
		guest, record("a", result.Pass, noisy(1), exact("x", metric.Num(2))),
	}), "a v1 emulated 9 ms", "a v2 native 1 ms")
}

func TestTheSameRecordsGiveTheSameBytesInAnyOrder(t *testing.T) {
	records := matrixRecords()
	for i := range 9 {
		r := record("repeated", result.Pass, noisy(float64(i*i)))
		r.Repeat, r.Host.Engine, r.Source.Order = i+1, []string{"docker", "podman"}[i%2], 9
		r.Containers = []result.Container{{Command: "docker run x", Output: fmt.Sprintln(i)}}
		records = append(records, r)
	}
	random := rand.New(rand.NewPCG(9, 10))
	for _, format := range slices.DeleteFunc(slices.Concat(Formats, []render.Format{render.SVG}),
		func(f render.Format) bool { return f == render.JSON }) {
		want := renderReport(t, format, records)
		for range 20 {
			random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
			if got := renderReport(t, format, records); got != want {
				t.Fatalf("%s differs:\n%s\n%s", format, want, got)
			}
		}
	}
}

// textsOf returns the text in each element of that name, and fails on a script.
func textsOf(t *testing.T, page, element string) (texts []string) {
	t.Helper()
	root, err := xhtml.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for n := range root.Descendants() {
		if n.Type == xhtml.ElementNode && (n.Data == "script" || n.Data == "img") {
			t.Errorf("the page has a %s", n.Data)
		}
		if n.Type == xhtml.ElementNode && n.Data == element && n.FirstChild != nil {
			texts = append(texts, n.FirstChild.Data)
		}
	}
	return texts
}

func TestNamesStayText(t *testing.T) {
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough),
		goldmark.WithRendererOptions(html.WithUnsafe()))
	for _, name := range []string{
		"<script>", "a|b", "=1+1", `a\|b`, "*a* _b_ `c` ~~d~~ &amp;", "![x](y)", "```", `"],[`, "@SUM(A1)",
	} {
		r := record(name, result.Fail, exact(name, metric.Str(name)))
		r.Reason = name + "\n" + name
		r.Source.Title = name
		r.Source.About = name
		r.Source.Links = []string{"javascript:" + name}
		times := []metric.Value{metric.Num(0), metric.Num(1), metric.Num(2), metric.Num(3)}
		r.Containers = []result.Container{
			{Command: name, Output: name, Samples: map[string][]metric.Value{"at_ms": times, "heap": times}},
		}
		records := []*result.Record{r}

		var converted bytes.Buffer
		if err := markdown.Convert([]byte(renderReport(t, render.Markdown, records)), &converted); err != nil {
			t.Fatal(err)
		}
		for format, page := range map[render.Format]string{
			render.Markdown: converted.String(), render.HTML: renderReport(t, render.HTML, records),
		} {
			cells := textsOf(t, page, "td")
			if len(cells) != 3 || cells[0] != name || cells[1] != name || strings.Contains(page, `href="javascript`) {
				t.Errorf("%s of %q has the cells %q", format, name, cells)
			}
		}
		rows, err := csv.NewReader(strings.NewReader(renderReport(t, render.CSV, records))).ReadAll()
		formula := func(cell string) bool { return strings.IndexAny(cell, "=@") == 0 }
		if err != nil || strings.TrimPrefix(rows[1][1], "'") != name || slices.ContainsFunc(rows[1], formula) {
			t.Errorf("CSV of %q is %q, %v", name, rows, err)
		}
		var suites struct {
			Suite junitSuite `xml:"testsuite"`
		}
		if err := xml.Unmarshal([]byte(renderReport(t, render.JUnit, records)), &suites); err != nil ||
			suites.Suite.Cases[0].Name != name+" (local, docker)" {
			t.Errorf("JUnit of %q is %+v, %v", name, suites, err)
		}
	}
	for _, format := range []render.Format{render.Text, render.Transcript, render.Markdown} {
		wantLines(t, renderReport(t, format, []*result.Record{record("a\x1b[2J\nb", result.Pass)}), `x1b`, `nb`)
	}
}

func TestEveryFormatSaysThatACommandStoppedEarly(t *testing.T) {
	records := repeats(8, 8, func(r *result.Record) { r.Progress = &result.Progress{N: r.Repeat, Of: 8} })
	const warning = "stopped early, after 4 of its 8 runs"
	for _, format := range append(slices.Clone(Formats), render.SVG) {
		want := warning
		if format == render.JSON {
			want = `"progress":{"n":4,"of":8}`
		}
		wantLines(t, renderReport(t, format, records[:4]), want)
		for _, notStopped := range [][]*result.Record{records, records[2:5]} {
			if text := renderReport(t, format, notStopped); strings.Contains(text, "stopped early") {
				t.Errorf("got\n%s", text)
			}
		}
	}
}

func TestRunsOfTwoImagesAreNotRepeats(t *testing.T) {
	records := repeats(2, 5, func(r *result.Record) { r.Containers[0].ImageDigest = "sha256:2222" })
	wantLines(t, renderReport(t, render.Text, records), "a 1111 pass, 3 of 3", "a 2222 pass, 2 of 2")
}

func TestReportsShowThatARunWasRepeated(t *testing.T) {
	records := repeats(1, 1, func(r *result.Record) { r.Retries = 2 })
	wantLines(t, renderReport(t, "markdown", records), "a run was repeated")
	wantLines(t, renderReport(t, "csv", records), "retries")
}

func TestEveryFormatShowsACaution(t *testing.T) {
	records := repeats(1, 30, func(r *result.Record) { r.Cautions = []string{"app ended early"} })
	for i, r := range records[1:] {
		r.Verdict, r.Reason = result.Fail, fmt.Sprint("reason ", i)
	}
	for _, format := range Formats {
		wantLines(t, renderReport(t, format, records), "app ended early")
	}
}
