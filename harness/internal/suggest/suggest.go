// Package suggest words the error for a name that is not among the known ones.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown returns an error that names the nearest known name or, if none is
// near, lists them. What says which kind of name it is, such as "key".
func Unknown(what, name string, known []string) error {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	best, least := "", min(len(name), 64)/3+2
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(fold(name), fold(candidate)); d < least {
			best, least = candidate, d
		}
	}
	switch {
	case best != "":
		return fmt.Errorf("unknown %s %.80q; did you mean %q?", what, name, best)
	case len(known) == 0:
		return fmt.Errorf("unknown %s %.80q; there is none to choose from", what, name)
	}
	return fmt.Errorf("unknown %s %.80q; choose from %s", what, name, strings.Join(known, ", "))
}

// OneOf returns nil if name is known, and Unknown's error otherwise.
func OneOf[S ~string](what string, name S, known ...S) error {
	if slices.Contains(known, name) {
		return nil
	}
	names := make([]string, len(known))
	for i, k := range known {
		names[i] = string(k)
	}
	return Unknown(what, string(name), names)
}

func fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(name[:min(len(name), 80)]), "_", "-")
}
