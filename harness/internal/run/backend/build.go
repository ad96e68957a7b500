package backend

import (
	"context"
	"errors"
	"runtime"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// BuildImage returns the image of a container that runs a shipped workload or a package.
func BuildImage(ctx context.Context, b *image.Builder, spec *lab.Container, arch string) (*image.Image, error) {
	if spec.Package != "" {
		tags := strings.Join(spec.Tags, ",")
		return b.Package(ctx, image.Package{Dir: spec.Dir(), Tags: tags, Go: string(spec.Go), Arch: arch})
	}
	return b.Workload(ctx, image.Workload{
		Name: spec.Workload, Go: string(spec.Go), GoMod: string(spec.GoMod), Arch: arch,
	})
}

// CompilePackages builds the cases' packages, so that one which does not compile is found before anything starts. Any
// other error is left for the case that meets it.
func CompilePackages(ctx context.Context, b *image.Builder, cases []*lab.Case) error {
	for _, c := range cases {
		for _, spec := range c.Programs() {
			if spec.Package == "" {
				continue
			}
			_, err := BuildImage(ctx, b, spec, runtime.GOARCH)
			if errors.As(err, new(image.CompileError)) {
				return err
			}
		}
	}
	return nil
}
