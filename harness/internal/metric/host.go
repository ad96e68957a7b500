package metric

// HostMetrics lists the facts of a host, which checks read as host.NAME.
var HostMetrics = []Metric{
	{Name: "spec", Heading: "Host", Kind: Text},
	{Name: "cgroup", Heading: "cgroup", Kind: Text, OneOf: []string{"v1", "v2"}},
	{Name: "cpus", Heading: "Host CPUs", Kind: Number},
	{Name: "arch", Heading: "Architecture", Kind: Text},
	{Name: "kernel", Heading: "Kernel", Kind: Text},
	{Name: "mglru", Heading: "Multi-gen LRU", Kind: Boolean},
	{Name: "engine", Heading: "Engine", Kind: Text, OneOf: Engines},
	{Name: "engine_version", Heading: "Engine version", Kind: Text},
	{Name: "runtime", Heading: "Runtime", Kind: Text},
	{Name: "runtime_version", Heading: "Runtime version", Kind: Text},
	{Name: "driver", Heading: "Driver", Kind: Text, OneOf: []string{"cgroupfs", "systemd", "none"}},
	{Name: "rootless", Heading: "Rootless", Kind: Boolean},
	{Name: "emulated", Heading: "Emulated", Kind: Boolean},
	{Name: "kube_version", Heading: "Kubernetes", Kind: Text},
	{Name: "node", Heading: "Node", Kind: Text},
}

// Engines lists the values of host.engine.
var Engines = []string{"docker", "podman", "containerd", "cri-o"}
