package model

import (
	"fmt"
	"regexp"
)

var (
	runtimePattern     = regexp.MustCompile(`^(runc|crun)(@\d+(\.\d+){1,2})?$`)
	runtimeNeedPattern = regexp.MustCompile(`^(runc|crun)(?:@(\d+(?:\.\d+){1,2})| *([<>].*))?$`)
)

// ValidateRuntime checks a runtime as a VM's options name it.
func ValidateRuntime(runtime string) error {
	if !runtimePattern.MatchString(runtime) {
		return fmt.Errorf("the runtime %q is not known; write runc, crun, or one with a version such as runc@1.4.1",
			runtime)
	}
	return nil
}

// ParseRuntimeNeed reads a runtime as a lab's needs name it: runc, runc@1.4.1 or runc>=1.3.2.
func ParseRuntimeNeed(text string) (name string, versions VersionRange, err error) {
	m := runtimeNeedPattern.FindStringSubmatch(text)
	if m == nil {
		return "", versions, fmt.Errorf("the runtime %q is not known; write runc or crun, alone, with a version "+
			"such as runc@1.4.1, or with a range such as runc>=1.3.2", text)
	}
	versions, err = ParseVersionRange(m[2] + m[3])
	return m[1], versions, err
}

// SystemdQuota returns a quota rounded up to a whole percent of a CPU, as systemd holds it. See addCPUQuota in
// opencontainers/cgroups.
func SystemdQuota(quota, period int64) int64 {
	const second, percent = 1_000_000, 10_000
	perSecond := int64(float64(quota) * second / float64(period))
	if perSecond%percent == 0 {
		return quota
	}
	return int64(float64((perSecond/percent+1)*percent) * float64(period) / second)
}

// WritesSystemdQuota reports whether a runtime under the systemd driver writes the rounded quota to the cgroup. Others
// write the exact one, which lasts until systemd next applies its own.
func WritesSystemdQuota(runtime string, version Version) bool {
	return runtime == "runc" && version.AtLeast(Version{1, 3, 2})
}

// IgnoresZeroOOMScore reports whether a runtime leaves an oom_score_adj of 0 unwritten, so that a container inherits
// the score of its engine. See libcrun_set_oom in crun, which writes it from 1.9.
func IgnoresZeroOOMScore(runtime string, version Version) bool {
	return runtime == "crun" && !version.AtLeast(Version{1, 9})
}
