package check

import (
	"errors"
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A List holds checks that stand outside any lab, and that have to hold for one container.
type List []Expectation

// ParseList compiles checks that can read some metrics, and the cgroup's raw files. Each counts as a line, from 1.
func ParseList(texts []string, readable []metric.Metric) (List, error) {
	scope := func(ref Ref) (metric.Metric, error) {
		if ref[0].Name == "file" {
			return ResolveMetric(ref, readable)
		}
		return LookUp("observation", ref, readable)
	}
	var checks List
	for i, text := range texts {
		condition, err := Condition(text, scope)
		if err == nil && len(condition.Reads) == 0 {
			err = errors.New("it reads no observation, so it tests nothing")
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
		checks = append(checks, Expectation{Line: i + 1, Check: condition})
	}
	return checks, nil
}

// Files returns the arguments of each call of file().
func (l List) Files() [][]string {
	var files [][]string
	for _, e := range l {
		for _, read := range e.Check.Reads {
			if args := read.Ref.Last().Args; args != nil {
				files = append(files, args)
			}
		}
	}
	return files
}

// Evaluate returns the result of each check. One that holds only because a limit is unlimited is an error.
func (l List) Evaluate(values metric.Values) []result.Check {
	results := []result.Check{}
	for _, e := range l {
		checked := e.Evaluate(values)
		if limit := e.Check.UnlimitedOperand(values); limit != "" && checked.Held() {
			checked.Verdict = result.Error
			checked.Reason = limit + " is unlimited, so the result does not depend on the container; write " +
				limit + " == unlimited || CHECK if that is to pass"
		}
		results = append(results, checked)
	}
	return results
}
