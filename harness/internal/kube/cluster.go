package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/census"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

const (
	readyLimit = 4 * time.Minute
	// clearLimit is about what a new cluster would cost in its place.
	clearLimit = 25 * time.Second
)

// A cluster is a throw-away one. It serves one case at a time.
type cluster struct {
	design design
	plane  *plane
	nodes  []*node
	egress net.Listener
	host   result.Host

	// alive ends, with the reason, when any part of it has.
	alive  context.Context
	giveUp context.CancelCauseFunc

	// last is the scene that it has served, and spoilt says that this may have left
	// more behind than its own objects.
	last   *scene
	spoilt bool
}

func start(ctx context.Context, pool *host.Pool, d design) (*cluster, error) {
	dir := filepath.Join(pool.Session.Short, fmt.Sprint("kube", pool.Serial.Add(1)))
	c := &cluster{design: d, plane: &plane{pool: pool, design: d, dir: dir, daemons: map[string]*proc.Daemon{}}}
	c.alive, c.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := c.boot(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) boot(ctx context.Context) (err error) {
	ports := map[string]vm.Port{}
	for i, name := range c.design.nodes {
		guest, err := c.plane.pool.Maker().Start(ctx, c.design.guest)
		if err != nil {
			return err
		}
		n := &node{name: name, ip: net.IPv4(10, 243, 0, byte(i+1)), guest: guest, images: map[string]bool{}}
		c.nodes, ports[n.kubeletAddress()] = append(c.nodes, n), guest.Port
		c.guard(guest.Ended(), func() error { return guest.Failure("failed as " + name) })
	}
	if err := c.plane.startAPI(ctx); err != nil {
		return err
	}
	if c.egress, err = tunnel(c.plane.address, c.plane.path(egressName), ports); err != nil {
		return err
	}
	if err := c.plane.startControllers(); err != nil {
		return err
	}
	for name, daemon := range c.plane.daemons {
		c.guard(daemon.Done(), func() error { return daemon.Failure(name + " has ended") })
	}
	if err := c.each(func(n *node) error { return n.startKubelet(ctx, c.plane) }); err != nil {
		return err
	}
	return c.awaitReady(ctx)
}

func (c *cluster) each(work func(*node) error) error {
	var group errgroup.Group
	for _, n := range c.nodes {
		group.Go(func() error { return work(n) })
	}
	return group.Wait()
}

// guard gives the cluster up when a part of it ends.
func (c *cluster) guard(ended <-chan struct{}, failure func() error) {
	go func() {
		select {
		case <-ended:
			if c.alive.Err() == nil {
				c.giveUp(failure())
			}
		case <-c.alive.Done():
		}
	}()
}

func (c *cluster) awaitReady(ctx context.Context) error {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(c.alive, func() { stop(context.Cause(c.alive)) })()
	go func() {
		for began := time.Now(); waiting.Err() == nil; {
			time.Sleep(5 * time.Second)
			if err := c.each(func(n *node) error { return n.kubeletFailure(waiting, time.Since(began) > readyLimit) }); err != nil {
				stop(err)
			}
		}
	}()
	err := awaitObjects(waiting, c.plane.client.Resource(nodes), func(known map[string]*corev1.Node) (bool, error) {
		if first := known[c.nodes[0].name]; first != nil {
			c.host = hostOf(first)
		}
		// A kubelet that is under pressure from its start is ready all the same.
		return c.all(known, func(n *corev1.Node) bool {
			return condition(n, corev1.NodeReady) == corev1.ConditionTrue && !tainted(n, corev1.TaintNodeNotReady)
		}), nil
	})
	if err != nil {
		return err
	}
	return c.describe(ctx)
}

func (c *cluster) all(known map[string]*corev1.Node, test func(*corev1.Node) bool) bool {
	return !slices.ContainsFunc(c.nodes, func(n *node) bool { return known[n.name] == nil || !test(known[n.name]) })
}

// describe completes the host's facts, from the first node.
func (c *cluster) describe(ctx context.Context) error {
	n, h := c.nodes[0], &c.host
	if want := c.design.version; want != "" && h.KubeVersion != want && !strings.HasPrefix(h.KubeVersion, want+".") {
		return fmt.Errorf("the lab asks for Kubernetes %s, and the kubelet is %s; change CGROUPLAB_KUBE_DIR", want, h.KubeVersion)
	}
	h.Node, h.Driver = "", c.design.guest.Driver
	h.Runtime, _, _ = strings.Cut(c.design.guest.Runtime, "@")
	said, err := n.guest.Output(ctx, strings.NewReader(""), h.Runtime, "--version")
	if words := strings.Fields(said); len(words) > 2 { // "runc version 1.1.5"
		h.RuntimeVersion = words[2]
	}
	return errors.Join(err, n.guest.Describe(h), n.checkConfig(ctx), n.ask(nil, func(a census.Answer) { h.Cgroup = a.Cgroup }))
}

// clear removes what the last case made, and reports whether that has left the
// cluster as good as new.
func (c *cluster) clear(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, clearLimit)
	defer cancel()
	if c.spoilt || c.alive.Err() != nil {
		return false
	}
	for _, m := range c.last.asked.Manifests {
		if c.last.remove(ctx, m) != nil {
			return false
		}
	}
	left := c.plane.client.Resource(pods).Namespace(c.last.namespace)
	err := awaitObjects(ctx, left, func(known map[string]*corev1.Pod) (bool, error) {
		for _, pod := range known {
			if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace > 1 {
				return false, left.DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{})
			}
		}
		return len(known) == 0, nil
	})
	return err == nil && awaitObjects(ctx, c.plane.client.Resource(nodes), func(known map[string]*corev1.Node) (bool, error) {
		return c.all(known, func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 }), nil
	}) == nil
}

func (c *cluster) close() {
	c.giveUp(errors.New("the cluster was closed"))
	if c.egress != nil {
		_ = c.egress.Close() // nobody is left to use it
	}
	c.plane.stop()
	for _, n := range c.nodes {
		n.guest.Close()
	}
}

// hostOf returns what a node says of itself.
func hostOf(n *corev1.Node) result.Host {
	info := n.Status.NodeInfo
	engine, version, _ := strings.Cut(info.ContainerRuntimeVersion, "://")
	return result.Host{
		Node: n.Name, KubeVersion: strings.TrimPrefix(info.KubeletVersion, "v"), Engine: engine, EngineVersion: version,
		Kernel: info.KernelVersion, Arch: info.Architecture, CPUs: int(n.Status.Capacity.Cpu().Value()),
	}
}

func condition(n *corev1.Node, kind corev1.NodeConditionType) corev1.ConditionStatus {
	for _, c := range n.Status.Conditions {
		if c.Type == kind {
			return c.Status
		}
	}
	return ""
}

func tainted(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
