package lab

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupwrite"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	cgroupConfValue = regexp.MustCompile(`^[\w.:= -]{1,128}$`)
	// Other options could turn the mount into a bind mount of the host's files.
	tmpfsOption = regexp.MustCompile(`^(rw|ro|exec|noexec|nosuid|nodev|(size|mode|uid|gid|nr_inodes)=\d+[kKmMgG%]?)$`)
)

// minPids leaves a Go workload room for its threads beside the agent's.
const minPids = agent.Pids + 9

// validateLimits rejects limits that are malformed, that would starve the agent, or that could reach the host.
func validateLimits(l limits.Limits, hasAgent bool) error {
	if err := l.Validate(); err != nil {
		return err
	}
	if hasAgent && l.PidsLimit != nil && *l.PidsLimit > 0 && *l.PidsLimit < minPids {
		return yamltree.Errorf(l.Line("pids-limit"),
			"pids-limit %d is too small: the agent that watches the container takes up to %d, "+
				"and a workload needs some too; give at least %d, or set init: false", *l.PidsLimit,
			agent.Pids, minPids)
	}
	for key := range yamltree.Pairs(yamltree.Get(l.Node(), "cgroup-conf")) {
		if err := suggest.OneOf("cgroup file", key.Value, cgroupwrite.Writable...); err != nil {
			return yamltree.At(key.Line, err)
		}
		if value, given := l.CgroupConf[key.Value]; given && !cgroupConfValue.MatchString(value) {
			return yamltree.Errorf(key.Line,
				"%q is not a value for %s; write what the kernel reads, such as 32M or max", value, key.Value)
		}
	}
	if err := validateUlimits(l, hasAgent); err != nil {
		return yamltree.At(l.Line("ulimit"), err)
	}
	for _, mount := range l.Tmpfs {
		if err := validateTmpfs(mount); err != nil {
			return yamltree.At(l.Line("tmpfs"), err)
		}
	}
	return nil
}

func validateUlimits(l limits.Limits, hasAgent bool) error {
	for _, u := range l.Ulimits() {
		switch {
		case (u.Name == "rtprio" || u.Name == "nice") && u.Hard != 0:
			return fmt.Errorf("the ulimit %s would let the container take the CPU from the host's own processes; "+
				"remove it", u.Name)
		case u.Name == "nofile" && hasAgent && u.Hard >= 0 && u.Hard < agent.OpenFiles:
			return fmt.Errorf("the hard limit of %d open files is too small for the agent that watches the container; "+
				"write nofile=%d:%d, or set init: false", u.Hard, u.Soft, agent.OpenFiles)
		}
	}
	return nil
}

func validateTmpfs(mount string) error {
	dir, options, hasOptions := strings.Cut(mount, ":")
	if err := validateTarget(dir); err != nil {
		return fmt.Errorf("tmpfs: %w", err)
	}
	for option := range strings.SplitSeq(options, ",") {
		if hasOptions && !tmpfsOption.MatchString(option) {
			return fmt.Errorf("the tmpfs option %q is not supported; write one such as size=64m or mode=1777", option)
		}
	}
	return nil
}

// validateTarget rejects a path in a container that could hide the cgroup's files or the agent, and so fake the
// measurements.
func validateTarget(target string) error {
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(target), "/"), "/")
	if !path.IsAbs(target) || top == "" || top == "proc" || top == "sys" || "/"+top == agent.Dir {
		return fmt.Errorf("%q has to be an absolute path outside /proc, /sys and %s", target, agent.Dir)
	}
	return nil
}

// adjustableLimits returns the limits that are only values in a cgroup's files. A parent or an update may set these.
func adjustableLimits() []string { return append([]string{"cgroup-conf"}, limits.Updatable()...) }
