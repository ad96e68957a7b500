package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Summary judges the repeats of a case that has at_least.
type Summary struct {
	runs     int
	passed   int
	checks   []*checkTally
	cautions []string
	// brokenReason is the reason of the first run that ended in error or skip before its checks were evaluated.
	brokenReason string
	verdict      result.Verdict
}

type checkTally struct {
	result.Check // the first of its worst results
	held, errors int
	bug          bool
	lastRun      int
}

// Add takes in one repeat.
func (s *Summary) Add(r *result.Record) {
	s.runs++
	for _, caution := range r.Cautions {
		if !slices.Contains(s.cautions, caution) {
			s.cautions = append(s.cautions, caution)
		}
	}
	if r.Verdict == result.Pass || r.Verdict == result.KnownBug {
		s.passed++
	}
	if judged, _ := Worst(r.Checks); result.Worst(judged, r.Verdict) != judged || r.Verdict == result.Skip {
		if s.brokenReason == "" || result.Worst(s.verdict, r.Verdict) != s.verdict {
			s.verdict, s.brokenReason = r.Verdict, r.Reason
		}
	}
	for _, c := range r.Checks {
		// A check that is written twice, as by an alias, has a tally for each time.
		i := slices.IndexFunc(s.checks, func(t *checkTally) bool {
			return t.Line == c.Line && t.Check.Check == c.Check && t.lastRun < s.runs
		})
		if i < 0 {
			i, s.checks = len(s.checks), append(s.checks, &checkTally{Check: c})
		}
		s.checks[i].lastRun = s.runs
		s.checks[i].add(c)
	}
}

func (t *checkTally) add(c result.Check) {
	if result.Worst(t.Verdict, c.Verdict) != t.Verdict {
		t.Check = c
	}
	switch c.Verdict {
	case result.Pass:
		t.held++
	case result.KnownBug:
		t.held++
		t.bug = true
	case result.Error:
		t.errors++
	}
}

// Fill gives a summary record its checks, score, verdict and reason. A repeat
// that ended in error is never counted as one of those that may fail.
func (s *Summary) Fill(r *result.Record) {
	r.Summary, r.Score = true, &result.Score{K: s.passed, N: s.runs}
	r.Checks, r.Cautions = []result.Check{}, s.cautions
	for _, t := range s.checks {
		c := t.Check
		if c.Verdict != result.Skip {
			c.Score = &result.Score{K: t.held, N: s.runs}
		}
		switch {
		case c.AtLeast == 0 || c.Verdict == result.Skip:
		case t.errors > 0:
			c.Verdict, c.Reason = result.Error, fmt.Sprintf("could not be judged in %d of %d repeats", t.errors, s.runs)
		case t.held < c.AtLeast:
			c.Verdict = result.Fail
			c.Reason = fmt.Sprintf("held in %d of %d repeats, and needs %d", t.held, s.runs, c.AtLeast)
		case t.bug:
			c.Verdict, c.Reason, c.Seen = result.KnownBug, "", nil
		default:
			c.Verdict, c.Reason, c.Seen = result.Pass, "", nil
		}
		r.Checks = append(r.Checks, c)
	}
	r.Verdict, r.Reason = RunVerdict(r.Checks)
	// Too few good repeats prove nothing while others could not be judged.
	if s.verdict == result.Error || s.brokenReason != "" && result.Worst(s.verdict, r.Verdict) == s.verdict {
		r.Verdict, r.Reason = s.verdict, cmp.Or(s.brokenReason, r.Reason)
	}
}
