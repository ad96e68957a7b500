package manifest

import (
	"cmp"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Scale says how many pods a workload has.
type Scale struct {
	// Stated is the number that it asks for. Surge is how many more it has during a rolling update, and Unavailable how
	// many of its own that may stop first.
	Stated, Surge, Unavailable int64
	// Most is its autoscaler's maximum, or else Stated.
	Most int64
	// OnEachNode marks a DaemonSet, and IsOccasional a CronJob. Each states one pod.
	OnEachNode, IsOccasional bool
}

type scaleTarget struct{ namespace, kind, name string }

type autoscaler struct{ least, most int64 }

// number returns the number at a path, or else a default.
func (o object) number(otherwise int64, path ...string) int64 {
	if n, err := strconv.ParseInt(textOf(o.Node, path...), 10, 32); err == nil && n >= 0 {
		return n
	}
	return otherwise
}

func (b *objects) addAutoscaler(o object) {
	ref := yamltree.Get(o.Node, "spec", "scaleTargetRef")
	target := scaleTarget{o.namespace(), cmp.Or(textOf(ref, "kind"), "Deployment"), textOf(ref, "name")}
	b.autoscalers[target] = autoscaler{o.number(1, "spec", "minReplicas"), o.number(0, "spec", "maxReplicas")}
	if o.kind == "ScaledObject" { // with KEDA's defaults
		b.autoscalers[target] = autoscaler{
			o.number(0, "spec", "minReplicaCount"), o.number(100, "spec", "maxReplicaCount"),
		}
	}
}

func (b *objects) scaleOf(o object) Scale {
	s := Scale{Stated: o.number(1, "spec", "replicas"), OnEachNode: o.kind == "DaemonSet",
		IsOccasional: o.kind == "CronJob"}
	switch {
	case o.kind == "Job":
		s.Stated = o.number(1, "spec", "parallelism")
		s.Stated = min(s.Stated, o.number(s.Stated, "spec", "completions"))
	// What kubectl get prints has a Deployment's pods and ReplicaSets beside it.
	case textOf(o.Node, "metadata", "uid") != "" && yamltree.Get(o.Node, "metadata", "ownerReferences") != nil &&
		o.kind != "Pod", o.kind == "Pod" && b.hasControllers &&
		yamltree.Get(o.Node, "metadata", "ownerReferences") != nil,
		textOf(o.Node, "status", "phase") == "Succeeded", textOf(o.Node, "status", "phase") == "Failed":
		s.Stated = 0
	}
	s.Most = s.Stated
	for _, namespace := range []string{"", o.namespace()} {
		if a, found := b.autoscalers[scaleTarget{namespace, o.kind, o.name()}]; found {
			s.Most = max(a.most, a.least)
			s.Stated = min(max(o.number(0, "spec", "replicas"), a.least, 1), max(s.Most, 1))
		}
	}
	if o.kind == "Deployment" && textOf(o.Node, "spec", "strategy", "type") != "Recreate" {
		// See ResolveFenceposts in pkg/controller/deployment/util.
		part := func(key string, roundUp bool) int64 {
			given := intstr.Parse(cmp.Or(textOf(o.Node, "spec", "strategy", "rollingUpdate", key), "25%"))
			n, _ := intstr.GetScaledValueFromIntOrPercent(&given, int(s.Stated), roundUp) // the API rejects any other
			return min(max(int64(n), 0), s.Stated)
		}
		s.Surge, s.Unavailable = part("maxSurge", true), part("maxUnavailable", false)
	}
	return s
}
