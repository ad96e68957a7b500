package kube

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

// A site makes throw-away clusters of one kind of guest.
type site struct {
	clusters *Clusters
	guest    vm.Spec
	exported cache.Memo[string, nodeImage]
}

// A nodeImage is an archive to give to nodes, and the tag that it has there.
type nodeImage struct{ tag, archive, digest string }

func (s *site) Host() result.Host { return result.Host{Spec: s.guest.String()} }

// Parallel is 1, as a starved kubelet would show effects of its own.
func (s *site) Parallel() int { return 1 }

func (s *site) Ready(ctx context.Context, c *lab.Case) error {
	d, _, err := s.plan(ctx, c.Cluster)
	if err != nil {
		return err
	}
	return s.clusters.pool.Maker().Prepare(ctx, d.guest)
}

func (s *site) plan(ctx context.Context, k *lab.Cluster) (design, map[string]nodeImage, error) {
	programs, err := s.clusters.pool.Builder.Tools.Kube(ctx, k.Version)
	if err != nil {
		return design{}, nil, err
	}
	images := map[string]nodeImage{}
	for name, container := range k.Images {
		if images[name], err = s.image(ctx, container); err != nil {
			return design{}, nil, err
		}
	}
	d, err := designOf(k, s.guest, programs)
	return d, images, err
}

func (s *site) image(ctx context.Context, c *lab.Container) (nodeImage, error) {
	pool := s.clusters.pool
	if c.Image == "" {
		built, err := run.Build(ctx, pool.Builder, c, runtime.GOARCH)
		if err != nil {
			return nodeImage{}, err
		}
		return nodeImage{built.Tag, built.Archive, built.Digest}, nil
	}
	return s.exported.Do(c.Image, func() (nodeImage, error) {
		archive, err := pool.ExportImage(ctx, c.Image)
		if err != nil {
			return nodeImage{}, err
		}
		// Under a tag such as latest, a kubelet would want to pull it.
		key := cache.Key(c.Image)
		img := nodeImage{tag: "cgrouplab/app:" + key, archive: filepath.Join(pool.Session.Dir, key+".tar")}
		img.digest, err = image.Retag(archive, img.tag, runtime.GOARCH, img.archive)
		if err != nil {
			return img, fmt.Errorf("the image %s: %w", c.Image, err)
		}
		return img, nil
	})
}

func (s *site) Stage(ctx context.Context, c *lab.Case) (run.Stage, error) {
	d, images, err := s.plan(ctx, c.Cluster)
	if err != nil {
		return nil, err
	}
	k, err := s.clusters.take(ctx, d)
	if err != nil {
		return nil, err
	}
	namespace := fmt.Sprint("case-", s.clusters.pool.Serial.Add(1))
	err = errors.Join(k.plane.client.createNamespace(ctx, namespace, nil), k.plane.useNamespace(namespace), k.each(func(n *node) error {
		for _, img := range images {
			if err := n.load(ctx, img); err != nil {
				return err
			}
		}
		return nil
	}))
	if err != nil {
		k.close()
		return nil, err
	}
	clock := run.NewClock()
	k.last = &scene{
		cluster: k, clusters: s.clusters, asked: c.Cluster, timeout: c.Timeout, namespace: namespace, images: images,
		stopped: map[string]bool{}, clock: clock, view: newView(c.Cluster, k.host.Cgroup, clock),
	}
	return k.last, nil
}
