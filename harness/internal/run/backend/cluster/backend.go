package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A clusterBackend runs cases on ephemeral clusters whose nodes are VMs of one spec.
type clusterBackend struct {
	manager  *Manager
	vmSpec   vm.Spec
	exported cache.Memo[string, nodeImage]
}

// A nodeImage is an image archive to load into nodes, and the tag that it has there.
type nodeImage struct{ tag, archive, digest string }

func (b *clusterBackend) Host() result.Host { return result.Host{Spec: b.vmSpec.String()} }

// Parallelism is 1, because a kubelet that is short of CPU would distort the results.
func (b *clusterBackend) Parallelism() int { return 1 }

func (b *clusterBackend) Prepare(ctx context.Context, c *lab.Case) error {
	config, _, err := b.configure(ctx, c.Cluster)
	if err != nil {
		return err
	}
	return b.manager.pool.VMs().Prepare(ctx, config.VM())
}

func (b *clusterBackend) configure(ctx context.Context, spec *lab.Cluster) (kube.Config, map[string]nodeImage, error) {
	programs, err := b.manager.pool.Builder.Tools.Kube(ctx, spec.Version)
	if err != nil {
		return kube.Config{}, nil, err
	}
	kubelet, err := spec.Kubelet.JSON()
	if err != nil {
		return kube.Config{}, nil, err
	}
	images := map[string]nodeImage{}
	for name, container := range spec.Images {
		images[name], err = b.image(ctx, container)
		if err != nil {
			return kube.Config{}, nil, err
		}
	}
	c, err := kube.NewConfig(kube.Options{
		VM:       b.vmSpec,
		Nodes:    spec.NodeNames(),
		Version:  spec.Version,
		Programs: programs,
		Kubelet:  kubelet,
		Flags:    spec.Flags,
	})
	return c, images, err
}

func (b *clusterBackend) image(ctx context.Context, c *lab.Container) (nodeImage, error) {
	pool := b.manager.pool
	if c.Image == "" {
		built, err := backend.BuildImage(ctx, pool.Builder, c, runtime.GOARCH)
		if err != nil {
			return nodeImage{}, err
		}
		return nodeImage{built.Tag, built.Archive, built.Digest}, nil
	}
	return b.exported.Do(c.Image, func() (nodeImage, error) {
		archive, err := pool.ExportImage(ctx, c.Image, runtime.GOARCH)
		if err != nil {
			return nodeImage{}, err
		}
		// With a tag such as latest, the kubelet would try to pull the image.
		key := cache.Key(c.Image)
		img := nodeImage{tag: "cgrouplab/app:" + key, archive: filepath.Join(pool.Session.Dir, key+".tar")}
		img.digest, err = image.Retag(archive, img.tag, runtime.GOARCH, img.archive)
		if err != nil {
			return img, fmt.Errorf("the image %s: %w", c.Image, err)
		}
		return img, nil
	})
}

func (b *clusterBackend) NewSandbox(ctx context.Context, c *lab.Case) (backend.Sandbox, error) {
	config, images, err := b.configure(ctx, c.Cluster)
	if err != nil {
		return nil, err
	}
	cluster, err := b.manager.acquire(ctx, config)
	if err != nil {
		return nil, err
	}
	if kernel := cluster.Host().Kernel; !c.Needs.Kernel.Range().Contains(kernel) {
		cluster.Close()
		return nil, backend.SkipError(fmt.Sprintf("needs Linux %s, and the nodes have %s", c.Needs.Kernel, kernel))
	}
	namespace := fmt.Sprint("case-", b.manager.pool.Session.NextID())
	err = errors.Join(cluster.UseNamespace(ctx, namespace), cluster.EachNode(func(n *kube.Node) error {
		for _, img := range images {
			if err := n.LoadImage(ctx, img.tag, img.archive); err != nil {
				return err
			}
		}
		return nil
	}))
	if err != nil {
		cluster.Close()
		return nil, err
	}
	timeline := observe.NewTimeline()
	cluster.last = &sandbox{
		reusableCluster: cluster,
		manager:         b.manager,
		spec:            c.Cluster,
		timeout:         c.Timeout,
		namespace:       namespace,
		images:          images,
		stopped:         map[string]bool{},
		timeline:        timeline,
		state:           newState(c.Cluster, cluster.Host().Cgroup, timeline),
	}
	return cluster.last, nil
}
