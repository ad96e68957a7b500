package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
)

// A cluster holds the evidence from Kubernetes.
type cluster struct {
	pods   []*corev1.Pod
	nodes  map[string]*corev1.Node
	events map[objectKey]eventList
	// eventsFrom is the time since which no event has expired, and is zero if no events were read. A node's events are
	// in the namespace default, and hasNodeEvents says that those were read.
	eventsFrom    time.Time
	hasNodeEvents bool
	// logs holds logs by the ID of their container.
	logs   map[string]containerLog
	kernel *KernelLog
	// kubectlFlags are those with which kubectl reaches the cluster, and refusals says what could not be read.
	kubectlFlags []string
	refusals     struct{ events, nodeEvents, logs error }
	isSaved      bool
	// sumOfLimits holds, for each node, the most memory that the pods in the evidence can take.
	sumOfLimits map[string]int64
}

// addEvents takes in events that were read at one time. If the oldest has not expired, no later one has.
func (c *cluster) addEvents(all eventList) {
	c.events = groupEvents(all)
	for _, e := range all {
		if known(e.last()) != nil && (c.eventsFrom.IsZero() || e.last().Before(c.eventsFrom)) {
			c.eventsFrom = e.last()
		}
	}
}

// hasEventsAt reports whether the events around a time are in the evidence. Those of a restart replace those of the
// start before it, and so are a moment later than an end.
func (c *cluster) hasEventsAt(at time.Time) bool {
	return !c.eventsFrom.IsZero() && !c.eventsFrom.After(at.Add(15*time.Second))
}

// answers returns those for the pods that some refs select or, without refs, for all. It includes the pods of which
// only events are left, and the owners that cannot create a pod.
func (c *cluster) answers(refs []lookup.Ref) []Answer {
	c.sumLimits()
	var answers []Answer
	exists := map[objectKey]bool{}
	for _, pod := range c.pods {
		exists[objectKey{"Pod", pod.Namespace, pod.Name}] = true
		if len(refs) == 0 || slices.ContainsFunc(refs, func(r lookup.Ref) bool { return r.Selects(pod) }) {
			answers = append(answers, c.newPod(pod).answers()...)
		}
	}
	inOrder := func(a, b objectKey) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.events), inOrder) {
		if exists[key] || len(refs) > 0 && !slices.ContainsFunc(refs, key.isSelectedBy) {
			continue
		}
		if key.kind != "Pod" {
			answers = append(append(answers, c.failedCreate(key)...), c.failedJob(key)...)
			continue
		}
		// Each rollout leaves the events of pods that were deleted as usual.
		if a := c.deletedPod(key); a.Cause != Unknown ||
			slices.Contains(refs, lookup.Ref{Kind: "pod", Name: key.name}) {
			answers = append(answers, a)
		}
	}
	return answers
}

func (k objectKey) isSelectedBy(r lookup.Ref) bool {
	if k.kind == "Pod" {
		return r.SelectsName(k.name)
	}
	// A ReplicaSet or a Job is named like its pods, without their last part.
	return r == lookup.Ref{Kind: strings.ToLower(k.kind), Name: k.name} ||
		k.name != r.Name && r.SelectsName(k.name+"-bbbbb")
}

// shortestEventLife is how long an API server is taken to keep an event at least. Its default is an hour.
const shortestEventLife = 15 * time.Minute

// AskCluster answers for the pods that some refs select or, without refs, for all in the scope. kernel may be nil.
func AskCluster(ctx context.Context, scope *kube.Scope, refs []lookup.Ref, kernel *KernelLog) ([]Answer, error) {
	pods, err := lookup.Pods(ctx, scope, refs)
	if err != nil {
		return nil, err
	}
	c := gatherCluster(ctx, scope, pods, refs, kernel)
	for _, ref := range refs {
		isKnown := slices.ContainsFunc(pods, ref.Selects)
		for key := range c.events {
			isKnown = isKnown || key.isSelectedBy(ref)
		}
		if !isKnown {
			if err := ref.CheckExists(ctx, scope); err != nil {
				return nil, err
			}
		}
	}
	if len(refs)+len(pods)+len(c.events) == 0 && scope.Namespace != "" {
		_, err := scope.Read(ctx, kube.Path("", "namespaces/"+scope.Namespace))
		if apierrors.IsNotFound(err) {
			return nil, lookup.Unknown("there is no namespace %s; see kubectl get namespaces", scope.Namespace)
		}
	}
	return c.answers(refs), ctx.Err()
}

