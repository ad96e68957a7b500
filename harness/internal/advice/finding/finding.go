// Package finding holds the rules that every advising command shares, and writes what those commands find.
package finding

import (
	"fmt"
	"slices"
)

// A Severity says how sure the trouble is.
type Severity string

// The severities.
const (
	// Error is for what will be rejected, crash or be killed.
	Error Severity = "error"
	// Warning is for what can be killed or held back, under load.
	Warning Severity = "warning"
	// Advice is worth knowing, and never fails a command.
	Advice Severity = "advice"
)

var severities = []Severity{Error, Warning, Advice}

// A Place is a line of a file or, for what was found by running, the name of a container or a program.
type Place struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Subject string `json:"-"`
}

func (p Place) label() string {
	if p.File == "" {
		return p.Subject
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A Finding is one case of a rule. Its texts are clauses, with no capital and no full stop.
type Finding struct {
	Rule Name `json:"rule"`
	Place
	Text     string   `json:"consequence"`
	Fix      string   `json:"fix"`
	Lab      string   `json:"lab"`
	Severity Severity `json:"severity"`
	Evidence string   `json:"evidence,omitempty"`
	// RenderedFrom is the overlay or the chart in whose output it was found.
	RenderedFrom string `json:"-"`
}

// New returns a finding of the rule, with its severity and its lab.
func (n Name) New(format string, args ...any) Finding {
	rule, _ := Find(string(n)) // a test checks that each Name has a row
	return Finding{Rule: n, Severity: rule.Severity, Lab: rule.Lab, Text: fmt.Sprintf(format, args...)}
}

// At returns the finding with its place.
func (f Finding) At(place Place) Finding {
	f.Place = place
	return f
}

// WithEvidence returns the finding with the figures that it rests on.
func (f Finding) WithEvidence(format string, args ...any) Finding {
	f.Evidence = fmt.Sprintf(format, args...)
	return f
}

// WithFix returns the finding with what to do about it.
func (f Finding) WithFix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// Fails reports whether the finding is an error or a warning.
func (f Finding) Fails() bool { return f.Severity != Advice }

// Ignored holds the rules of --ignore.
type Ignored []Name

// Ignore returns the rules with some names, or an error for one that does not exist.
func Ignore(names []string) (Ignored, error) {
	var ignored Ignored
	for _, name := range names {
		rule, err := Find(name)
		if err != nil {
			return nil, err
		}
		ignored = append(ignored, rule.Name)
	}
	return ignored, nil
}

// Filter returns the findings that are not ignored.
func (i Ignored) Filter(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return slices.Contains(i, f.Rule) })
}
