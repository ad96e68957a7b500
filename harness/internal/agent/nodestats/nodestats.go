// Package nodestats is the protocol between the harness and the program that reads a Kubernetes node from inside. Each
// side writes JSON, one value to a line.
package nodestats

// A Request asks for one sample of every container of every pod.
type Request struct {
	// Files are the cgroup files to read.
	Files []string
}

// A Response holds what has changed since the one before it.
type Response struct {
	Cgroup string
	// These are in bytes. Available is the capacity less the working set.
	Capacity, Available, Free int64
	Containers                []Container
	// Kills holds the cgroup of each process that the OOM killer has chosen. It
	// comes from the kernel's log, which outlives a container's own counters.
	Kills []string
	// Victims holds the ID of each process that it has killed, including those that died with their cgroup.
	Victims []int
}

// A Container is one start of a container of a pod.
type Container struct {
	ID, Pod, PodUID, Name string
	// Pid is its first process, or 0 if that has ended.
	Pid int
	// MainPid is its first process, even after that has ended, or 0 if it was never seen.
	MainPid int
	// Info holds facts under the names that checks use. It is sent once.
	Info map[string]string `json:",omitempty"`
	// Files holds those that have changed.
	Files  map[string]string `json:",omitempty"`
	Stdout string            `json:",omitempty"`
	Stderr string            `json:",omitempty"`
	// MoreOutput says that its log may hold more output, which the next response will continue with.
	MoreOutput bool `json:",omitempty"`
}
