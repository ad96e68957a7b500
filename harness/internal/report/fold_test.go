package report

import (
	"bufio"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// on returns a passing run of a case on an engine and a cgroup version.
func on(engine string, version cgroup.Version, name string, columns ...result.Column) *result.Record {
	r := record(name, result.Pass, columns...)
	r.Host.Engine, r.Host.Cgroup = engine, version
	return r
}

func text(t *testing.T, records ...*result.Record) string {
	t.Helper()
	return renderReport(t, render.Text, records)
}

func TestHostsThatAgreeShareARow(t *testing.T) {
	var records []*result.Record
	for _, engine := range []string{"docker", "podman"} {
		for _, version := range []cgroup.Version{"v1", "v2"} {
			records = append(records, on(engine, version, "a", outcome("killed")),
				on(engine, version, "b", outcome("ok")))
		}
	}
	got := text(t, records...)
	wantLines(t, got,
		"Case outcome a killed b ok Same on Docker and podman, and on cgroup v1 and v2. All 8 runs passed.")
	wantNone(t, got, "Verdict")

	var full strings.Builder
	w := NewWriter(&full, render.Text, render.Style{Full: true})
	for _, r := range records {
		_ = w.Write(r) // Close reports any error
	}
	if err := w.Close(); err != nil || strings.Count(full.String(), "  pass\n") != 8 {
		t.Errorf("--full gives %v and\n%s", err, &full)
	}
}

func TestADifferenceBetweenHostsIsShown(t *testing.T) {
	got := text(t,
		on("docker", "v2", "a", outcome("killed"), memory(10)), on("podman", "v2", "a", outcome("ok"), memory(10)),
		on("docker", "v2", "b", outcome("ok"), memory(80)), on("podman", "v2", "b", outcome("ok"), memory(100)),
		on("docker", "v2", "c", outcome("ok"), memory(50)), on("podman", "v2", "c", outcome("ok"), memory(90)),
		on("docker", "v2", "d", outcome("ok"), memory(0)), on("podman", "v2", "d", outcome("ok"), memory(1)),
		on("docker", "v2", "e", outcome("ok"), memory(5)),
	)
	wantLines(t, got, "a Docker killed 10 MiB a podman ok 10 MiB b both ok 80 MiB (80 to 100) "+
		"c Docker ok 50 MiB c podman ok 90 MiB d Docker ok 0 d podman ok 1 MiB e Docker ok 5 MiB")
	wantNone(t, got, "Same on", "Similar on")
}

func TestRepeatsDecideWhetherHostsDiffer(t *testing.T) {
	report := func(docker, podman []float64) string {
		records := []*result.Record{on("docker", "v2", "b", memory(1000)), on("podman", "v2", "b", memory(1000))}
		for i := range docker {
			records = append(records,
				on("docker", "v2", "a", memory(docker[i])), on("podman", "v2", "a", memory(podman[i])))
		}
		return text(t, records...)
	}
	// Every run on podman is higher, which chance does once in 126 times.
	wantLines(t, report([]float64{10, 11, 12, 13, 14}, []float64{20, 21, 22, 23, 24}),
		"a 12 MiB (10 to 14) 22 MiB (20 to 24)")
	wantLines(t, report([]float64{10, 21, 12, 23, 14}, []float64{20, 11, 22, 13, 24}), "a 14 MiB (10 to 24)",
		"Similar on Docker")
}

func TestALabsOwnAxisFoldsOnlyIfIdentical(t *testing.T) {
	report := func(first, second float64) string {
		a, b := record("a", result.Pass, memory(first)), record("a", result.Pass, memory(second))
		a.Params, b.Params = map[string]string{"env.GOGC": "50"}, map[string]string{"env.GOGC": "100"}
		b.Source.Order = 1
		return text(t, a, b)
	}
	wantLines(t, report(100, 101), "a 50 100 MiB a 100 101 MiB")
	wantLines(t, report(100, 100), "a 100 MiB Same for GOGC 50 and 100.")
}

func TestEmulatedTimingsNeverMixWithNativeOnes(t *testing.T) {
	emulated := func(name string, columns ...result.Column) *result.Record {
		r := on("docker", "v1", name, columns...)
		r.Host.Emulated = true
		return r
	}
	native := on("docker", "v2", "a", noisy(100), outcome("ok"))
	got := text(t, native, emulated("a", noisy(101), outcome("ok")))
	wantLines(t, got, "a 100 ms ok", "Timings from emulated runs on cgroup v1 are left out. All 2 runs passed.")
	wantNone(t, got, "101")

	wantLines(t, text(t, native, emulated("a", noisy(101), outcome("killed"))), "a v1 emulated 101 ms",
		"a v2 native 100 ms")
	wantLines(t, text(t, native, emulated("b", noisy(101), outcome("ok"))), "b v1 emulated 101 ms")
	wantLines(t, text(t, emulated("a", noisy(101))), "Timings were measured under emulation.")
	failed := emulated("a", noisy(101), outcome("ok"))
	failed.Verdict = result.Fail
	wantLines(t, text(t, native, failed), "a v1 emulated 101 ms fail")
}

func TestAPinnedOrBooleanColumnStaysInTheTable(t *testing.T) {
	code, limit, flag := exact("code", metric.Num(137)), exact("limit", metric.Num(64)), exact("flag",
		metric.Bool(false))
	code.Pin = true
	wantLines(t, text(t, record("a", result.Pass, code, limit, flag, outcome("killed")),
		record("b", result.Pass, code, limit, flag, exact("outcome", metric.Strs([]string{"x", "y"})))),
		"Case code flag outcome a 137 no killed b 137 no x, y limit: 64 in every case.")
}

func TestALabMayHaveSeveralTablesAndARowForEachPod(t *testing.T) {
	qos := func(pod, class string) result.Column {
		return result.Column{
			Heading: "Class", Expr: `pod("` + pod + `").qos`, Value: metric.Str(class), Exact: true, Table: "Pods", Row: pod,
		}
	}
	took := noisy(5)
	took.Table = "Times"
	broken := record("b", result.Error)
	broken.Reason = "no engine"
	records := []*result.Record{record("a", result.Pass, qos("web", "Burstable"), qos("db", "Guaranteed"), took),
		broken}
	wantLines(t, text(t, records...), "Pods: Case Pod Class a web Burstable a db Guaranteed", "Times: Case Time a 5 ms",
		"Case Verdict b error")
	records[0].Source.Tables = []string{"Times", "Pods"}
	wantLines(t, text(t, records[0]), "Times: Case Time a 5 ms Pods:")
	wantLines(t, renderReport(t, render.CSV, records), "table.db.Class,table.web.Class")
}

// randomRecords returns a lab's runs on four hosts. Most pass and agree, so that there is much to fold.
func randomRecords(random *rand.Rand) (records []*result.Record, doubtful map[string]int) {
	doubtful = map[string]int{}
	columns := 1 + random.IntN(2)
	for _, name := range []string{"a", "b"} {
		for host := range 4 {
			r := on([]string{"docker", "podman"}[host%2], []cgroup.Version{"v1", "v2"}[host/2], name,
				[]result.Column{outcome(name), noisy(100 + random.Float64()*10)}[:columns]...)
			r.Host.Emulated = host < 2
			switch random.IntN(16) {
			case 0:
				r.Verdict = result.Fail
				doubtful["fail"]++
			case 1:
				r.Verdict = result.Error
				doubtful["error"]++
			case 2:
				r.Verdict = result.KnownBug
				doubtful["known-bug"] = 1
			case 3:
				r.Cautions = []string{"doubt"}
				doubtful["with a caution"] = 1
			case 4:
				r.Columns[0] = outcome("odd")
				doubtful["odd"] = 1
			}
			records = append(records, r)
		}
	}
	return records, doubtful
}

func TestFoldingNeverHidesAFailureOrADifferentValue(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 1))
	for range 500 {
		records, doubtful := randomRecords(random)
		var cells strings.Builder
		got := renderReport(t, render.Markdown, records)
		for line := range strings.Lines(got) {
			if strings.HasPrefix(line, "|") {
				cells.WriteString(line)
			}
		}
		for word, count := range doubtful {
			if strings.Count(cells.String(), word) < count {
				t.Fatalf("the table has %q fewer than %d times:\n%s", word, count, got)
			}
		}
		allPassed := doubtful["fail"]+doubtful["error"]+doubtful["known-bug"] == 0
		if strings.Contains(got, "All 8 runs passed") != allPassed {
			t.Fatalf("with %v:\n%s", doubtful, got)
		}
	}
}

