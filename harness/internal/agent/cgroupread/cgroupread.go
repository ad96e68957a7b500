// Package cgroupread reads the cgroups of running containers from outside, and changes nothing. The harness calls it
// directly if it can see those cgroups. Otherwise the cgroup reader runs it in a container, and each side writes JSON,
// one value to a line.
package cgroupread

// A Request asks for one sample of some containers.
type Request struct {
	Containers []Container
	// Files are the cgroup files to read.
	Files []string
	// Details asks for the fields of a Sample that seldom change.
	Details bool
	// DiskOf, if set, is a directory whose disk to describe.
	DiskOf string
}

// A Container is named by its ID and its first process.
type Container struct {
	ID  string
	Pid int
}

// A Response answers a Request, with a Sample for each container.
type Response struct {
	Samples []Sample
	Disk    Disk
}

// A Sample is one read of a container's cgroup.
type Sample struct {
	// Unreadable says why there is no sample, if there is none.
	Unreadable string
	Files      map[string]string

	// Parents holds the files with the limits and the use of each cgroup above the container's.
	Parents []map[string]string
	// Limits holds shm_size, shm_used, nofile and nofile_hard, as its first process has them now.
	Limits map[string]string
}

// A Disk is the whole disk behind a directory.
type Disk struct {
	// Path is like /dev/sda, and Number like 8:0. Both are "" if there is no such disk.
	Path, Number string
	FileSystem   string
	Scheduler    string
	// Throttles says that the reader's own cgroup has the files that limit a disk's rate.
	Throttles bool
	// Weights says that it has the file of an I/O weight, and that the disk follows weights.
	Weights bool
}
