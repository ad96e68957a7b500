package report

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func examplePoints() []result.Point {
	point := func(phase result.Phase, memory, cache int64, ms float64, failure result.Failure) result.Point {
		p := result.Point{
			Phase: phase, MemoryLimit: memory << 20, Anonymous: 6 << 20, Cache: cache << 20,
			Measure: "duration_ms", Bound: metric.Num(2500), Met: failure == "", Failure: failure,
		}
		if ms > 0 {
			p.Value = metric.Num(ms)
		}
		return p
	}
	points := []result.Point{
		point(result.BaselinePhase, 2048, 400, 1000, ""),
		point(result.MemoryPhase, 6, 0, 0, result.OOMKill),
		point(result.MemoryPhase, 8, 2, 2600, result.GoalMissed),
		point(result.MemoryPhase, 8, 2, 2000, ""),
		point(result.MemoryPhase, 12, 6, 1500, ""),
		point(result.ProofPhase, 14, 8, 1300, ""),
		point(result.ProofPhase, 14, 8, 1100, ""),
	}
	points[6].Proposed = true
	return points
}

func TestTheCurveHasARowForEachLimit(t *testing.T) {
	var text bytes.Buffer
	w := bufio.NewWriter(&text)
	CurveTable(examplePoints()).WriteText(w, render.Style{})
	_ = w.Flush()
	const want = `Memory     duration_ms  Anonymous    Cache  Goal met  Note
 2 GiB             1 s      6 MiB  400 MiB    1 of 1
14 MiB  1.1 s to 1.3 s      6 MiB    8 MiB    2 of 2  proposal
12 MiB           1.5 s      6 MiB    6 MiB    1 of 1
 8 MiB    2 s to 2.6 s      6 MiB    2 MiB    1 of 2  goal-missed
 6 MiB               -      6 MiB        0    0 of 1  oom-killed
`
	if text.String() != want {
		t.Errorf("got\n%s", &text)
	}
	const cost = "with 8 MiB in place of 400 MiB, duration_ms goes from 1 s to 1.1 s"
	if got := CacheCost(examplePoints()); got != cost {
		t.Errorf("got %q", got)
	}
}

func TestTheCurveChartMarksTheGoalTheFailuresAndTheProposal(t *testing.T) {
	points := examplePoints()
	svg := curveChart(points).SVG()
	for _, want := range []string{">goal<", ">goal-missed<", ">oom-killed<", ">proposal<"} {
		if !bytes.Contains(svg, []byte(want)) {
			t.Errorf("the chart lacks %s", want)
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
	if !bytes.Equal(svg, curveChart(points).SVG()) {
		t.Error("the order of the records changes the chart")
	}
	if got := string(curveChart(examplePoints()[:1]).SVG()); !strings.Contains(got, "No proposal was proven") {
		t.Error("a chart without a proposal does not say so")
	}
}