func TestAFailedSummaryIsNeverCalledAPass(t *testing.T) {
	run, summary := record("a", result.Pass, outcome("ok")), record("a", result.Fail)
	run.Provisional, summary.Summary, summary.Score = true, true, &result.Score{K: 1, N: 2}
	wantLines(t, text(t, run, summary), "a ok fail", "failed when their repeats were judged together: 1.")
}

func TestRepeatsThatAreJudgedTogetherStillShowTheClustersSettings(t *testing.T) {
	run, summary := record("a", result.Pass, outcome("ok")), record("a", result.Pass)
	run.Provisional, summary.Summary, summary.Score = true, true, &result.Score{K: 1, N: 1}
	run.Settings = []result.Setting{{Component: "kubelet", Name: "housekeeping-interval", Value: "2s", Default: "10s"}}
	wantLines(t, renderReport(t, render.Markdown, []*result.Record{run, summary}),
		"**settings:** every case", "kubelet housekeeping-interval: 2s (default 10s)")
}

func TestEveryShippedTableFitsIn100Columns(t *testing.T) {
	for _, l := range shippedResults(t) {
		for _, table := range l.section(render.Style{}).Tables {
			var out strings.Builder
			w := bufio.NewWriter(&out)
			table.WriteText(w, render.Style{})
			_ = w.Flush() // a Builder takes every write
			for line := range strings.Lines(out.String()) {
				if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 100 {
					t.Errorf("%s has the line %q", l.Name, line)
				}
			}
		}
	}
}

func shippedResults(t *testing.T) []*Lab {
	set := RecordSet{examples: withSamples}
	reader := result.Reader{Warn: t.Errorf}
	err := reader.Read([]string{"../../../results"}, func(r *result.Record) error {
		set.Add(r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return set.SortedLabs()
}

func TestARowWithoutChecksIsNotTakenForAPass(t *testing.T) {
	wantLines(t, text(t, record("a", result.Pass, memory(1)), record("b", result.Observed, memory(2))),
		"a 1 MiB pass b 2 MiB observed")
}

func TestTheCaptionNamesWhatWasNeverMeasured(t *testing.T) {
	wantLines(t, text(t, record("a", result.Pass, memory(1), exact("typo", metric.Value{}))), "Not measured: typo.")
}
