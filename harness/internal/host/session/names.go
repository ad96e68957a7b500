package session

import (
	"strings"
	"time"
)

// These labels mark the containers of a session. Other versions of cgrouplab read them, so they must not change.
const (
	RunLabel      = "cgrouplab.run"
	OwnerLabel    = "cgrouplab.owner"
	DeadlineLabel = "cgrouplab.deadline"
	// HelperLabel marks a cgroup helper, which has cgroups to remove before it is removed itself.
	HelperLabel = "cgrouplab.helper"
	// LoadgenLabel marks a container that has joined another's network, as a load generator does. It is removed first.
	LoadgenLabel = "cgrouplab.sender"
)

// Labels returns the labels for a container that will have ended by the deadline.
func (s *Session) Labels(deadline time.Time) map[string]string {
	return map[string]string{RunLabel: s.ID, OwnerLabel: s.owner, DeadlineLabel: deadline.UTC().Format(time.RFC3339)}
}

// EngineCgroup returns the cgroup that holds the containers of the session's ephemeral daemons. They would otherwise
// leave their own parent cgroups behind in the machine's hierarchy.
func (s *Session) EngineCgroup() string { return "/cgrouplab-" + s.ID }

// ParentPrefix begins the name of each cgroup that holds a case's parent cgroups. It has no dash, because systemd
// nests slices by their dashes.
func (s *Session) ParentPrefix() string {
	return "cgrouplab_" + strings.ReplaceAll(s.ID, "-", "_") + "_"
}

// ReaderLabel marks a cgroup reader, which watch leaves out of its list of containers.
const ReaderLabel = "cgrouplab.reader"
