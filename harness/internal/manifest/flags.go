package manifest

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
)

// Flags holds the values of flags of docker run, by name.
type Flags map[string][]string

// add ignores an empty value.
func (f Flags) add(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			f[name] = append(f[name], value)
		}
	}
}

// last returns the value that counts of a flag that takes only one, or "".
func (f Flags) last(name string) string {
	if len(f[name]) == 0 {
		return ""
	}
	return f[name][len(f[name])-1]
}

// EngineLimits are the flags of docker run, or a Compose service's keys for them. What is not set is zero.
type EngineLimits struct {
	// Flags holds every limit that is set.
	Flags  Flags
	Podman bool
	// Misplaced holds the flags for limits that follow the image, where they are arguments of the program.
	Misplaced []Word
	// At returns where a flag is written.
	At func(flag string) Position
}

// Text returns the value of a flag that takes only one, or "".
func (l *EngineLimits) Text(flag string) string { return l.Flags.last(flag) }

// Number returns the value of a flag whose row has a Range, or 0.
func (l *EngineLimits) Number(flag string) float64 {
	all := limits.All()
	row := all[slices.IndexFunc(all, func(limit limits.Limit) bool { return limit.Name == flag })]
	if n, ok := row.Range.Parse(l.Text(flag)); ok {
		return n
	}
	return 0
}

// isNeeded reports whether a limit decides the values that are predicted for a container. Any other is only shown.
func isNeeded(limit limits.Limit) bool {
	return limit.Controller == "memory" || limit.Controller == "cpu" || limit.Controller == "cpuset" ||
		limit.Name == "oom-score-adj"
}

// validate returns an error if a limit that is needed has a value that the engine's command line would not take.
func (l *EngineLimits) validate() error {
	for _, limit := range limits.All() {
		text, example := l.Text(limit.Name), ""
		switch {
		case text == "" || !isNeeded(limit):
		case limit.Range != nil:
			if _, ok := limit.Range.Parse(text); !ok {
				example = limit.Range.Example
			}
		case limit.Controller == "cpuset" && limit.Validate(text) != nil:
			example = "a list of CPUs such as 0-1,3"
		}
		if example != "" && strings.Contains(text, "$") {
			example += ", with the variable filled in"
		}
		if example != "" {
			return l.At(limit.Name).Errorf("%s is %.80q; write %s", limit.Name, text, example)
		}
	}
	return nil
}
