package lab

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A Duration is a positive length of time.
type Duration struct{ time.Duration }

// UnmarshalText reads a duration such as 500ms or 2m.
func (b *Duration) UnmarshalText(data []byte) error {
	length, err := time.ParseDuration(string(data))
	if err != nil || length <= 0 || length > maxDuration {
		return fmt.Errorf("%q is not a duration above 0 and up to 24h; write one with its unit, such as 30s", data)
	}
	b.Duration = length
	return nil
}

const maxDuration = 24 * time.Hour

// A GoVersion is a minor version of Go, such as 1.25, or an exact one.
type GoVersion string

// UnmarshalText reads 1.25, 1.25.8 or go1.25.8.
func (v *GoVersion) UnmarshalText(data []byte) error {
	text := strings.TrimPrefix(strings.TrimSpace(string(data)), "go")
	if !goPattern.MatchString(text) {
		return fmt.Errorf("%q is not a version of Go; write one such as 1.25 or 1.25.8", data)
	}
	*v = GoVersion(text)
	return nil
}

// A Pattern is a regular expression with one group.
type Pattern struct{ *regexp.Regexp }

// UnmarshalText compiles the expression.
func (p *Pattern) UnmarshalText(data []byte) (err error) {
	if p.Regexp, err = regexp.Compile(string(data)); err == nil && p.NumSubexp() != 1 {
		return fmt.Errorf("%q has %d groups; put one pair of brackets around the number to take, and write any "+
			"other as (?:...)", data, p.NumSubexp())
	}
	return err
}

var goPattern = regexp.MustCompile(`^1\.\d{1,3}(\.\d{1,3})?$`)
