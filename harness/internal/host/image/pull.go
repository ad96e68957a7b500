package image

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Pull returns an image from its registry as an archive that an engine can load, with the credentials of docker login.
// It involves no engine, so it changes none. An archive cannot hold a digest as a name, so the tag that it returns
// differs from such a reference.
func Pull(ctx context.Context, ref, arch string) (archive io.ReadCloser, tag string, err error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, "", err
	}
	img, err := remote.Image(parsed, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	if err != nil {
		return nil, "", err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return nil, "", err
	}
	if config.Architecture != arch {
		return nil, "", fmt.Errorf("its registry has it only for %s, and the host is %s", config.Architecture, arch)
	}
	tag = ref
	if _, isDigest := parsed.(name.Digest); isDigest {
		tag = parsed.Context().Tag(strings.ReplaceAll(parsed.Identifier(), ":", "-")).String()
	}
	return export(tag, img, nil), tag, nil
}
