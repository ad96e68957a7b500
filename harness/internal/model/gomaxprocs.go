package model

import (
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
)

// A GoProgram is what decides how a Go program sets GOMAXPROCS.
type GoProgram struct {
	Version Version
	// IgnoresQuota is containermaxprocs=0, the default for a go line below 1.25.
	IgnoresQuota bool
	// Fixed is the GOMAXPROCS variable, or 0.
	Fixed int
}

// A GoEnv is where a Go program runs.
type GoEnv struct {
	Cgroup    cgroup.Version
	Namespace string
	CPUs      int     // in its affinity mask
	Limit     float64 // in CPUs, or 0 for none
}

// MinContainerProcs is the least GOMAXPROCS that a CPU limit leads to.
const MinContainerProcs = 2

// ExpectedProcs returns the GOMAXPROCS of a runtime that finds its limit; see
// runtime/cgroup_linux.go.
func (p GoEnv) ExpectedProcs() int {
	if p.Limit == 0 {
		return p.CPUs
	}
	return int(min(float64(p.CPUs), max(MinContainerProcs, math.Ceil(p.Limit))))
}

// The causes for which a Go program does not follow its limit.
const (
	ByVariable = "variable"
	ByOldGo    = "old-go"
	BySetting  = "containermaxprocs"
	ByBug      = "golang/go#76390"
)

// GoMaxProcs returns the program's GOMAXPROCS, and the cause if that does not
// come from its limit.
func (g GoProgram) GoMaxProcs(p GoEnv) (procs int, cause string) {
	switch {
	case g.Fixed > 0:
		return g.Fixed, ByVariable
	case !g.Version.AtLeast(Version{1, 25}):
		return p.CPUs, ByOldGo
	case g.IgnoresQuota:
		return p.CPUs, BySetting
	// There only a subtree is mounted, and 1.25 does not take the mount's root off its path.
	case !g.Version.AtLeast(Version{1, 26}) && p.Cgroup == cgroup.V1 && p.Namespace == "host":
		return p.CPUs, ByBug
	}
	return p.ExpectedProcs(), ""
}
