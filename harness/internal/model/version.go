// Package model holds the upstream formulas that turn a request into a cgroup
// value or a runtime's choice, as pure functions. It predicts; it never stands
// in for an observation.
package model

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// A Version is the numeric part of a release's name: major, minor and patch.
type Version [3]int

var versionPattern = regexp.MustCompile(`^(?:v|go)?(\d{1,6})(?:\.(\d{1,6}))?(?:\.(\d{1,6}))?(?:[-+~_. a-z].*)?$`)

// ParseVersion reads "1.25", "v1.3.2" or "20.10.24+dfsg1". What follows the
// numbers is dropped, so a release candidate counts as its release.
func ParseVersion(text string) (Version, error) {
	m := versionPattern.FindStringSubmatch(text)
	if m == nil {
		return Version{}, fmt.Errorf("%q is not a version such as 1.25 or 1.25.8", text)
	}
	var v Version
	for i := range v {
		v[i], _ = strconv.Atoi(m[i+1]) // a part that is left out is 0
	}
	return v, nil
}

// Compare orders versions, as cmp.Compare does numbers.
func (v Version) Compare(other Version) int { return slices.Compare(v[:], other[:]) }

// AtLeast reports whether v is other or later.
func (v Version) AtLeast(other Version) bool { return v.Compare(other) >= 0 }

// Minor returns the version without its patch, such as "1.25".
func (v Version) Minor() string { return fmt.Sprintf("%d.%d", v[0], v[1]) }