// AskAboutPod answers for a pod as it was last seen, even if it has been deleted since.
func AskAboutPod(ctx context.Context, scope *kube.Scope, pod *corev1.Pod) []Answer {
	refs := []lookup.Ref{{Kind: "pod", Name: pod.Name}}
	return gatherCluster(ctx, scope, []*corev1.Pod{pod}, refs, nil).answers(refs)
}

// gatherCluster reads the events, the nodes and the logs. What cannot be read is missing evidence, and no error.
func gatherCluster(
	ctx context.Context, scope *kube.Scope, pods []*corev1.Pod, refs []lookup.Ref, kernel *KernelLog,
) *cluster {
	c := &cluster{
		pods: pods, nodes: map[string]*corev1.Node{}, logs: map[string]containerLog{},
		kernel: cmp.Or(kernel, &KernelLog{}), kubectlFlags: scope.Access.KubectlFlags(),
	}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(maxRequests)
	group.Go(func() error {
		c.readEvents(ctx, scope, refs)
		return nil
	})
	asked := map[string]bool{"": true}
	for _, pod := range pods {
		ended := endedContainers(pod)
		if name := pod.Spec.NodeName; !asked[name] {
			asked[name] = true
			group.Go(func() error {
				node, err := kube.ReadObject[corev1.Node](ctx, scope.Client, kube.Path("", "nodes/"+name))
				mu.Lock()
				defer mu.Unlock()
				if err == nil { // the view role does not include nodes
					c.nodes[name] = node
				}
				return nil
			})
		}
		for _, status := range ended {
			// Of a namespace's many completed jobs, only a recent one is worth a look for a child that was killed.
			end := lastEnd(status)
			isRecent := time.Since(end.FinishedAt.Time) < time.Hour && pod.Status.QOSClass != corev1.PodQOSBestEffort
			if len(refs) > 0 || end.ExitCode != 0 || status.RestartCount > 0 || isRecent {
				group.Go(func() error {
					log, err := readPodLog(ctx, scope, pod, status)
					mu.Lock()
					defer mu.Unlock()
					c.logs[end.ContainerID], c.refusals.logs = log, cmp.Or(c.refusals.logs, err)
					return nil
				})
			}
		}
	}
	_ = group.Wait() // none of them fails
	return c
}

func (c *cluster) readEvents(ctx context.Context, scope *kube.Scope, refs []lookup.Ref) {
	selector := "involvedObject.kind!=Node"
	if len(refs) == 1 && refs[0].IsPod() {
		selector = "involvedObject.kind=Pod,involvedObject.name=" + refs[0].Name
	}
	own, err := kube.ReadList[event](ctx, scope.Client, kube.Path(scope.Namespace, "events"), "fieldSelector", selector)
	if err != nil {
		c.refusals.events = err
		return
	}
	var ofNodes eventList
	if slices.ContainsFunc(c.pods, func(pod *corev1.Pod) bool { return len(endedContainers(pod)) > 0 }) {
		ofNodes, err = kube.ReadList[event](ctx, scope.Client, kube.Path(metav1.NamespaceDefault, "events"),
			"fieldSelector", "involvedObject.kind=Node")
		c.hasNodeEvents, c.refusals.nodeEvents = err == nil, err
	}
	c.eventsFrom = time.Now().Add(-shortestEventLife)
	c.addEvents(append(own, ofNodes...))
}

// readPodLog reads the log of the start that ended last.
func readPodLog(
	ctx context.Context, scope *kube.Scope, pod *corev1.Pod, status corev1.ContainerStatus,
) (containerLog, error) {
	text, err := scope.Read(ctx, kube.Path(pod.Namespace, "pods/"+pod.Name+"/log"), "container", status.Name,
		"previous", strconv.FormatBool(status.State.Terminated == nil), "timestamps", "true",
		"tailLines", fmt.Sprint(logLines), "limitBytes", fmt.Sprint(16<<20))
	if err != nil {
		// A kubelet removes the logs of a pod that it has evicted, which no permission would change.
		if !apierrors.IsForbidden(err) {
			err = errors.New("the kubelet does not have it, or cannot be reached")
		}
		return containerLog{}, err
	}
	// The container may have been restarted since its status was read, and a kubelet can send an error as the log.
	end := lastEnd(status)
	lines := linesBetween(parseLog(string(text)), end.StartedAt.Add(-time.Second), end.FinishedAt.Add(2*time.Second))
	return containerLog{lines, len(lines) > 0 || len(text) == 0}, nil
}
