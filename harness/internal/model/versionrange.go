package model

import (
	"fmt"

	"github.com/Masterminds/semver/v3"
)

// A VersionRange is a set of versions. The zero value holds every version.
type VersionRange struct{ constraints *semver.Constraints }

// ParseVersionRange reads a range such as ">=1.3.2" or ">=6.1 <7". A bare version such as "6.12" stands for all of its
// patch releases, and an empty text for every version.
func ParseVersionRange(text string) (VersionRange, error) {
	if text == "" {
		return VersionRange{}, nil
	}
	constraints, err := semver.NewConstraint(text)
	if err != nil {
		return VersionRange{}, fmt.Errorf(`%q is no version such as 6.12, and no range such as ">=6.1 <7"`, text)
	}
	return VersionRange{constraints}, nil
}

// Contains reports whether a version, as a kernel or a runtime prints it, is in the range.
func (r VersionRange) Contains(version string) bool {
	if r.constraints == nil {
		return true
	}
	v, err := ParseVersion(version)
	return err == nil && r.constraints.Check(semver.New(uint64(v[0]), uint64(v[1]), uint64(v[2]), "", ""))
}
