package metric

// PodMetrics lists what the API says of a pod. What it leaves unset is "".
var PodMetrics = []Metric{
	{
		Name:    PodPhase,
		Heading: "Phase",
		Kind:    Text,
		OneOf:   []string{"Pending", "Running", "Succeeded", "Failed", "Unknown"},
	},
	{Name: PodReason, Heading: "Reason", Kind: Text},
	{Name: PodMessage, Heading: "Message", Kind: Text, Type: Noisy},
	{Name: QoS, Heading: "Class", Kind: Text, OneOf: []string{"Guaranteed", "Burstable", "BestEffort"}},
	{Name: Priority, Heading: "Priority", Kind: Number},
	{Name: MemoryRequest, Heading: "Memory request", Kind: Number, Unit: Bytes},
	{Name: EvictionOrder, Heading: "Eviction order", Kind: Number},
	{Name: PodNode, Heading: "Node", Kind: Text},
	{Name: PodOwner, Heading: "Owner", Kind: Text},
	{Name: Ready, Heading: "Ready", Kind: Boolean},
	{Name: Tolerations, Heading: "Tolerations", Kind: List},
	{Name: Terminating, Heading: "Terminating", Kind: Boolean},
	{Name: Deleted, Heading: "Deleted", Kind: Boolean},
	{Name: Restarts, Heading: "Restarts", Kind: Number, Type: Noisy},
	{Name: Waiting, Heading: "Waiting", Kind: Text},
	{Name: LastReason, Heading: "Last end", Kind: Text},
	{Name: LastExitCode, Heading: "Last exit code", Kind: Number},
}

// IsFromAPI reports whether the name after pod(NAME) is of a value from the API, and not from the pod's node.
func IsFromAPI(name string) bool {
	_, listed := Find(name, PodMetrics)
	return listed || name == "conditions" || name == "reasons"
}

// SelectorMetrics lists what can be counted of the pods that a selector matches.
var SelectorMetrics = []Metric{
	{Name: PodCount, Heading: "Pods", Kind: Number},
	{Name: Ready, Heading: "Ready", Kind: Number},
	{Name: LeastReady, Heading: "Least Ready", Kind: Number},
	{Name: Terminating, Heading: "Terminating", Kind: Number},
	{Name: Restarted, Heading: "Restarted", Kind: Number},
}

// NodeMetrics lists what the API and the kernel say of a node.
var NodeMetrics = []Metric{
	{Name: NodeTaints, Heading: "Taints", Kind: List},
	{Name: MemoryCapacity, Heading: "Capacity", Kind: Number, Unit: Bytes},
	{Name: MemoryAvailable, Heading: "Available", Kind: Number, Unit: Bytes, Type: Gauge},
	{Name: MemoryFree, Heading: "Free", Kind: Number, Unit: Bytes, Type: Gauge},
	{Name: NodeImages, Heading: "Images", Kind: Number, Type: Gauge},
}

// The conditions that pods and nodes have.
var (
	PodConditions = []string{
		"PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready", "DisruptionTarget",
		"PodResizePending", "PodResizeInProgress",
	}
	NodeConditions = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}
)
