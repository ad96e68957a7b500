package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
)

// AnyArch stands for whichever architecture an engine holds or would pull.
const AnyArch = ""

func platform(arch string) ocispec.Platform { return ocispec.Platform{OS: "linux", Architecture: arch} }

// choosesPlatform reports whether the engine's API can inspect and save one platform of an image that has several.
// Only Docker's containerd image store holds such images.
func (e *Engine) choosesPlatform() bool {
	return e.Name() == Docker && !versions.LessThan(e.api.ClientVersion(), "1.49")
}

// ImageFor looks up an image that the engine holds for an architecture.
func (e *Engine) ImageFor(ctx context.Context, ref, arch string) (Image, error) {
	img, err := e.Image(ctx, ref)
	if err != nil || arch == AnyArch || img.Arch == arch {
		return img, err
	}
	if e.choosesPlatform() {
		other, err := e.inspectImage(ctx, ref, client.ImageInspectWithPlatform(new(platform(arch))))
		if err == nil && other.Arch == arch {
			return other, nil
		}
	}
	// A pull could move the user's tag to another image, so that is left to them.
	return Image{}, fmt.Errorf("the image %s is built for %s and the host is %s; build it for that, run %s pull "+
		"--platform linux/%[3]s %[1]s, or use --host vm:v2,arch=%[2]s", ref, img.Arch, arch, e.Name())
}

// EnsurePulled returns an image of the user's for an architecture, and fetches it if the engine lacks it: from Fetch
// if that has it, and otherwise from its registry.
func (e *Engine) EnsurePulled(ctx context.Context, ref, arch string) (Image, error) {
	return e.images.Do("pull "+arch+" "+ref, func() (Image, error) {
		_, err := e.Ensure(ctx, ref, func() (io.ReadCloser, error) {
			if e.Fetch == nil {
				return nil, errNoImage
			}
			return e.Fetch(ctx, ref)
		})
		if errors.Is(err, errNoImage) {
			e.Log.Info("pulling " + ref)
			if ref, err = e.pullOrLoad(ctx, ref, arch); err != nil {
				return Image{}, fmt.Errorf("%s does not hold the image %s, and could not pull it: %s; check its "+
					"name, or load it", e.Name(), ref, Message(err))
			}
		}
		if err != nil {
			return Image{}, err
		}
		return e.ImageFor(ctx, ref, arch)
	})
}

// pullOrLoad has the engine pull an image or, if it cannot reach a registry, pulls it on the engine's behalf. It
// returns the name that the image has in the engine.
func (e *Engine) pullOrLoad(ctx context.Context, ref, arch string) (string, error) {
	if !e.Info.OwnNetwork {
		return ref, e.pull(ctx, ref, arch)
	}
	ctx, cancel := e.withTimeout(ctx, pullTimeout)
	defer cancel()
	archive, tag, err := image.Pull(ctx, ref, cmp.Or(arch, e.Info.Host.Arch))
	if err != nil {
		return ref, err
	}
	defer archive.Close()
	progress, err := e.api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err == nil {
		err = readProgress(progress)
	}
	if err != nil {
		return ref, err
	}
	return tag, nil
}

const pullTimeout = time.Hour

// pull pulls with the credentials of docker login or podman login, if there are any.
func (e *Engine) pull(ctx context.Context, ref, arch string) error {
	var options client.ImagePullOptions
	if arch != AnyArch {
		options.Platforms = []ocispec.Platform{platform(arch)}
	}
	if parsed, err := name.ParseReference(ref); err == nil {
		found, err := authn.Resolve(ctx, authn.DefaultKeychain, parsed.Context())
		if err == nil && found != authn.Anonymous {
			if login, err := authn.Authorization(ctx, found); err == nil {
				options.RegistryAuth, _ = authconfig.Encode(registry.AuthConfig{
					Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken,
				})
			}
		}
	}
	ctx, cancel := e.withTimeout(ctx, pullTimeout)
	defer cancel()
	progress, err := e.api.ImagePull(ctx, ref, options)
	if err != nil {
		return err
	}
	return readProgress(progress)
}

// Save returns an image for an architecture as an archive that an engine can load.
func (e *Engine) Save(ctx context.Context, ref, arch string) (io.ReadCloser, error) {
	// A name without a tag would stand for every image of its repository.
	named, err := reference.ParseNormalizedNamed(ref)
	if err == nil && reference.IsNameOnly(named) && !isID.MatchString(ref) {
		ref += ":latest"
	}
	var options []client.ImageSaveOption
	if e.choosesPlatform() {
		options = append(options, client.ImageSaveWithPlatforms(platform(arch)))
	}
	return e.api.ImageSave(ctx, []string{ref}, options...)
}

var isID = regexp.MustCompile(`^[0-9a-f]{12,}$`)
