package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// imageFlags choose builds of the shipped workloads.
type imageFlags struct {
	goText, goModText, arch string
	tags                    []string
	format                  *formatFlag
	registry                string // that push writes to
}

func (f *imageFlags) nameOf(img *image.Image) string {
	if f.registry != "" {
		return img.NameIn(f.registry)
	}
	return img.Alias
}

// A builtImage is an image as the images commands print it.
type builtImage struct {
	Name   string `json:"name"`
	Image  string `json:"image"`
	Digest string `json:"digest"`
}

func addImageFlags(cmd *cobra.Command) *imageFlags {
	f := &imageFlags{format: addFormat(cmd)}
	cmd.Flags().StringVar(&f.goText, "go", "", "`version` of Go to build with (default: the go on the PATH)")
	cmd.Flags().StringVar(&f.goModText, "go-mod", "", "go line of the module (default: the `version` of Go)")
	cmd.Flags().StringVar(&f.arch, "arch", runtime.GOARCH, "architecture to build for")
	cmd.Flags().StringSliceVar(&f.tags, "tags", nil, "build tags of a package")
	cmd.ValidArgsFunction = cobra.FixedCompletions(lab.Workloads(), cobra.ShellCompDirectiveNoFileComp)
	return f
}

// buildImages builds the named workloads or packages, or all workloads, and passes each to use. It then lists them,
// each with the digest that use returned.
func (a *app) buildImages(
	ctx context.Context, f *imageFlags, names []string, use func(*image.Image) (digest string, err error),
) error {
	if len(names) == 0 {
		names = lab.Workloads()
	}
	var version, line lab.GoVersion
	var errs []error
	for text, into := range map[*string]*lab.GoVersion{&f.goText: &version, &f.goModText: &line} {
		if *text != "" {
			errs = append(errs, into.UnmarshalText([]byte(*text)))
		}
	}
	errs = append(errs,
		suggest.OneOf("architecture", f.arch, "amd64", "arm64", "arm", "386", "ppc64le", "riscv64", "s390x"))
	if slices.ContainsFunc(names, isPackage) && line != "" {
		errs = append(errs, errors.New("a package is built with the go line of its own go.mod; leave --go-mod out"))
	}
	builder, err := a.builder()
	if err := errors.Join(append(errs, knownWorkloads(slices.DeleteFunc(slices.Clone(names), isPackage)),
		err)...); err != nil {
		return err
	}
	var images []builtImage
	for _, name := range names {
		var img *image.Image
		if dir, _ := filepath.Abs(name); isPackage(name) {
			img, err = builder.Package(ctx, image.Package{
				Dir: dir, Tags: strings.Join(f.tags, ","), Go: string(version), Arch: f.arch,
			})
		} else {
			img, err = builder.Workload(ctx, image.Workload{
				Name: name, Go: string(version), GoMod: string(line), Arch: f.arch,
			})
		}
		var digest string
		if err == nil {
			digest, err = use(img)
		}
		if err != nil {
			return inconclusive(err)
		}
		images = append(images, builtImage{Name: name, Image: f.nameOf(img), Digest: digest})
	}
	return show(a, f.format.Format, images, []string{"Image", "Digest"}, func(b builtImage) []string {
		return []string{b.Image, b.Digest}
	})
}

func (a *app) imagesCommand() *cobra.Command {
	build := &cobra.Command{Use: "build [NAME]...", Short: "Build the workloads' images into the cache"}
	buildFlags := addImageFlags(build)
	build.RunE = func(cmd *cobra.Command, args []string) error {
		return a.buildImages(cmd.Context(), buildFlags, args, func(img *image.Image) (string, error) {
			return img.Digest, nil
		})
	}

	save := &cobra.Command{
		Use:   "save NAME -o FILE",
		Short: "Write a workload's image to a file, for docker load",
		Args:  cobra.ExactArgs(1),
	}
	saveFlags := addImageFlags(save)
	file := save.Flags().StringP("output", "o", "", "the `file` to write")
	_ = save.MarkFlagRequired("output") // it was just added
	save.RunE = func(cmd *cobra.Command, args []string) error {
		return a.buildImages(cmd.Context(), saveFlags, args, func(img *image.Image) (string, error) {
			return img.Digest, image.Save(img.Export(), *file)
		})
	}

	load := &cobra.Command{Use: "load [NAME]...", Short: "Load the workloads' images into your engine, for docker run"}
	loadFlags := addImageFlags(load)
	var engines []string
	addEngines(load, &engines)
	load.RunE = func(cmd *cobra.Command, args []string) error {
		names, err := parseEngines(engines)
		if err != nil {
			return err
		}
		return a.buildImages(cmd.Context(), loadFlags, args, func(img *image.Image) (string, error) {
			return loadInto(cmd.Context(), names, img)
		})
	}
	push := &cobra.Command{
		Use:   "push REGISTRY [NAME]...",
		Short: "Push the workloads' images, for --host kube:CONTEXT,registry=REGISTRY",
		Args:  cobra.MinimumNArgs(1),
	}
	pushFlags := addImageFlags(push)
	push.RunE = func(cmd *cobra.Command, args []string) error {
		// A bare word would mean a user of Docker's own registry.
		pushFlags.registry = strings.TrimSuffix(args[0], "/")
		if first, _, _ := strings.Cut(args[0], "/"); !strings.ContainsAny(first, ".:") && first != "localhost" {
			return fmt.Errorf("%q names no registry; write HOST/PATH", args[0])
		}
		return a.buildImages(cmd.Context(), pushFlags, args[1:], func(img *image.Image) (string, error) {
			return img.Digest, img.Push(cmd.Context(), pushFlags.registry)
		})
	}
	return group("images", "Make the workloads available to docker run, or to a cluster", build, save, load, push)
}

// loadInto loads an image into each named engine, or else the first that takes it. It returns the image's ID in the
// first of them.
func loadInto(ctx context.Context, names []string, img *image.Image) (firstID string, err error) {
	var errs []error
	for _, name := range engine.Names {
		if len(names) == 0 || slices.Contains(names, name) {
			id, err := loadAlias(ctx, name, img)
			if err == nil && len(names) == 0 {
				return id, nil
			}
			firstID, errs = cmp.Or(firstID, id), append(errs, err)
		}
	}
	return firstID, errors.Join(errs...)
}

// loadAlias never starts an ephemeral daemon, since the image would be removed with it.
func loadAlias(ctx context.Context, name string, img *image.Image) (id string, err error) {
	e, err := engine.Find(ctx, name, nil)
	_, installed := proc.Find(engine.Podman)
	if errors.Is(err, engine.ErrNotRunning) && name == engine.Podman && installed {
		archive := img.Export()
		defer archive.Close()
		load := proc.Command(ctx, engine.Podman, "load", "--quiet")
		load.Stdin = archive
		_, err = proc.Output(load)
		return img.Digest, err
	}
	if errors.Is(err, engine.ErrNotRunning) {
		return "", fmt.Errorf("%w; start it, or write the image to a file with images save", err)
	}
	if err != nil {
		return "", err
	}
	defer e.Close()
	return e.LoadAlias(ctx, img)
}

func knownWorkloads(names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, suggest.OneOf("workload", name, lab.Workloads()...))
	}
	return err
}

func isPackage(name string) bool { return lab.SourceKey(name) == "package" }
