package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"

	"github.com/moby/moby/client"
)

// writeHosts gives a new container an /etc/hosts in which the names resolve to 127.0.0.1. podman refuses --add-host for
// a container that joins another's network namespace, and does not share the other's file if that has no network.
func (p podman) writeHosts(ctx context.Context, id string, names []string) error {
	text := "127.0.0.1\tlocalhost\n::1\tlocalhost\n"
	for _, name := range names {
		text += "127.0.0.1\t" + name + "\n"
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	headerErr := w.WriteHeader(&tar.Header{Name: "etc/hosts", Mode: 0o644, Size: int64(len(text))})
	_, writeErr := w.Write([]byte(text))
	if err := errors.Join(headerErr, writeErr, w.Close()); err != nil {
		return err
	}
	_, err := p.engine.api.CopyToContainer(ctx, id,
		client.CopyToContainerOptions{DestinationPath: "/", Content: &archive})
	return err
}
