package cgroup

// A Version is a version of the kernel's cgroup interface.
type Version string

// The versions.
const (
	V1 Version = "v1"
	V2 Version = "v2"
)

// Versions lists the versions.
var Versions = []Version{V1, V2}
