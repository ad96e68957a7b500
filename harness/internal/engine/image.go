package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/image"
)

// An Image is one that an engine holds.
type Image struct {
	ID, Arch        string
	Entrypoint, Cmd []string
	Env             []string
}

// ErrNoImage is the cause when an engine does not hold an image.
var ErrNoImage = errors.New("no such image")

// Image looks up an image that the engine holds.
func (e *Engine) Image(ctx context.Context, ref string) (Image, error) {
	ctx, cancel := e.bound(ctx)
	defer cancel()
	r, err := e.api.ImageInspect(ctx, ref)
	switch {
	case cerrdefs.IsNotFound(err):
		return Image{}, fmt.Errorf("%s: %w %s", e.Name(), ErrNoImage, ref)
	case err != nil:
		return Image{}, err
	}
	img := Image{ID: r.ID, Arch: r.Architecture}
	if r.Config != nil {
		img.Entrypoint, img.Cmd, img.Env = r.Config.Entrypoint, r.Config.Cmd, r.Config.Env
	}
	return img, nil
}

// Ensure returns an image, and first loads the archive from open if the engine
// lacks it. It looks only once for each ref.
func (e *Engine) Ensure(ctx context.Context, ref string, open func() (io.ReadCloser, error)) (Image, error) {
	return e.images.Do(ref, func() (Image, error) {
		img, err := e.Image(ctx, ref)
		if !errors.Is(err, ErrNoImage) {
			return img, err
		}
		archive, err := open()
		if err != nil {
			return Image{}, err
		}
		defer archive.Close()
		if err := e.Load(ctx, archive); err != nil {
			return Image{}, fmt.Errorf("loading %s into %s: %w", ref, e.Name(), err)
		}
		return e.Image(ctx, ref)
	})
}

// Built returns one of the harness's own images, loading it if need be.
func (e *Engine) Built(ctx context.Context, img *image.Image) (Image, error) {
	return e.Ensure(ctx, img.Tag, func() (io.ReadCloser, error) { return os.Open(img.Archive) })
}

// Load loads an archive of images. A large one may take many times as long as
// any other call.
func (e *Engine) Load(ctx context.Context, archive io.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, 10*e.Patience)
	defer cancel()
	progress, err := e.api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	defer progress.Close()
	// A failure comes as a message in a reply that has already said 200.
	for messages := json.NewDecoder(progress); messages.More(); {
		var message struct{ ErrorDetail struct{ Message string } }
		if err := messages.Decode(&message); err != nil {
			return err
		}
		if message.ErrorDetail.Message != "" {
			return errors.New(message.ErrorDetail.Message)
		}
	}
	return nil
}

// RemoveBuilt removes the harness's own images, but for those in use, and
// returns how many it removed.
func (e *Engine) RemoveBuilt(ctx context.Context) (removed int, err error) {
	ctx, cancel := e.bound(ctx)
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
