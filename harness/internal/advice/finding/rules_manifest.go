package finding

// The rules about manifests, Compose files and run lines.
const (
	MistypedQuantity    Name = "mistyped-quantity"
	RequestAboveLimit   Name = "request-above-limit"
	OutOfRange          Name = "out-of-range"
	MissingForQuota     Name = "missing-for-quota"
	OverQuota           Name = "over-quota"
	QuotaStopsGrowth    Name = "quota-stops-growth"
	FitsNoNode          Name = "fits-no-node"
	PodResourcesDropped Name = "pod-resources-dropped"
	NoMemoryLimit       Name = "no-memory-limit"
	UnknownField        Name = "unknown-field"
	Unreadable          Name = "unreadable"
	CostsGuaranteed     Name = "costs-guaranteed"
	EmptyPodResources   Name = "empty-pod-resources"
	EmptyDirOutgrows    Name = "emptydir-outgrows"
	ShmOutgrows         Name = "shm-outgrows"
	TmpfsOutgrows       Name = "tmpfs-outgrows"
	LivenessSooner      Name = "liveness-sooner"
	LivenessIsReadiness Name = "liveness-is-readiness"
	TimeToStart         Name = "time-to-start"
	EngineRefuses       Name = "engine-refuses"
	FlagAfterImage      Name = "flag-after-image"
)

var manifestRules = []Rule{
	{
		Name: MistypedQuantity, Severity: Error, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "Memory is below 1Mi, or CPU is 100 or more whole CPUs",
		Help: "In Kubernetes, m is a thousandth. 128m of memory is a fraction of a byte, and 500 of CPU is 500 " +
			"CPUs.",
	},
	{
		Name: RequestAboveLimit, Severity: Error, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A request is above its limit",
		Help:             "The API server rejects the pod. The limit may come from the default of a LimitRange.",
	},
	{
		Name: OutOfRange, Severity: Error, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A value breaks a rule of a LimitRange, or does not fit the pod's own resources",
		Help: "The API server rejects the pod. A Deployment is accepted all the same, and then fails to create " +
			"any.",
	},
	{
		Name: MissingForQuota, Severity: Error, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A ResourceQuota counts CPU or memory, and a container does not give that value",
		Help: "The API server rejects the pod, unless a LimitRange fills the value in or the pod has resources of " +
			"its own. Init containers need the values too.",
	},
	{
		Name: OverQuota, Severity: Error, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "The pods of a namespace, at their stated replicas, need more than a ResourceQuota allows",
		Help: "The API server rejects the pods that come last. A Deployment is accepted all the same, and stays " +
			"short of replicas. Pods that are not in the input leave even less room.",
	},
	{
		Name: QuotaStopsGrowth, Severity: Warning, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A ResourceQuota leaves no room for a rolling update, an autoscaler or a CronJob",
		Help: "With up to three replicas, a Deployment by default starts a new pod before it stops an old one, so " +
			"its update hangs under a full quota. Each workload is checked with the others at their stated replicas.",
	},
	{
		Name: FitsNoNode, Severity: Error, Lab: "k8s-scheduling", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A pod requests more than --node-cpus or --node-memory",
		Help: "The scheduler finds no node for it. A real node keeps a part of its capacity for itself, so a pod " +
			"that is just below those figures may not fit either.",
	},
	{
		Name: PodResourcesDropped, Severity: Warning, Lab: "k8s-qos", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A pod has resources of its own, and the version of Kubernetes is 1.33",
		Help: "The feature is off by default before 1.34. The API server then drops the field without a message, " +
			"and the pod runs without those limits.",
	},
	{
		Name: NoMemoryLimit, Severity: Advice, Lab: "k8s-eviction", Commands: byExplain,
		Summary: "A container has no memory limit, or no memory request either",
		Help: "A leak in it can then take the memory of everything else on the machine. A pod without a request is " +
			"among the first that a kubelet evicts.",
	},
	{
		Name: UnknownField, Severity: Error, Lab: "k8s-qos", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "A container has a misspelt resources, requests or limits",
		Help: "Under strict validation the API server rejects the object. Otherwise it drops the field, and the " +
			"container runs without those limits.",
	},
	{
		Name: Unreadable, Severity: Warning, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary: "A part of a custom resource looks like a pod template or like resources, and is not " +
			"valid as one",
		Help: "If its operator passes that part on to a pod, the API server rejects it.",
	},
	{
		Name: CostsGuaranteed, Severity: Warning, Lab: "k8s-qos", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "One container meets the rules for Guaranteed, and this one does not",
		Help: "The class belongs to the whole pod, so one sidecar or init container makes it Burstable. Every " +
			"container then gets a higher OOM score.",
	},
	{
		Name: EmptyPodResources, Severity: Warning, Lab: "k8s-mistakes", Commands: byExplain,
		IsAboutAdmission: true,
		Summary:          "The pod's own resources are empty",
		Help: "In Kubernetes 1.34 to 1.36 they hide those of the containers, and make the pod BestEffort " +
			"(kubernetes/kubernetes#135082).",
	},
	{
		Name: EmptyDirOutgrows, Severity: Warning, Lab: "k8s-oom", Commands: byExplain,
		Summary: "A memory-backed emptyDir has no sizeLimit below the container's limit",
		Help: "Its files count against the memory limit, and outlive the container. Once they have caused an " +
			"OOM kill, each restart can be killed too.",
	},
	{
		Name: ShmOutgrows, Severity: Warning, Lab: "shm", Commands: byExplain,
		Summary: "shm_size is not below the memory limit",
		Help: "Files in /dev/shm count against the memory limit, so filling it ends in an OOM kill in place of " +
			"a failed write.",
	},
	{
		Name: TmpfsOutgrows, Severity: Warning, Lab: "shm", Commands: byExplain,
		Summary: "A writable tmpfs has no size below the memory limit",
		Help: "Its files count against the memory limit. Without a size, it can hold half of the machine's " +
			"memory. Named volumes are not checked.",
	},
	{
		Name: LivenessSooner, Severity: Warning, Lab: "k8s-probes", Commands: byExplain,
		Summary: "The liveness probe can act before the readiness probe",
		Help:    "The container is then killed while it is still ready, and is still being sent requests.",
	},
	{
		Name: LivenessIsReadiness, Severity: Advice, Lab: "k8s-probes", Commands: byExplain,
		Summary: "The liveness and readiness probes make the same request",
		Help: "That is harmless if the request depends only on the process itself. If it depends on a database, " +
			"an outage of that database restarts every pod.",
	},
	{
		Name: TimeToStart, Severity: Advice, Lab: "k8s-probes", Commands: byExplain,
		Summary: "A container has a liveness probe and no startup probe",
		Help: "Liveness then counts from the start, and kills a container that is slow to come up. A start " +
			"takes much longer under a small CPU limit or on a busy node.",
	},
	{
		Name: EngineRefuses, Severity: Error, Lab: "limits", Commands: byExplain,
		Summary: "The engine would refuse the limits",
		Help: "Docker refuses less than 6 MiB of memory or of reservation, less swap than memory, cpus together " +
			"with a quota, a period or a quota under 1 ms, and a cpuset beyond the CPUs of the machine. " +
			"podman accepts some of those.",
	},
	{
		Name: FlagAfterImage, Severity: Warning, Lab: "limits", Commands: byExplain,
		Summary: "A flag for a limit comes straight after the image",
		Help:    "Everything after the image is the program's command, so the flag sets no limit.",
	},
}
