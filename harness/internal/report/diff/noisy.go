package diff

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"golang.org/x/perf/benchmath"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// minChanges holds, for each unit, the change that a noisy value has to exceed, however large a share of the value it
// is. The kernel charges memory in batches of 256 KiB for each CPU. A metric may have a minimum of its own.
var minChanges = map[metric.Unit]float64{
	metric.Bytes: 512 << 10, metric.Milliseconds: 1, metric.Microseconds: 1000, metric.Percent: 0.01,
	metric.Ratio: 0.01,
}

// maxNoiseRatio is the most that the median of a value may be multiplied by and still be put down to chance. A timing
// varies more, so it may reach maxTimingNoiseRatio unless its own test shows a change.
const (
	maxNoiseRatio       = 2
	maxTimingNoiseRatio = 5
)

// alwaysCounts is the rise that counts however small the value is. It is ten, less what rounding may take off.
const alwaysCounts = 9.99

// A noisyValue is a number that varies by chance, on both sides of a diff.
type noisyValue struct {
	Difference
	*comparison
	// isCost says that only a rise is a regression.
	isCost    bool
	minChange float64
}

func newNoisyValue(x Difference, sides *comparison) *noisyValue {
	name, _, _ := strings.Cut(x.What, ofStep)
	m, _ := metric.Describe(name)
	return &noisyValue{x, sides, m.Cost != 0, cmp.Or(m.MinChange, minChanges[sides.before.Unit])}
}

// differ reports whether two figures of the value are far enough apart to count.
func (v *noisyValue) differ(from, to, threshold float64) bool {
	change := math.Abs(to - from)
	return change > v.minChange && change >= threshold*math.Abs(from) || from > 0 && to >= alwaysCounts*from
}

// hasOutliers reports whether some runs of B cost far more than any run of A. Timings are left out, since a single slow
// run is common.
func (v *noisyValue) hasOutliers(threshold float64) bool {
	before, after := v.before.Spread().High, v.after.Spread().High
	return v.isCost && !report.IsTiming(v.before.Column) && after >= maxNoiseRatio*before &&
		v.differ(before, after, threshold)
}

// judgeNoisyValues decides which of the noisy numbers have changed.
//
// Each test can show a change by chance, so they share alpha between them, as in Bonferroni's method. A value whose
// runs all lie too close together to count cannot give a false alarm, so it takes no share.
func (d *Diff) judgeNoisyValues() {
	tests := 0
	for _, v := range d.noisy {
		before, after := v.before.Spread(), v.after.Spread()
		if v.differ(min(before.Low, after.Low), max(before.High, after.High), d.totals.Threshold) {
			tests++
		}
	}
	for _, v := range d.noisy {
		moved := v.differ(v.A.Float(), v.B.Float(), d.totals.Threshold)
		if moved {
			v.judge(report.Alpha / float64(max(tests, 1)))
		}
		if (!moved || v.Kind == kindNoise || v.Kind == kindImproved) && v.hasOutliers(d.totals.Threshold) {
			moved, v.Kind, v.Change = true, kindUndecided, "far higher in some runs"
			v.textB = "up to " + render.Human(metric.Num(v.after.Spread().High), v.after.Unit, false)
			v.Repeat = max(advisedRepeats, 2*len(v.after.Values))
		}
		if moved {
			d.add(v.Difference, v.comparison)
		}
	}
}

// judge gives a value that has moved far enough its Kind. level is the p-value that its test has to be below.
func (v *noisyValue) judge(level float64) {
	a, b := v.A.Float(), v.B.Float()
	nA, nB := len(v.before.Values), len(v.after.Values)
	v.Change = "from 0"
	if a != 0 {
		v.Change = fmt.Sprintf("%+.1f%%", 100*(b-a)/math.Abs(a))
	}
	// A cost is tested in the one direction that gates.
	tails := 2.0
	if v.isCost {
		tails = 1
	}
	lowestP := func(nA, nB int) float64 { return tails / math.Exp(logChoose(nA+nB, nA)) }
	isTested := min(nA, nB) >= report.MinRepeatsForTest
	if isTested {
		v.P = benchmath.AssumeNothing.Compare(report.Sample(v.before.Values),
			report.Sample(v.after.Values)).P * tails / 2
		v.Change += " (" + formatP(v.P) + ")"
	}
	ratio := max(a, b) / min(a, b)
	isHuge := ratio >= maxTimingNoiseRatio || ratio >= maxNoiseRatio &&
		(v.P < report.Alpha || !report.IsTiming(v.before.Column))
	switch {
	case v.isCost && b < a && (!isTested || v.P < report.Alpha):
		v.Kind = kindImproved
	case v.isCost && b < a:
		v.Kind = kindNoise
	case isTested && v.P < level && v.inTable:
		v.Kind = kindValue
	case isTested && v.P < level:
		v.Kind = kindResource
	case !isTested || isHuge || v.P < report.Alpha && lowestP(nA, nB) >= level:
		v.Kind, v.Repeat = kindUndecided, advisedRepeats
		for lowestP(v.Repeat, v.Repeat) >= level || v.Repeat <= min(nA, nB) {
			v.Repeat++
		}
	default:
		v.Kind = kindNoise
	}
}
