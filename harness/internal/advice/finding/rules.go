package finding

import (
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// A Name identifies a rule.
type Name string

// A Rule is one kind of trouble.
type Rule struct {
	Name     Name     `json:"rule"`
	Severity Severity `json:"severity"`
	// Summary says when it applies, in one sentence without its full stop.
	Summary string `json:"summary"`
	Help    string `json:"help"`
	// Lab is the shipped lab that shows the effect.
	Lab      string   `json:"lab"`
	Commands []string `json:"commands"`
	// IsAboutAdmission says that an API server decides it, and not a kernel or an engine.
	IsAboutAdmission bool `json:"-"`
}

// Rules is the table of all rules.
var Rules = slices.Concat(programRules, manifestRules, watchRules)

// Find returns the rule with a name.
func Find(name string) (Rule, error) {
	var names []string
	for _, rule := range Rules {
		if string(rule.Name) == name {
			return rule, nil
		}
		names = append(names, string(rule.Name))
	}
	return Rule{}, suggest.Unknown("rule", name, names)
}

// The commands that can find a rule.
var (
	byExplain    = []string{"explain"}
	byCheckImage = []string{"check-image"}
	bySettings   = []string{"explain", "check-image"}
	byGoSettings = []string{"explain", "check-image", "check-go"}
	byWatch      = []string{"watch"}
)
