package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
)

// startLimit is how long a pod may take to be scheduled, pulled and started.
const startLimit = 3 * time.Minute

// A remoteSite is one node of the user's cluster.
type remoteSite struct {
	*remote
	host result.Host
}

func (r *remote) site(target host.Target) *remoteSite {
	s := &remoteSite{r, hostOf(r.nodes[target.Node])}
	s.host.Spec = target.Host()
	return s
}

func (s *remoteSite) Host() result.Host { return s.host }
func (s *remoteSite) Parallel() int     { return 4 }

func (s *remoteSite) Ready(ctx context.Context, c *lab.Case) error {
	if reason := unfitForPod(c); reason != "" {
		return run.Unfit(reason)
	}
	if system := s.nodes[s.host.Node].Status.NodeInfo.OperatingSystem; system != "linux" {
		return run.Unfit("the node runs " + system + ", which has no cgroups")
	}
	if c.Needs.MinCPUs > s.host.CPUs {
		return run.Unfit(fmt.Sprintf("needs %d CPUs, and the node has %d", c.Needs.MinCPUs, s.host.CPUs))
	}
	// Within its own request, a hog would be the last pod to be evicted.
	if most := s.nodes[s.host.Node].Status.Allocatable.Memory().Value() / 20; c.Containers[0].Limits.Memory.Bytes > most && !slices.Contains(harmless, c.Containers[0].Workload) {
		return run.Unfit(fmt.Sprintf("it is refused, as a memory limit above %d MiB, a twentieth of the node, could press it", most>>20))
	}
	// The image's tag comes from its content.
	_, err := run.Build(ctx, s.pool.Builder, c.Containers[0], s.host.Arch)
	return err
}

func (s *remoteSite) Stage(ctx context.Context, c *lab.Case) (run.Stage, error) {
	err := s.open(ctx)
	return &lonePod{remoteSite: *s, asked: c, clock: run.NewClock()}, err
}

// A lonePod is one run of a container case as a pod: a Stage without steps. The
// agent wraps the workload, and its frames come back as the pod's log.
type lonePod struct {
	remoteSite
	asked  *lab.Case
	clock  *run.Clock
	name   string
	digest string
	push   string // the command that supplies its image
	seen   run.Replayed
}

func (p *lonePod) Clock() *run.Clock                                          { return p.clock }
func (p *lonePod) Cue(*lab.Step)                                              {}
func (p *lonePod) Alive() context.Context                                     { return context.Background() }
func (p *lonePod) Refresh(context.Context) error                              { return nil }
func (p *lonePod) Stale(string, time.Duration) bool                           { return false }
func (p *lonePod) Doubt(_ context.Context, _ []result.Check, err error) error { return err }

func (p *lonePod) Act(context.Context, *lab.Step) (run.Deed, error) {
	return run.Deed{}, errors.ErrUnsupported
}

func (p *lonePod) Open(ctx context.Context) error {
	c := p.asked.Containers[0]
	built, err := run.Build(ctx, p.pool.Builder, c, p.host.Arch)
	if err != nil {
		return err
	}
	p.digest = built.Digest
	p.push = "cgrouplab images push REGISTRY " + c.Workload + c.Package + " --arch " + p.host.Arch
	for _, flag := range [][2]string{{"--go", string(c.Go)}, {"--go-mod", string(c.GoMod)}, {"--tags", strings.Join(c.Tags, ",")}} {
		if flag[1] != "" {
			p.push += " " + flag[0] + " " + flag[1]
		}
	}
	pod := podFor(p.asked, p.host.Node, built.In(p.Registry), built.Entrypoint, p.asked.Timeout+startLimit)
	ctx, cancel := context.WithTimeout(ctx, 2*remotePatience)
	defer cancel()
	// A new namespace takes a moment to get the service account that a pod needs.
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		p.name, err = p.client.create(ctx, pods, p.namespace, pod)
		if err == nil || !strings.Contains(err.Error(), "service account") || time.Since(start) > remotePatience {
			return err
		}
	}
}

func (p *lonePod) Await(ctx context.Context) error {
	limit := p.asked.Timeout + startLimit
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the pod had not ended after %v", limit))
	defer cancel()
	container := p.asked.Containers[0]
	var end *corev1.ContainerStateTerminated
	seen := false // the first list may be from before the pod
	err := awaitObjects(ctx, p.client.Resource(pods).Namespace(p.namespace), func(known map[string]*corev1.Pod) (bool, error) {
		pod := known[p.name]
		if pod == nil && seen {
			return false, errTakenAway
		}
		if seen = pod != nil; !seen {
			return false, nil
		}
		for _, s := range pod.Status.ContainerStatuses {
			if s.Name == container.Name() {
				end = s.State.Terminated
			}
		}
		return end != nil, obstacle(pod, p.push)
	})
	if err != nil {
		return err
	}
	log, err := p.client.get(ctx, path.Join("/api/v1/namespaces", p.namespace, "pods", p.name, "log"), "container", container.Name())
	if err != nil {
		return fmt.Errorf("the pod's log cannot be read: %w", err)
	}
	p.seen, err = run.Replay(container, log, engine.State{Ended: true, ExitCode: int(end.ExitCode), OOMKilled: end.Reason == "OOMKilled"})
	delete(p.seen.Values, "engine_memory_max") // a pod has no inspect
	p.host.Cgroup, p.seen.Evidence.ImageDigest = p.seen.Cgroup, p.digest
	if want := p.asked.Needs.Cgroup; err == nil && want != "" && want != p.host.Cgroup {
		return run.Unfit(fmt.Sprintf("needs cgroup %s, and the node has %s", want, p.host.Cgroup))
	}
	return err
}

func (p *lonePod) Look() (metric.Values, error) {
	values := metric.Values{}
	for name, v := range p.seen.Values {
		values[name], values[p.asked.Containers[0].Name()+"."+name] = v, v
	}
	return values, nil
}

func (p *lonePod) Record(record *result.Record, _ metric.Values) {
	if p.seen.Values != nil {
		record.Observed, record.Containers = maps.Clone(p.seen.Values), []result.Container{p.seen.Evidence}
		delete(record.Observed, "stdout")
		delete(record.Observed, "stderr")
	}
}

func (p *lonePod) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), remotePatience)
	defer cancel()
	if p.name != "" && !p.pool.Keep {
		_ = p.client.Resource(pods).Namespace(p.namespace).Delete(ctx, p.name, metav1.DeleteOptions{}) // or it goes with the namespace
	}
}

func (p *lonePod) Statuses() []run.Status {
	if p.seen.Values == nil {
		return nil
	}
	return []run.Status{p.seen.Status}
}
