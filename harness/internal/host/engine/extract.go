package engine

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// Extract copies a program out of an image, without running it. A name without a
// slash is sought on the image's PATH.
func (e *Engine) Extract(ctx context.Context, img Image, name string, labels map[string]string, out io.Writer) error {
	c, err := e.Create(ctx, Spec{Image: img.ID, Command: []string{name}, Labels: labels, NetworkDisabled: true})
	if err != nil {
		return err
	}
	defer c.Remove(ctx)
	ctx, cancel := e.withTimeout(ctx, transferFactor*e.Timeout)
	defer cancel()
	for _, file := range img.candidatePaths(name) {
		stat, err := e.api.ContainerStatPath(ctx, c.ID, client.ContainerStatPathOptions{Path: file})
		if cerrdefs.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		if stat.Stat.LinkTarget != "" {
			file = stat.Stat.LinkTarget
		}
		copied, err := e.api.CopyFromContainer(ctx, c.ID, client.CopyFromContainerOptions{SourcePath: file})
		if err != nil {
			return err
		}
		defer copied.Content.Close()
		archive := tar.NewReader(copied.Content)
		if _, err = archive.Next(); err == nil {
			_, err = io.Copy(out, archive)
		}
		return err
	}
	return fmt.Errorf("the image has no %s; name the program with --path", name)
}

// candidatePaths returns the paths at which a program may be found.
func (img Image) candidatePaths(name string) (files []string) {
	if path.IsAbs(name) {
		return []string{name}
	}
	dirs := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, variable := range img.Env {
		if own, ok := strings.CutPrefix(variable, "PATH="); ok {
			dirs = own
		}
	}
	if strings.Contains(name, "/") {
		dirs = path.Join("/", img.WorkingDir)
	}
	for _, dir := range filepath.SplitList(dirs) {
		files = append(files, path.Join(dir, name))
	}
	return files
}
