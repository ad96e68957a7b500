package result

// OfPod lists what the API says of a pod. What it leaves unset is "".
var OfPod = []Observation{
	{Name: "phase", Heading: "Phase", Kind: Text, OneOf: []string{"Pending", "Running", "Succeeded", "Failed", "Unknown"}},
	{Name: "reason", Heading: "Reason", Kind: Text},
	{Name: "message", Heading: "Message", Kind: Text, Nature: Noisy},
	{Name: "qos", Heading: "Class", Kind: Text, OneOf: []string{"Guaranteed", "Burstable", "BestEffort"}},
	{Name: "node", Heading: "Node", Kind: Text},
	{Name: "owner", Heading: "Owner", Kind: Text},
	{Name: "ready", Heading: "Ready", Kind: Flag},
	{Name: "tolerations", Heading: "Tolerations", Kind: List},
	{Name: "terminating", Heading: "Terminating", Kind: Flag},
	{Name: "deleted", Heading: "Deleted", Kind: Flag},
	{Name: "restarts", Heading: "Restarts", Kind: Number, Nature: Noisy},
	{Name: "waiting", Heading: "Waiting", Kind: Text},
	{Name: "last_reason", Heading: "Last end", Kind: Text},
	{Name: "last_exit_code", Heading: "Last exit code", Kind: Number},
}

// OfPods lists what can be counted of the pods that a selector matches.
var OfPods = []Observation{
	{Name: "count", Heading: "Pods", Kind: Number},
	{Name: "ready", Heading: "Ready", Kind: Number},
	{Name: "least_ready", Heading: "Least Ready", Kind: Number},
	{Name: "terminating", Heading: "Terminating", Kind: Number},
	{Name: "restarted", Heading: "Restarted", Kind: Number},
}

// OfNode lists what the API and the kernel say of a node.
var OfNode = []Observation{
	{Name: "taints", Heading: "Taints", Kind: List},
	{Name: "memory_capacity", Heading: "Capacity", Kind: Number, Unit: Bytes},
	{Name: "memory_available", Heading: "Available", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "memory_free", Heading: "Free", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "images", Heading: "Images", Kind: Number, Nature: Gauge},
}

// The conditions that pods and nodes have.
var (
	PodConditions  = []string{"PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready", "DisruptionTarget", "PodResizePending", "PodResizeInProgress"}
	NodeConditions = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}
)

// A Setting is one that a cluster had in place of Kubernetes' default.
type Setting struct {
	Component string `json:"component"`
	Name      string `json:"name"`
	Value     string `json:"value"`
	// Default is empty where it is not known.
	Default string `json:"default,omitempty"`
}
