package lookup

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
)

// A kind is that of a pod, or of something that owns pods.
type kind struct {
	// name is in lower case, and short is kubectl's other name for it.
	name, short, api string
	// suffix matches what follows its own name in the name of a pod.
	suffix *regexp.Regexp
}

// generated is a character of a name that Kubernetes generates. There is no vowel among them.
const generated = `[bcdfghjklmnpqrstvwxz2456789]`

func suffix(pattern string) *regexp.Regexp { return regexp.MustCompile("^" + pattern + "$") }

var kinds = []kind{
	{"pod", "po", "/api/v1", suffix("")},
	{"deployment", "deploy", "/apis/apps/v1", suffix("-" + generated + "{1,10}-" + generated + "{5}")},
	{"replicaset", "rs", "/apis/apps/v1", suffix("-" + generated + "{5}")},
	{"statefulset", "sts", "/apis/apps/v1", suffix(`-\d+`)},
	{"daemonset", "ds", "/apis/apps/v1", suffix("-" + generated + "{5}")},
	{"job", "job", "/apis/batch/v1", suffix(`(-\d+)?-` + generated + "{5}")},
	{"cronjob", "cj", "/apis/batch/v1", suffix(`-\d+(-\d+)?-` + generated + "{5}")},
	{"replicationcontroller", "rc", "/api/v1", suffix("-" + generated + "{5}")},
}

func findKind(word string) (kind, bool) {
	word, _, _ = strings.Cut(strings.ToLower(word), ".") // as in deployment.apps
	i := slices.IndexFunc(kinds, func(k kind) bool { return word == k.name || word == k.name+"s" || word == k.short })
	return kinds[max(i, 0)], i >= 0
}

// A Ref names a pod, or something that owns pods. Its Kind is in lower case.
type Ref struct{ Kind, Name string }

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// IsPod reports whether it names one pod.
func (r Ref) IsPod() bool { return r.Kind == "pod" }

// IsRef reports whether a word begins with a kind and a slash.
func IsRef(word string) bool {
	first, _, hasSlash := strings.Cut(word, "/")
	_, known := findKind(first)
	return hasSlash && known
}

// ParseRefs reads words such as deploy/api. A word without a kind is the name of a pod.
func ParseRefs(words []string) ([]Ref, error) {
	var refs []Ref
	for _, word := range words {
		first, name, hasKind := strings.Cut(word, "/")
		if !hasKind {
			first, name = "pod", word
		}
		k, known := findKind(first)
		if !known || validation.IsDNS1123Subdomain(name) != nil {
			return nil, fmt.Errorf("%q is not a pod or its owner; write pod/NAME, or deploy, sts, ds, rs, job or cj "+
				"in place of pod", word)
		}
		refs = append(refs, Ref{k.name, name})
	}
	return refs, nil
}

// OwnerOf returns what a person would edit to change a pod: its Deployment, its other controller, or else the pod.
func OwnerOf(pod *corev1.Pod) Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Ref{"pod", pod.Name}
	}
	if hash := pod.Labels["pod-template-hash"]; owner.Kind == "ReplicaSet" && hash != "" {
		if name, found := strings.CutSuffix(owner.Name, "-"+hash); found {
			return Ref{"deployment", name}
		}
	}
	return Ref{strings.ToLower(owner.Kind), owner.Name}
}

var scheduledTime = suffix(`-\d{8,}`)

// Selects reports whether a pod is the one that is named, or belongs to it.
func (r Ref) Selects(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case r.IsPod():
		return pod.Name == r.Name
	case owner == nil:
		return false
	case r.Kind == "cronjob":
		rest, found := strings.CutPrefix(owner.Name, r.Name)
		return owner.Kind == "Job" && found && scheduledTime.MatchString(rest)
	}
	return r == OwnerOf(pod) || r == Ref{strings.ToLower(owner.Kind), owner.Name}
}

// SelectsName is Selects for a pod that no longer exists, of which only the name is known.
func (r Ref) SelectsName(pod string) bool {
	k, _ := findKind(r.Kind)
	rest, found := strings.CutPrefix(pod, r.Name)
	return found && k.suffix.MatchString(rest)
}

// Pods returns the pods that some refs select or, without refs, all in the scope.
func Pods(ctx context.Context, scope *kube.Scope, refs []Ref) ([]*corev1.Pod, error) {
	var params []string
	if len(refs) == 1 && refs[0].IsPod() {
		params = []string{"fieldSelector", "metadata.name=" + refs[0].Name}
	}
	pods, err := kube.ReadList[corev1.Pod](ctx, scope.Client, kube.Path(scope.Namespace, "pods"), params...)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; ask for the view role there", err)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return len(refs) > 0 && !slices.ContainsFunc(refs, func(r Ref) bool { return r.Selects(pod) })
	}), err
}

// CheckExists returns a NameError if the cluster has no such object.
func (r Ref) CheckExists(ctx context.Context, scope *kube.Scope) error {
	k, _ := findKind(r.Kind)
	where, list := "in any namespace", path.Join(k.api, k.name+"s")
	if scope.Namespace != "" {
		where, list = "in the namespace "+scope.Namespace, path.Join(k.api, "namespaces", scope.Namespace, k.name+"s")
	}
	found, err := kube.ReadList[metav1.PartialObjectMetadata](ctx, scope.Client, list,
		"fieldSelector", "metadata.name="+r.Name)
	if err == nil && len(found) == 0 {
		return Unknown("there is no %s %s; see kubectl get %ss --all-namespaces", r, where, k.name)
	}
	return err
}
