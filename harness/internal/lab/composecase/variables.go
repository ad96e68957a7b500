package composecase

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
)

// withVariables returns the words of a value with a variable of the lab in place of each variable of Compose, so that
// the case itself holds nothing from an env file or from the environment.
func (c *converter) withVariables(variables map[string]string, words ...string) []string {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(variables[b])-len(variables[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(variables), longestFirst) {
		parts := []string{variables[name]}
		// Compose splits a command into words after it has filled in the variables.
		if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, parts[0]) }) {
			parts = strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(parts[0]))
		}
		for _, part := range parts {
			if !redact.IsPlain(part) {
				pairs = append(pairs, part, c.whole.Variable(name, part))
			}
		}
	}
	replacer := strings.NewReplacer(pairs...)
	replaced := make([]string, len(words))
	for i, word := range words {
		replaced[i] = replacer.Replace(word)
	}
	return replaced
}

// valueOf is withVariables for the value of one of the service's keys.
func (c *converter) valueOf(key string, words ...string) []string {
	return c.withVariables(c.project.VariablesIn(c.service.Name, key), words...)
}
