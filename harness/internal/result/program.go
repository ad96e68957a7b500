package result

// A Program stands for the processes of a container that ran one executable with the same settings. Arguments and
// variables can hold secrets, so it has only those that tell a runtime how much memory or how many CPUs to use.
type Program struct {
	// Name is the base name of the executable or, if that is no runtime, of the link that it was started by.
	Name string `json:"name"`
	// Path is the executable's path, or the first argument if Hidden is set.
	Path string `json:"path,omitempty"`
	// Go says that the executable is a Go binary.
	Go bool `json:"go,omitempty"`
	// Flags are the runtime's own flags. Those after the name of a script or a class are not among them.
	Flags []string          `json:"flags,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	// Script is the script, class or file that a runtime or a shell runs. ShellText is what a shell was given with -c.
	// That may hold anything, so it is not stored.
	Script    string `json:"script,omitempty"`
	ShellText string `json:"-"`
	// Hidden says that the kernel hid the executable and the variables, as it does for a process that changed its user.
	Hidden bool `json:"hidden,omitempty"`
	// Retitled says that the program overwrote its arguments before they were read, so its Flags are not known.
	Retitled bool `json:"retitled,omitempty"`

	// Processes and Threads are the counts when it was last seen, and Running says that this was in the last scan.
	Processes int  `json:"processes"`
	Threads   int  `json:"threads"`
	Running   bool `json:"running,omitempty"`
	// Workers is the most of those processes that had the same parent and the same arguments.
	Workers int `json:"workers"`
	// WorkerThreads is the most worker threads that a scan found in the processes of a Node program.
	WorkerThreads int `json:"worker_threads,omitempty"`
	// SeenMS is the time between the first and the last scan that found it.
	SeenMS int64 `json:"seen_ms"`
	// RSSPeak is the most resident memory that a scan found in its processes together, in bytes.
	RSSPeak int64 `json:"rss_peak"`
}
