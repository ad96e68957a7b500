package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
)

// An Image is one that an engine holds.
type Image struct {
	ID, Arch        string
	Entrypoint, Cmd []string
	Env             []string
	WorkingDir      string
	Labels          map[string]string
	StopSignal      string
	// Pulled says that the image has a digest from a registry.
	Pulled bool
	// Healthcheck is nil if the image has none.
	Healthcheck *container.HealthConfig
}

// errNoImage is the cause when an engine does not hold an image.
var errNoImage = errors.New("no such image")

// Image looks up an image that the engine holds.
func (e *Engine) Image(ctx context.Context, ref string) (Image, error) {
	return e.inspectImage(ctx, ref)
}

func (e *Engine) inspectImage(ctx context.Context, ref string, options ...client.ImageInspectOption) (Image, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	r, err := e.api.ImageInspect(ctx, ref, options...)
	switch {
	case cerrdefs.IsNotFound(err):
		return Image{}, fmt.Errorf("%s: %w %s", e.Name(), errNoImage, ref)
	case err != nil:
		return Image{}, err
	}
	img := Image{ID: r.ID, Arch: r.Architecture, Pulled: len(r.RepoDigests) > 0}
	if r.Config != nil {
		img.Entrypoint = r.Config.Entrypoint
		img.Cmd = r.Config.Cmd
		img.Env = r.Config.Env
		img.WorkingDir = r.Config.WorkingDir
		img.Labels = r.Config.Labels
		img.StopSignal = r.Config.StopSignal
		img.Healthcheck = enabled(r.Config.Healthcheck)
	}
	return img, nil
}

// Ensure returns an image, and first loads the archive from open if the engine
// lacks it. It looks only once for each ref.
func (e *Engine) Ensure(ctx context.Context, ref string, open func() (io.ReadCloser, error)) (Image, error) {
	return e.images.Do(ref, func() (Image, error) {
		img, err := e.Image(ctx, ref)
		if !errors.Is(err, errNoImage) {
			return img, err
		}
		archive, err := open()
		if err != nil {
			return Image{}, err
		}
		defer archive.Close()
		if err := e.load(ctx, archive); err != nil {
			return Image{}, fmt.Errorf("loading %s into %s: %w", ref, e.Name(), err)
		}
		if img, err = e.Image(ctx, ref); errors.Is(err, errNoImage) {
			return Image{}, fmt.Errorf("%s lost its name on the way to %s, as an image does that is named by digest; "+
				"give it a tag", ref, e.Name())
		}
		return img, err
	})
}

// EnsureLoaded returns one of the harness's own images, loading it if need be.
func (e *Engine) EnsureLoaded(ctx context.Context, img *image.Image) (Image, error) {
	return e.Ensure(ctx, img.Tag, func() (io.ReadCloser, error) { return os.Open(img.Archive) })
}

// LoadAlias loads one of the harness's own images under its readable name, and returns the ID that it has there.
func (e *Engine) LoadAlias(ctx context.Context, img *image.Image) (id string, err error) {
	archive := img.Export()
	defer archive.Close()
	if err := e.load(ctx, archive); err != nil {
		return "", err
	}
	// In podman an image's ID is always the digest of its configuration.
	if e.Name() == Podman {
		return img.Digest, nil
	}
	loaded, err := e.Image(ctx, img.Alias)
	return loaded.ID, err
}

func (e *Engine) load(ctx context.Context, archive io.Reader) error {
	ctx, cancel := e.withTimeout(ctx, transferFactor*e.Timeout)
	defer cancel()
	progress, err := e.api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	return readProgress(progress)
}

// readProgress reads a progress stream to its end. The status is already 200, so a failure arrives as one of the
// messages.
func readProgress(progress io.ReadCloser) error {
	defer progress.Close()
	for messages := json.NewDecoder(progress); ; {
		var message struct {
			Stream      string
			ErrorDetail struct{ Message string }
		}
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.ErrorDetail.Message != "" || strings.HasPrefix(message.Stream, "Error unpacking"):
			return errors.New(message.ErrorDetail.Message + message.Stream)
		}
	}
}

// ValidateImage returns the full description of one of the user's images, or an error if the image could affect the
// host.
func (e *Engine) ValidateImage(ctx context.Context, img Image) (Image, error) {
	return e.validated.Do(img.ID, func() (Image, error) {
		ctx, cancel := e.withCallTimeout(ctx)
		defer cancel()
		return e.driver.validateImage(ctx, img)
	})
}

// RemoveOwnImages removes the harness's own images, but for those in use, and
// returns how many it removed.
func (e *Engine) RemoveOwnImages(ctx context.Context) (removed int, err error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	list, err := e.api.ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("label", image.Label)})
	for _, item := range list.Items {
		// An image that someone built on ours has the label too, but not the name.
		gone := false
		for _, tag := range item.RepoTags {
			if image.IsOwn(tag) {
				_, removeErr := e.api.ImageRemove(ctx, tag, client.ImageRemoveOptions{PruneChildren: true})
				gone = removeErr == nil
			}
		}
		if gone {
			removed++
		}
	}
	return removed, err
}

// enabled returns a health check, or nil if it has no command.
func enabled(health *container.HealthConfig) *container.HealthConfig {
	if health == nil || len(health.Test) == 0 || health.Test[0] == "NONE" {
		return nil
	}
	return health
}
