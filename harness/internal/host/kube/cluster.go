// Package kube starts ephemeral Kubernetes clusters, and is a client of any cluster's API.
//
// An ephemeral cluster has its control plane on this machine's loopback, where it is fast, and a real kubelet and
// containerd in each VM. The only way out of a VM is a tunnel to the API server.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Cluster is an ephemeral cluster that is running.
type Cluster struct {
	config       Config
	controlPlane *controlPlane
	nodes        []*Node
	egress       net.Listener
	host         result.Host
	// ctx is cancelled, with the reason, when any part of the cluster fails.
	ctx  context.Context
	fail context.CancelCauseFunc
}

// Start starts a cluster, and returns when its nodes are ready.
func Start(ctx context.Context, vms *vm.Manager, d Config) (*Cluster, error) {
	return start(ctx, vms, d, (*Cluster).boot)
}

// StartAPIServer starts a cluster that has only etcd and an API server, which is enough to see what it admits.
func StartAPIServer(ctx context.Context, vms *vm.Manager, programs toolchain.Kube) (*Cluster, error) {
	return start(ctx, vms, Config{programs: programs}, func(c *Cluster, ctx context.Context) error {
		return c.controlPlane.startAPI(ctx)
	})
}

func start(ctx context.Context, vms *vm.Manager, d Config, boot func(*Cluster, context.Context) error) (*Cluster,
	error) {
	dir := filepath.Join(vms.Session.SocketDir, fmt.Sprint("kube", vms.Session.NextID()))
	c := &Cluster{
		config:       d,
		controlPlane: &controlPlane{vms: vms, config: d, dir: dir, daemons: map[string]*proc.Daemon{}},
	}
	c.ctx, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := boot(c, ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) boot(ctx context.Context) (err error) {
	ports := map[string]vm.Conn{}
	for i, name := range c.config.nodes {
		machine, err := c.controlPlane.vms.Start(ctx, c.config.vm)
		if err != nil {
			return err
		}
		n := &Node{Name: name, ip: net.IPv4(10, 243, 0, byte(i+1)), VM: machine, images: map[string]bool{}}
		c.nodes, ports[n.kubeletAddress()] = append(c.nodes, n), machine.Conn
		c.failWhenDone(machine.Done(), func() error { return machine.Failure("failed as " + name) })
	}
	if err := c.controlPlane.startAPI(ctx); err != nil {
		return err
	}
	if c.egress, err = tunnel(c.controlPlane.address, c.controlPlane.path(egressName), ports); err != nil {
		return err
	}
	if err := c.controlPlane.startControllers(); err != nil {
		return err
	}
	for name, daemon := range c.controlPlane.daemons {
		c.failWhenDone(daemon.Done(), func() error { return daemon.Failure(name + " has ended") })
	}
	if err := c.EachNode(func(n *Node) error { return n.startKubelet(ctx, c.controlPlane) }); err != nil {
		return err
	}
	return c.waitReady(ctx)
}

// EachNode calls work for all nodes at once, and returns the first error.
func (c *Cluster) EachNode(work func(*Node) error) error {
	var group errgroup.Group
	for _, n := range c.nodes {
		group.Go(func() error { return work(n) })
	}
	return group.Wait()
}

// failWhenDone marks the cluster as failed when one of its components exits.
func (c *Cluster) failWhenDone(ended <-chan struct{}, failure func() error) {
	go func() {
		select {
		case <-ended:
			if c.ctx.Err() == nil {
				c.fail(failure())
			}
		case <-c.ctx.Done():
		}
	}()
}

func (c *Cluster) waitReady(ctx context.Context) error {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(c.ctx, func() { stop(context.Cause(c.ctx)) })()
	go func() {
		for began := time.Now(); waiting.Err() == nil; {
			time.Sleep(5 * time.Second)
			err := c.EachNode(func(n *Node) error {
				return n.KubeletFailure(waiting, time.Since(began) > readyTimeout)
			})
			if err != nil {
				stop(err)
			}
		}
	}()
	err := c.WaitForNodes(waiting, func(n *corev1.Node) bool {
		if n.Name == c.nodes[0].Name {
			c.host = HostOf(n)
		}
		// A kubelet can be Ready although its node has been under pressure from the start.
		return condition(n, corev1.NodeReady) == corev1.ConditionTrue && !tainted(n, corev1.TaintNodeNotReady)
	})
	if err != nil {
		return err
	}
	return c.describe(ctx)
}

// describe completes the host's facts, from the first node.
func (c *Cluster) describe(ctx context.Context) error {
	n, h := c.nodes[0], &c.host
	if want := c.config.version; want != "" && h.KubeVersion != want && !strings.HasPrefix(h.KubeVersion, want+".") {
		return fmt.Errorf("the lab asks for Kubernetes %s, and the kubelet is %s; change CGROUPLAB_KUBE_DIR",
			want, h.KubeVersion)
	}
	h.Node, h.Driver = "", c.config.vm.Driver
	h.Runtime, _, _ = strings.Cut(c.config.vm.Runtime, "@")
	output, err := n.VM.Output(ctx, strings.NewReader(""), h.Runtime, "--version")
	if words := strings.Fields(output); len(words) > 2 { // "runc version 1.1.5"
		h.RuntimeVersion = words[2]
	}
	return errors.Join(err, n.VM.Describe(ctx, h), n.checkConfig(ctx), n.Poll(nil, func(a nodestats.Response) {
		h.Cgroup = cgroup.Version(a.Cgroup)
	}))
}

// Close stops the cluster and removes its files.
func (c *Cluster) Close() {
	c.fail(errors.New("the cluster was closed"))
	if c.egress != nil {
		_ = c.egress.Close() // nobody is left to use it
	}
	c.controlPlane.stop()
	for _, n := range c.nodes {
		n.VM.Close()
	}
}

// HostOf returns the host facts in a node's status.
func HostOf(n *corev1.Node) result.Host {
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

// readyTimeout is how long a kubelet may take to become ready.
const readyTimeout = 4 * time.Minute

// Host returns the facts of the cluster's first node.
func (c *Cluster) Host() result.Host { return c.host }

// Client returns a client with full rights.
func (c *Cluster) Client() *Client { return c.controlPlane.client }

// Nodes returns the cluster's nodes.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Context is cancelled, with the reason, when any part of the cluster fails.
func (c *Cluster) Context() context.Context { return c.ctx }

// Fail marks the cluster as failed.
func (c *Cluster) Fail(reason error) { c.fail(reason) }

// Settings returns the settings that differ from Kubernetes' defaults.
func (c *Cluster) Settings() []result.Setting { return c.config.changed }

// HasConfig reports whether the cluster was started with an equal configuration.
func (c *Cluster) HasConfig(other Config) bool { return c.config.key() == other.key() }

// UseNamespace creates a namespace, and makes it kubectl's default.
func (c *Cluster) UseNamespace(ctx context.Context, name string) error {
	return errors.Join(c.controlPlane.client.CreateNamespace(ctx, name, nil), c.controlPlane.useNamespace(name))
}

// Kubectl returns a kubectl command for the cluster. It inherits none of the user's environment: no kubeconfig, no
// preferences, and no PATH to find plugins on.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := proc.Command(ctx, c.config.programs["kubectl"], args...)
	cmd.Dir = c.controlPlane.dir
	cmd.Env = []string{"HOME=" + c.controlPlane.dir, "KUBECONFIG=" + c.controlPlane.kubeconfig(), "PATH="}
	return cmd
}

// KubectlCommand returns the kubectl command line with which a person can reach the cluster.
func (c *Cluster) KubectlCommand() string {
	return c.config.programs["kubectl"] + " --kubeconfig " + c.controlPlane.kubeconfig()
}

// WaitForNodes waits until every node of the cluster passes a test.
func (c *Cluster) WaitForNodes(ctx context.Context, test func(*corev1.Node) bool) error {
	return WaitFor(ctx, c.controlPlane.client.Resource(Nodes), func(known map[string]*corev1.Node) (bool, error) {
		return !slices.ContainsFunc(c.nodes, func(n *Node) bool {
			return known[n.Name] == nil || !test(known[n.Name])
		}), nil
	})
}
