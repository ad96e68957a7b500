package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// A kubelet refreshes a container's metrics every 10 to 20 s. longestRefresh is how long to wait for that.
	scrapeInterval = 3 * time.Second
	longestRefresh = 30 * time.Second
	// maxScrapes is the most kubelets that are asked at once.
	maxScrapes = 8
)

// A clusterSource reads the kubelets' metrics of some pods, through the API server.
type clusterSource struct {
	scope   *kube.Scope
	refs    []lookup.Ref
	targets []*Target
	// pods holds the pod of each target, as it was last seen.
	pods   map[*Target]*corev1.Pod
	byName map[string]*Target
}

// OnCluster returns a source for the pods that some refs select or, without refs, for all in the scope.
func OnCluster(ctx context.Context, scope *kube.Scope, refs []lookup.Ref) (Source, error) {
	c := &clusterSource{scope: scope, refs: refs, pods: map[*Target]*corev1.Pod{}, byName: map[string]*Target{}}
	pods, err := lookup.Pods(ctx, scope, refs)
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if slices.ContainsFunc(pods, ref.Selects) {
			continue
		}
		if err := ref.CheckExists(ctx, scope); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%s has no pods; cgrouplab why may say what keeps it from creating any", ref)
	}
	if c.update(ctx, pods); c.targets == nil {
		return nil, errors.New("no pod is running there; give the namespace with -n")
	}
	return c, nil
}

func (c *clusterSource) Targets() []*Target       { return c.targets }
func (*clusterSource) interval(int) time.Duration { return scrapeInterval }
func (*clusterSource) close(context.Context)      {}

// update takes in a new list of the pods.
func (c *clusterSource) update(ctx context.Context, pods []*corev1.Pod) {
	isFirst, listed := c.targets == nil, map[*Target]bool{}
	for _, pod := range pods {
		// A pod that was over before the window is of interest only if it is named.
		isOver := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		isLeftOut := isOver && !slices.Contains(c.refs, lookup.Ref{Kind: "pod", Name: pod.Name}) &&
			(isFirst || pod.CreationTimestamp.Time.Before(c.targets[0].since))
		hasEnded := false
		for i, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			now := c.stateOf(pod, &spec)
			t := c.byName[now.Name]
			isPlainInit := i >= len(pod.Spec.Containers) && spec.RestartPolicy == nil
			if t == nil && (isLeftOut || isPlainInit && !now.Running && !now.Restarting) {
				continue
			}
			if t == nil {
				t = newTarget(now, result.Host{Spec: strings.TrimSuffix("kube:"+c.scope.Access.Context, ":")})
				t.inPod, t.restarted, t.sizeCommand = true, !isFirst, lookup.PodMasker(&spec)(lookup.SizePod(&spec))
				c.targets, c.byName[now.Name] = append(c.targets, t), t
			}
			hasEnded = hasEnded || !now.FinishedAt.Equal(t.FinishedAt) || now.Ended && !t.Ended
			t.update(now)
			c.pods[t], listed[t] = pod, true
		}
		if hasEnded {
			c.explain(ctx, pod)
		}
	}
	for _, t := range c.targets {
		if !listed[t] && !t.removed {
			if t.Running {
				c.explainDeleted(ctx, t)
			}
			t.removed, t.Running, t.Restarting = true, false, false
		}
	}
}

// stateOf describes a container of a pod as an engine would.
func (c *clusterSource) stateOf(pod *corev1.Pod, spec *corev1.Container) engine.Existing {
	now := engine.Existing{Name: pod.Name + "/" + spec.Name, Image: spec.Image}
	if c.scope.Namespace == "" {
		now.Name = pod.Namespace + "/" + now.Name
	}
	now.Memory = spec.Resources.Limits.Memory().Value()
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if status.Name != spec.Name {
			continue
		}
		now.ID, now.ImageID, now.Restarts = status.ContainerID, status.ImageID, int(status.RestartCount)
		for _, end := range []*corev1.ContainerStateTerminated{
			status.LastTerminationState.Terminated, status.State.Terminated,
		} {
			if end != nil {
				now.Ended, now.ExitCode = true, int(end.ExitCode)
				now.StartedAt, now.FinishedAt = end.StartedAt.Time, end.FinishedAt.Time
			}
		}
		if running := status.State.Running; running != nil {
			now.Running, now.Ended, now.StartedAt = true, false, running.StartedAt.Time
		}
	}
	now.Restarting = !now.Running && (pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodPending)
	return now
}

