package metric

// PodMetrics lists what the API says of a pod. What it leaves unset is "".
var PodMetrics = []Metric{
	{Name: "phase", Heading: "Phase", Kind: Text, OneOf: []string{"Pending", "Running", "Succeeded", "Failed", "Unknown"}},
	{Name: "reason", Heading: "Reason", Kind: Text},
	{Name: "message", Heading: "Message", Kind: Text, Type: Noisy},
	{Name: "qos", Heading: "Class", Kind: Text, OneOf: []string{"Guaranteed", "Burstable", "BestEffort"}},
	{Name: "node", Heading: "Node", Kind: Text},
	{Name: "owner", Heading: "Owner", Kind: Text},
	{Name: "ready", Heading: "Ready", Kind: Boolean},
	{Name: "tolerations", Heading: "Tolerations", Kind: List},
	{Name: "terminating", Heading: "Terminating", Kind: Boolean},
	{Name: "deleted", Heading: "Deleted", Kind: Boolean},
	{Name: "restarts", Heading: "Restarts", Kind: Number, Type: Noisy},
	{Name: "waiting", Heading: "Waiting", Kind: Text},
	{Name: "last_reason", Heading: "Last end", Kind: Text},
	{Name: "last_exit_code", Heading: "Last exit code", Kind: Number},
}

// SelectorMetrics lists what can be counted of the pods that a selector matches.
var SelectorMetrics = []Metric{
	{Name: "count", Heading: "Pods", Kind: Number},
	{Name: "ready", Heading: "Ready", Kind: Number},
	{Name: "least_ready", Heading: "Least Ready", Kind: Number},
	{Name: "terminating", Heading: "Terminating", Kind: Number},
	{Name: "restarted", Heading: "Restarted", Kind: Number},
}

// NodeMetrics lists what the API and the kernel say of a node.
var NodeMetrics = []Metric{
	{Name: "taints", Heading: "Taints", Kind: List},
	{Name: "memory_capacity", Heading: "Capacity", Kind: Number, Unit: Bytes},
	{Name: "memory_available", Heading: "Available", Kind: Number, Unit: Bytes, Type: Gauge},
	{Name: "memory_free", Heading: "Free", Kind: Number, Unit: Bytes, Type: Gauge},
	{Name: "images", Heading: "Images", Kind: Number, Type: Gauge},
}

// The conditions that pods and nodes have.
var (
	PodConditions  = []string{"PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready", "DisruptionTarget", "PodResizePending", "PodResizeInProgress"}
	NodeConditions = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}
)
