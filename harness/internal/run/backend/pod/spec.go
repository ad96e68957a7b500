package pod

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// lowMemoryWorkloads are the workloads that use almost no memory, whatever their arguments.
var lowMemoryWorkloads = []string{"catcg", "cpuspin"}

// skipReason says why a case cannot be one plain pod on a cluster in use, or "".
func skipReason(c *lab.Case) string {
	if c.Cluster != nil {
		return "it needs a cluster of its own"
	}
	spec, n := c.Containers[0], c.Needs
	switch {
	case len(c.Containers) > 1 || c.Steps != nil || c.Parents != nil || spec.Files != nil || !spec.HasAgent():
		return "on your own cluster a case is one container, without steps, parents, files or init: false"
	case spec.Image != "":
		return "on your own cluster a case runs a workload or a package, whose image holds the agent"
	case spec.Entrypoint != nil || spec.User != "" || spec.Workdir != "" || c.Network:
		return "on your own cluster a case cannot set entrypoint, user, workdir or network"
	case spec.Workload == "forker":
		return "it is refused, as a pod cannot limit its pids and forker could cause node pressure"
	case spec.Limits.Memory.Bytes <= 0 && !slices.Contains(lowMemoryWorkloads, spec.Workload):
		return "it is refused, as without a memory limit it could cause node pressure"
	case n.Engine+n.Driver+n.Runtime != "" || n.Rootless != nil || n.Swap != nil || n.MGLRU != nil || n.SlowDisk:
		return "a node does not tell whether it meets needs other than cgroup, kernel and min_cpus"
	}
	_, reason := resourcesOf(spec.Limits)
	return reason
}

// resourcesOf returns the resources from which a kubelet makes the same limits,
// or says which limit Kubernetes cannot express.
func resourcesOf(l limits.Limits) (r corev1.ResourceRequirements, reason string) {
	milli := cmp.Or(l.CPUs.Nano()/1e6, l.CPUQuota/100)
	request := (l.CPUShares*1000 + 1023) / 1024
	expressed := map[string]bool{
		"memory":       true,
		"stop-timeout": true,
		"memory-swap":  l.MemorySwap.Bytes == l.Memory.Bytes,
		"cpus":         l.CPUs.Nano()%1e6 == 0 && milli >= 10,
		"cpu-quota":    l.CPUQuota%100 == 0 && milli >= 10 && l.CPUs == "",
		"cpu-period":   l.CPUPeriod == model.Period,
		"cpu-shares":   model.Shares(request) == l.CPUShares && (milli == 0 || request <= milli),
	}
	for _, flag := range l.Flags() {
		if name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "="); !expressed[name] {
			return r, "Kubernetes cannot express " + flag
		}
	}
	// Without a request, the request would default to the limit, for which a busy node has no room.
	r.Requests = corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(request, resource.DecimalSI)}
	r.Limits = corev1.ResourceList{}
	if milli > 0 {
		r.Limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(milli, resource.DecimalSI)
	}
	if l.Memory.Bytes > 0 {
		r.Limits[corev1.ResourceMemory] = *resource.NewQuantity(l.Memory.Bytes, resource.BinarySI)
	}
	return r, ""
}

// podFor returns a case as a pod with no privilege, for the scheduler to put on a node.
func podFor(c *lab.Case, node, image, entrypoint string, lifetime time.Duration) *corev1.Pod {
	spec := c.Containers[0]
	// Kubernetes would expand $(NAME), and takes $$ for $.
	literal := strings.NewReplacer("$", "$$").Replace
	container := corev1.Container{
		Name: spec.Name(), Image: image, Env: []corev1.EnvVar{{Name: "CGROUPLAB", Value: "1"}},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                new(int64(65534)),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	container.Resources, _ = resourcesOf(spec.Limits)
	options := backend.DetachedAgent(spec, c.Timeout)
	for _, word := range slices.Concat(options.Command(), []string{entrypoint}, spec.Args) {
		container.Command = append(container.Command, literal(word))
	}
	for _, variable := range observe.WithEnv(options.Env, options.ExtraEnv()) {
		name, value, _ := strings.Cut(variable, "=")
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: literal(value)})
	}
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{GenerateName: "case-"},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container}, RestartPolicy: corev1.RestartPolicyNever,
			ActiveDeadlineSeconds: new(int64(lifetime.Seconds())), TerminationGracePeriodSeconds: new(int64(1)),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			Affinity: &corev1.Affinity{
				NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{
						{
							MatchFields: []corev1.NodeSelectorRequirement{
								{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
							},
						},
					},
				}},
			},
		},
	}
}

// errDisrupted is the cause when the cluster stops a pod. Its workload may still exit with 0.
var errDisrupted = errors.New(
	"the cluster took the pod away before its end, as in a drain or a preemption; run it again")

// podError returns why a pod will not run to its own end, or nil.
func podError(p *corev1.Pod, push string) error {
	if p.DeletionTimestamp != nil {
		return errDisrupted
	}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			return fmt.Errorf("%w (%s)", errDisrupted, c.Message)
		}
		if c.Reason == corev1.PodReasonUnschedulable {
			return backend.SkipError("the scheduler will not put a plain pod on the node: " + c.Message)
		}
	}
	for _, s := range p.Status.ContainerStatuses {
		switch w := s.State.Waiting; {
		case w == nil || w.Reason == "ContainerCreating" || w.Reason == "PodInitializing":
		case strings.Contains(w.Reason, "Image"):
			return fmt.Errorf("the node cannot get the image %s; run %s, and add registry=REGISTRY to --host (%s: %s)",
				s.Image, push, w.Reason, w.Message)
		default:
			return fmt.Errorf("the pod cannot start: %s: %s", w.Reason, w.Message)
		}
	}
	if p.Status.Phase == corev1.PodFailed && p.Status.Reason != "" {
		return fmt.Errorf("the kubelet ended the pod: %s: %s", p.Status.Reason, p.Status.Message)
	}
	return nil
}
