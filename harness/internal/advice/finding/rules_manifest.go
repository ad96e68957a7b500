package finding

// The rules about manifests, Compose files and run lines.
const (
	MistypedQuantity    Name = "mistyped-quantity"
	RequestAboveLimit   Name = "request-above-limit"
	OutOfRange          Name = "out-of-range"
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
		Summary:          "A value is outside a LimitRange's bounds, or above the pod's limit",
		Help: "The API server rejects the pod. A Deployment is accepted all the same, and then fails to create " +
			"any.",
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
