package lab

import (
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
)

// A Caution is something in a valid lab that is probably a mistake.
type Caution struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Cautions returns the cautions of all the lab's cases, each once.
func (lab *Lab) Cautions() []Caution {
	var all []Caution
	for _, c := range lab.Cases {
		for _, caution := range c.Cautions {
			if !slices.Contains(all, caution) {
				all = append(all, caution)
			}
		}
	}
	return all
}

// findCautions gives each case a caution for every when that can never be true.
func (lab *Lab) findCautions() {
	// Cases share checks through defaults, so a value of an axis in any case counts.
	axes := map[string][]string{}
	for _, c := range lab.Cases {
		for axis, value := range c.Params {
			axes[axis] = append(axes[axis], value)
		}
	}
	for axis, values := range axes {
		slices.Sort(values)
		axes[axis] = slices.Compact(values)
	}
	reasons := map[string]string{} // by expression, since a matrix repeats them
	for _, c := range lab.Cases {
		for _, e := range c.Expectations() {
			conditions := []*check.Expr{e.When}
			if e.Bug != nil {
				conditions = append(conditions, e.Bug.When)
			}
			for _, when := range conditions {
				if when == nil || e.Implied {
					continue
				}
				if _, known := reasons[when.Text]; !known {
					reasons[when.Text] = when.NeverTrue(axes)
				}
				if reason := reasons[when.Text]; reason != "" {
					c.Cautions = append(c.Cautions,
						Caution{e.Line, fmt.Sprintf("when: %s can never be true: %s", when.Text, reason)})
				}
			}
		}
	}
}
