package image

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// NameIn returns the image's name in a registry, such as "HOST/team", or its own tag
// if that is "".
func (img *Image) NameIn(registry string) string {
	if registry == "" {
		return img.Tag
	}
	return registry + "/" + path.Base(img.Tag)
}

// Push writes the image to a registry, with the credentials of docker login.
func (img *Image) Push(ctx context.Context, registry string) error {
	tag, err := name.NewTag(img.NameIn(registry))
	if err != nil {
		return err
	}
	stored, err := tarball.ImageFromPath(img.Archive, nil)
	if err != nil {
		return err
	}
	return remote.Write(tag, stored, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

// Retag saves the image in an archive to a file, under another tag, and returns its ID.
func Retag(archive io.ReadCloser, tag, arch, file string) (string, error) {
	original := file + ".original"
	defer os.Remove(original)
	if err := Save(archive, original); err != nil {
		return "", err
	}
	img, err := tarball.ImageFromPath(original, nil)
	if err != nil {
		return "", err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return "", err
	}
	if config.Architecture != arch {
		return "", fmt.Errorf("it is built for %s and the host is %s; use an image for the host's architecture",
			config.Architecture, arch)
	}
	id, err := img.ConfigName()
	return id.String(), Save(export(tag, img, err), file)
}
