package vm

import (
	"context"
	"debug/elf"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

var (
	//go:embed boot.sh
	bootScript string
	//go:embed engines.sh
	enginesScript string
	//go:embed node.sh
	nodeScript string
)

// roleScript returns the part of the boot script that depends on whether the VM runs engines or a kubelet.
func (s Spec) roleScript() string {
	if s.Kubelet != "" {
		return nodeScript
	}
	return enginesScript
}

// payload returns the programs that a VM needs in addition to its rootfs.
func (m *Manager) payload(ctx context.Context, spec Spec) ([]image.File, error) {
	var files []image.File
	programs := []image.Program{image.GuestAgent}
	if spec.Kubelet != "" {
		files = []image.File{{Path: "/cgrouplab/kubelet", Source: spec.Kubelet}}
		programs = append(programs, image.Node, image.Loadgen)
	}
	for _, p := range programs {
		built, err := m.Builder.Program(ctx, p, spec.Arch)
		if err != nil {
			return nil, err
		}
		files = append(files, image.File{Path: "/cgrouplab/" + string(p), Source: built.Path})
	}
	if name, version, pinned := strings.Cut(spec.Runtime, "@"); pinned {
		dir, err := m.Builder.Tools.Conda(ctx, architectures[spec.Arch].condaPlatform, name, version)
		if err != nil {
			return nil, fmt.Errorf("%s %s comes from conda-forge, and could not be had: %w", name, version, err)
		}
		runtime, err := withLibraries(dir, name)
		return append(files, runtime...), err
	}
	return files, nil
}

// withLibraries returns a runtime from a conda directory, and those libraries
// there that it is linked with, since they may be newer than Debian's.
func withLibraries(dir, name string) ([]image.File, error) {
	files := []image.File{{Path: "/cgrouplab/runtime", Source: filepath.Join(dir, "bin", name)}}
	program, err := elf.Open(files[0].Source)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	libraries, err := program.ImportedLibraries()
	for _, library := range libraries {
		source := filepath.Join(dir, "lib", library)
		if _, err := os.Stat(source); err == nil {
			files = append(files, image.File{Path: "/usr/local/lib/" + library, Source: source})
		}
	}
	return files, err
}

// makeDisks creates a snapshot's three disks: the overlay of the rootfs, the payload and swap.
func makeDisks(ctx context.Context, mach machine, files []image.File) error {
	runtime, _, _ := strings.Cut(mach.spec.Runtime, "@")
	options := fmt.Sprintf("swap=%t runtime=%s driver=%s rootless=%t mglru=%s store=%s\n",
		mach.spec.Swap > 0, runtime, mach.spec.Driver, mach.spec.Rootless, mach.spec.MGLRU, mach.spec.Store)
	for name, text := range map[string]string{
		"boot.sh": bootScript, "role.sh": mach.spec.roleScript(), "options": options,
	} {
		source := filepath.Join(mach.snapshot, name)
		if err := os.WriteFile(source, []byte(text), 0o666); err != nil {
			return err
		}
		files = append(files, image.File{Path: "/cgrouplab/" + name, Source: source})
	}
	err := image.Save(image.Archive(files...), filepath.Join(mach.snapshot, payloadName))
	for _, args := range [][]string{
		{"-F", "raw", "-b", filepath.Join(mach.rootfs, "root.img"), filepath.Join(mach.snapshot, diskName)},
		{filepath.Join(mach.snapshot, swapName), fmt.Sprint(max(mach.spec.Swap, mib))},
	} {
		_, createErr := proc.Output(proc.Command(ctx, "qemu-img",
			append([]string{"create", "-q", "-f", "qcow2"}, args...)...))
		err = errors.Join(err, createErr)
	}
	return err
}