func (c *clusterSource) explain(ctx context.Context, pod *corev1.Pod) {
	for _, answer := range why.AskAboutPod(ctx, c.inNamespaceOf(pod), pod) {
		name := answer.Container
		if c.scope.Namespace == "" {
			name = pod.Namespace + "/" + name
		}
		if t := c.byName[name]; t != nil {
			t.addAnswer(answer)
		}
	}
}

func (c *clusterSource) explainDeleted(ctx context.Context, t *Target) {
	pod := c.pods[t]
	// The pod's last state says more than its events, if it was seen being deleted.
	if pod.DeletionTimestamp != nil {
		c.explain(ctx, pod)
	} else if answers, err := why.AskCluster(ctx, c.inNamespaceOf(pod), []lookup.Ref{{Kind: "pod", Name: pod.Name}},
		nil); err == nil && answers != nil {
		t.addAnswer(answers[0])
	}
	t.addEnd(t.answer.Verdict)
}

func (c *clusterSource) inNamespaceOf(pod *corev1.Pod) *kube.Scope {
	scope := *c.scope
	scope.Namespace = pod.Namespace
	return &scope
}

func (c *clusterSource) sample(ctx context.Context, s *session, _ bool) error {
	// An API server may be out of reach for a moment. finish needs its answer, and so no old state is reported.
	if pods, err := lookup.Pods(ctx, c.scope, c.refs); err == nil {
		c.update(ctx, pods)
	}
	byNode := map[string][]*Target{}
	for _, t := range c.targets {
		if t.Running {
			byNode[c.pods[t].Spec.NodeName] = append(byNode[c.pods[t].Spec.NodeName], t)
		}
	}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(maxScrapes)
	for node, targets := range byNode {
		group.Go(func() error {
			text, err := c.scope.Read(ctx, kube.Path("", "nodes/"+node+"/proxy/metrics/cadvisor"))
			if apierrors.IsForbidden(err) {
				return fmt.Errorf("watch needs the permission to get nodes/proxy, to read the kubelet's metrics. That "+
					"is a broad one, since it also lets you run commands in every container on the node. "+
					"cgrouplab why does not need it. The API server said: %w", err)
			}
			mu.Lock()
			defer mu.Unlock()
			c.addScrape(s, node, targets, text, err)
			return nil
		})
	}
	return group.Wait()
}

func (c *clusterSource) addScrape(s *session, node string, targets []*Target, text []byte, err error) {
	var pods []string
	for _, t := range targets {
		pods = append(pods, c.pods[t].Name)
	}
	var found scrape
	if err == nil {
		found, err = parseScrape(text, pods)
	}
	for _, t := range targets {
		runtime, id, _ := strings.Cut(t.ID, "://")
		t.host.Node, t.host.Engine = node, runtime
		own, parent, isListed := found.container(id)
		switch {
		case err != nil:
			t.unreadable = fmt.Sprintf("the kubelet of %s gave no metrics: %v", node, err)
		case !isListed:
			t.unreadable = "the kubelet has no metrics of it yet"
		default:
			t.host.Kernel, t.host.CPUs, t.unreadable = found.kernel, found.cpus, ""
			t.addMetrics(s, own, parent)
		}
	}
}

// finish waits for each container's next refresh, since its latest metrics are from before the end of the window.
func (c *clusterSource) finish(ctx, stop context.Context, s *session) error {
	wanted := map[*Target]int{}
	for _, t := range c.targets {
		wanted[t] = max(t.count+1, 2)
	}
	isStale := func(t *Target) bool { return t.Running && !t.restarted && t.count < wanted[t] }
	deadline := time.Now().Add(longestRefresh)
	for slices.ContainsFunc(c.targets, isStale) && time.Now().Before(deadline) &&
		!await.Closed(stop.Done(), scrapeInterval) {
		if err := c.sample(ctx, s, true); err != nil {
			return err
		}
	}
	pods, err := lookup.Pods(ctx, c.scope, c.refs)
	if err != nil {
		return err
	}
	c.update(ctx, pods)
	for _, t := range c.targets {
		if isStale(t) && t.unreadable == "" && (stop.Err() == nil || t.count < 2) {
			t.unreadable = "the kubelet did not refresh its metrics in time"
		}
		if t.answer.Cause == "" && !t.removed && (!t.Running || t.Restarts > 0) {
			c.explain(ctx, c.pods[t])
		}
	}
	return nil
}
