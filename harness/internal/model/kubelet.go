package model

import "cmp"

// The formulas of pkg/kubelet/cm/helpers_linux.go in kubernetes/kubernetes.

// Period is the CPU period, in microseconds, of the kubelet and of --cpus.
const Period = 100_000

// Shares returns the cpu.shares of a CPU request.
func Shares(milliCPU int64) int64 { return clampShares(min(milliCPU, maxShares) * 1024 / 1000) }

// Quota returns the CPU time in each Period of a CPU limit, in microseconds.
func Quota(milliCPU int64) int64 { return max(milliCPU*(Period/1000), 1000) }

// PageSize is the size to which the kernel rounds a memory limit down, on amd64.
const PageSize = 4096

// The QoS classes.
const (
	Guaranteed = "Guaranteed"
	Burstable  = "Burstable"
	BestEffort = "BestEffort"
)

// GuaranteedScore is the oom_score_adj of that class, and of system-node-critical pods.
const GuaranteedScore = -997

// BurstableScore returns the oom_score_adj for a memory request, which lies between
// those of the other classes; see pkg/kubelet/qos/policy.go.
func BurstableScore(request, capacity int64) int64 {
	return min(max(1000-1000*min(request, capacity)/capacity, 1000+GuaranteedScore), 999)
}

// A PodUsage is a pod as a kubelet under memory pressure sees it.
type PodUsage struct{ Usage, Request, Priority int64 }

// CriticalPriority is the one from which a pod is never evicted.
const CriticalPriority = 2_000_000_000

// CompareForEviction puts the pod that goes first first; see rankMemoryPressure in
// pkg/kubelet/eviction/helpers.go.
func CompareForEviction(a, b PodUsage) int {
	within := func(t PodUsage) int64 { return min(max(t.Request-t.Usage+1, 0), 1) }
	return cmp.Or(cmp.Compare(within(a), within(b)), cmp.Compare(a.Priority, b.Priority),
		cmp.Compare(b.Usage-b.Request, a.Usage-a.Request))
}

// The components of Kubernetes that a lab can give flags to.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubelet           = "kubelet"
)

// The versions of Kubernetes whose rules are known, and the one that is assumed.
var (
	OldestKubernetes  = Version{1, 33}
	DefaultKubernetes = Version{1, 34}
	NewestKubernetes  = Version{1, 37}
)

// A pod can have resources of its own from PodResourcesAdded. From PodResourcesFixed, they get their defaults after
// those of the containers, and empty ones no longer decide its class.
var (
	PodResourcesAdded = Version{1, 34}
	PodResourcesFixed = Version{1, 37}
)
