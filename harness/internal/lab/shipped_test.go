package lab

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestEveryShippedCheckCanFail(t *testing.T) {
	labs, err := Read(Shipped(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range labs {
		for _, c := range l.Cases {
			all := slices.Clone(c.Expect)
			for _, step := range c.Steps {
				all = slices.Concat(all, step.Expect, step.Always)
				if step.Until != nil {
					all = append(all, *step.Until)
				}
			}
			for _, e := range all {
				if !canFail(random, c, e) {
					t.Errorf("%s:%d: no observation fails %s", l.File, e.Line, e.Check.Text)
				}
			}
		}
	}
}

var quoted = regexp.MustCompile(`"([^"]*)"`)

// canFail feeds a check wrong observations, as where it applies, until one fails it.
func canFail(random *rand.Rand, c *Case, e check.Expectation) bool {
	e.When, e.Bug = nil, nil
	texts := []string{"", "wrong"}
	for _, m := range quoted.FindAllStringSubmatch(e.Check.Text, -1) {
		texts = append(texts, m[1])
	}
	for range 1000 {
		values := metric.Values{}
		for _, read := range e.Check.Reads {
			text := texts[random.IntN(len(texts))]
			values[read.Ref.String()] = map[metric.Kind]metric.Value{
				metric.Number:  metric.Num([]float64{0, 1, 7, 1 << 20, 1 << 40, math.Inf(1)}[random.IntN(6)]),
				metric.Boolean: metric.Bool(random.IntN(2) == 0), metric.Text: metric.Str(text),
				metric.List: metric.Strs([]string{text}),
			}[read.Kind]
		}
		values["host.runtime"] = metric.Str("runc")
		values["host.runtime_version"] = metric.Str("1.1.5")
		values["go_version"] = metric.Str("1.25.0")
		for name, v := range c.ParamValues() {
			values[name] = v
		}
		if e.Evaluate(values).Verdict == result.Fail {
			return true
		}
	}
	return false
}

func TestEveryShippedLabIsWordedForAReader(t *testing.T) {
	labs, err := Read(Shipped(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	// A row that shows a known bug stands out by itself.
	standsOut := func(c *Case) bool {
		return c.Highlight || slices.ContainsFunc(c.Expect, func(e check.Expectation) bool { return e.Bug != nil })
	}
	for _, l := range labs {
		if !slices.ContainsFunc(l.Cases, standsOut) {
			t.Errorf("%s highlights no case", l.File)
		}
		for _, c := range l.Cases {
			if c.Label == "" {
				t.Errorf("%s has no label", c.ID())
			}
		}
	}
}
