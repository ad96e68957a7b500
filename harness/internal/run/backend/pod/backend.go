package pod

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// startTimeout is how long a pod may take to be scheduled, pulled and started.
const startTimeout = 3 * time.Minute

// A nodeBackend is one node of the user's cluster.
type nodeBackend struct {
	*userCluster
	host result.Host
}

func (s *nodeBackend) Host() result.Host { return s.host }
func (s *nodeBackend) Parallelism() int  { return 4 }

func (s *nodeBackend) Prepare(ctx context.Context, c *lab.Case) error {
	if reason := skipReason(c); reason != "" {
		return backend.SkipError(reason)
	}
	if system := s.nodes[s.host.Node].Status.NodeInfo.OperatingSystem; system != "linux" {
		return backend.SkipError("the node runs " + system + ", which has no cgroups")
	}
	if !c.Needs.Kernel.Range().Contains(s.host.Kernel) {
		return backend.SkipError(fmt.Sprintf("needs Linux %s, and the node has %s", c.Needs.Kernel, s.host.Kernel))
	}
	if c.Needs.MinCPUs > s.host.CPUs {
		return backend.SkipError(fmt.Sprintf("needs %d CPUs, and the node has %d", c.Needs.MinCPUs, s.host.CPUs))
	}
	// A pod that stays within its memory request would be the last to be evicted.
	maxMemory := s.nodes[s.host.Node].Status.Allocatable.Memory().Value() / 20
	spec := c.Containers[0]
	if spec.Limits.Memory.Bytes > maxMemory && !slices.Contains(lowMemoryWorkloads, spec.Workload) {
		return backend.SkipError(fmt.Sprintf(
			"it is refused, as a memory limit above %d MiB, a twentieth of the node, could cause node pressure",
			maxMemory>>20))
	}
	// The image's tag comes from its content.
	_, err := backend.BuildImage(ctx, s.pool.Builder, spec, s.host.Arch)
	return err
}

func (s *nodeBackend) NewSandbox(ctx context.Context, c *lab.Case) (backend.Sandbox, error) {
	err := s.createNamespace(ctx)
	return &sandbox{nodeBackend: *s, spec: c, timeline: observe.NewTimeline()}, err
}

// A sandbox is one run of a case, as one pod. It has its own copy of the backend, since it learns the node's cgroup
// version as it runs.
type sandbox struct {
	nodeBackend
	spec        *lab.Case
	timeline    *observe.Timeline
	name        string
	digest      string
	pushCommand string // the command that supplies its image
	replay      observe.ReplayResult
}

func (p *sandbox) Timeline() *observe.Timeline { return p.timeline }

func (p *sandbox) Start(ctx context.Context) error {
	c := p.spec.Containers[0]
	built, err := backend.BuildImage(ctx, p.pool.Builder, c, p.host.Arch)
	if err != nil {
		return err
	}
	p.digest = built.Digest
	p.pushCommand = "cgrouplab images push REGISTRY " + c.Workload + c.Package + " --arch " + p.host.Arch
	flags := [][2]string{{"--go", string(c.Go)}, {"--go-mod", string(c.GoMod)}, {"--tags", strings.Join(c.Tags, ",")}}
	for _, flag := range flags {
		if flag[1] != "" {
			p.pushCommand += " " + flag[0] + " " + flag[1]
		}
	}
	pod := podFor(p.spec, p.host.Node, built.NameIn(p.Registry), built.Entrypoint, p.spec.Timeout+startTimeout)
	ctx, cancel := context.WithTimeout(ctx, 2*apiTimeout)
	defer cancel()
	// A new namespace takes a moment to get the service account that a pod needs.
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		p.name, err = p.client.Create(ctx, kube.Pods, p.namespace, pod)
		if err == nil || !strings.Contains(err.Error(), "service account") || time.Since(start) > apiTimeout {
			return err
		}
	}
}

func (p *sandbox) Wait(ctx context.Context) error {
	limit := p.spec.Timeout + startTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the pod had not ended after %v", limit))
	defer cancel()
	container := p.spec.Containers[0]
	var end *corev1.ContainerStateTerminated
	wasListed := false // the first list may be from before the pod
	pods := p.client.Resource(kube.Pods).Namespace(p.namespace)
	err := kube.WaitFor(ctx, pods, func(known map[string]*corev1.Pod) (bool, error) {
		pod := known[p.name]
		if pod == nil && wasListed {
			return false, errDisrupted
		}
		wasListed = pod != nil
		if !wasListed {
			return false, nil
		}
		for _, s := range pod.Status.ContainerStatuses {
			if s.Name == container.Name() {
				end = s.State.Terminated
			}
		}
		return end != nil, podError(pod, p.pushCommand)
	})
	if err != nil {
		return err
	}
	logPath := path.Join("/api/v1/namespaces", p.namespace, "pods", p.name, "log")
	log, err := p.client.Get(ctx, logPath, "container", container.Name())
	if err != nil {
		return fmt.Errorf("the pod's log cannot be read: %w", err)
	}
	p.replay, err = observe.Replay(backend.ObserverConfig(container), log, observe.EngineState{
		Ended: true, ExitCode: int(end.ExitCode), OOMKilled: end.Reason == "OOMKilled",
	})
	delete(p.replay.Values, metric.EngineMemoryMax) // there is no engine to inspect
	p.host.Cgroup, p.replay.Record.ImageDigest = p.replay.Cgroup, p.digest
	if want := p.spec.Needs.Cgroup; err == nil && want != "" && want != p.host.Cgroup {
		return backend.SkipError(fmt.Sprintf("needs cgroup %s, and the node has %s", want, p.host.Cgroup))
	}
	return err
}

func (p *sandbox) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
	defer cancel()
	if p.name != "" && !p.pool.Keep {
		// If this fails, the pod is deleted with its namespace.
		_ = p.client.Resource(kube.Pods).Namespace(p.namespace).Delete(ctx, p.name, metav1.DeleteOptions{})
	}
}

func (p *sandbox) Statuses() []observe.Status {
	if p.replay.Values == nil {
		return nil
	}
	return []observe.Status{p.replay.Status}
}

func (p *sandbox) Snapshot() (metric.Values, error) {
	values := metric.Values{}
	maps.Copy(values, p.replay.Values)
	backend.AddQualified(values, p.spec.Containers[0].Name(), p.replay.Values)
	return values, nil
}

func (p *sandbox) FillRecord(record *result.Record) {
	if p.replay.Values == nil {
		return
	}
	container := p.spec.Containers[0]
	backend.DropQualified(record.Observed, container.Name())
	p.replay.Record.Request = backend.RequestOf(container)
	record.Containers = []result.Container{p.replay.Record}
}
