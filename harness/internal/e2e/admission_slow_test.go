//go:build integration && slow

package e2e

import "testing"

// These are the versions that explain covers and conda-forge has.
func TestExplainAgreesWithEachAPIServer(t *testing.T) {
	for _, version := range []string{"1.33", "1.34"} {
		t.Run(version, func(t *testing.T) { compareAdmission(t, version, 2, 2000) })
	}
}
