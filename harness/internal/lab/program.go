package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The limits on what one container has copied in.
const (
	maxCopies    = 10_000
	maxCopyBytes = 1 << 30
)

// A Copy is a file of this machine, and its place in a container.
type Copy struct{ From, To string }

// SourceKey returns the key under which a case names target.
func SourceKey(target string) string {
	switch {
	case slices.Contains(Workloads(), target):
		return "workload"
	case isPath(target):
		return "package"
	}
	return "image"
}

// isPath follows the go command's rule for what is a path. No image name looks like one.
func isPath(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return first == "." || first == ".." || filepath.IsAbs(name)
}

var tagPattern = regexp.MustCompile(`^[\w.]+$`)

// locate checks what the container runs, and finds its files from the lab's directory.
func (c *Container) locate(dir string) error {
	given := slices.DeleteFunc(slices.Clone(programKeys), func(key string) bool { return !c.Has(key) })
	switch {
	case len(given) == 0 || c.Workload+c.Image+c.Package == "":
		return yamltree.Errorf(c.Line(), "there is nothing to run; give one of %s", strings.Join(programKeys, ", "))
	case len(given) > 1:
		return yamltree.Errorf(c.Line(given[1]), "both %s and %s are given; keep one", given[0], given[1])
	case c.Workload != "":
		if err := suggest.OneOf("workload", c.Workload, Workloads()...); err != nil {
			return yamltree.At(c.Line("workload"), err)
		}
	case c.Package != "":
		if err := c.locatePackage(dir); err != nil {
			return yamltree.At(c.Line("package"), err)
		}
	default:
		if err := validateImageName(c.Image); err != nil {
			return yamltree.At(c.Line("image"), err)
		}
	}
	for _, to := range slices.Sorted(maps.Keys(c.Files)) {
		if err := c.addCopies(dir, c.Files[to], to); err != nil {
			return yamltree.At(c.Line("files", to), err)
		}
	}
	return nil
}

func validateImageName(name string) error {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return fmt.Errorf("%q is not the name of an image; write one such as alpine:3.22", name)
	}
	return nil
}

func (c *Container) locatePackage(dir string) (err error) {
	if c.dir, err = filepath.Abs(resolvePath(dir, c.Package)); err != nil {
		return err
	}
	if info, err := os.Stat(c.dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the package %s is no directory; give the path of a main package, such as ./cmd/api",
			c.Package)
	}
	if c.GoMod != "" {
		return errors.New("a package is built with the go line of its own go.mod; remove go-mod")
	}
	if i := slices.IndexFunc(c.Tags, func(tag string) bool { return !tagPattern.MatchString(tag) }); i >= 0 {
		return yamltree.Errorf(c.Line("tags"), "%q is not a build tag; write a list such as [netgo, prod]", c.Tags[i])
	}
	return nil
}

// resolvePath returns a path that may be relative to dir.
func resolvePath(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// openLabDir opens the lab's directory for a name in it. Nothing outside can be reached
// through that, not even by a link.
func openLabDir(dir, name string) (*os.Root, string, error) {
	if !filepath.IsLocal(name) {
		return nil, "", fmt.Errorf("%q is not beside the lab; give a path within its directory", name)
	}
	if mayHoldKeys(dir, name) {
		return nil, "", fmt.Errorf("%s is in your home directory, and may hold keys; put the lab and its files in a "+
			"directory of their own", name)
	}
	root, err := os.OpenRoot(dir)
	return root, path.Clean(filepath.ToSlash(name)), err
}

// addCopies adds a file, or all those under a directory.
func (c *Container) addCopies(dir, from, to string) error {
	if err := validateTarget(to); err != nil {
		return err
	}
	if strings.Contains(from+to, ":") {
		return fmt.Errorf("docker run -v could not repeat a copy of %s to %s; use names without a colon", from, to)
	}
	root, from, err := openLabDir(dir, from)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), from, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			info, err = root.Stat(name)
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s cannot be copied: %w; give a file or directory beside the lab",
				name, errors.Unwrap(err))
		case entry.IsDir():
			return nil
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is no plain file, so it cannot be copied; move it away", name)
		}
		c.copyBytes += info.Size()
		if c.copyBytes > maxCopyBytes || len(c.copies) == maxCopies {
			return fmt.Errorf("%s holds more than %d files or %d GiB; put it in an image",
				from, maxCopies, maxCopyBytes>>30)
		}
		rest, _ := filepath.Rel(from, name) // it lies under from
		c.copies = append(c.copies, Copy{From: filepath.Join(dir, name), To: path.Join(to, rest)})
		return nil
	})
}

// mayHoldKeys reports whether a name reaches the hidden files of the user's home,
// from a directory that is that home or above it.
func mayHoldKeys(dir, name string) bool {
	home, err := os.UserHomeDir()
	dir, _ = filepath.Abs(dir) // if that fails, so does opening it
	holdsHome := func(dir string) bool {
		rel, err := filepath.Rel(dir, home)
		return err == nil && filepath.IsLocal(rel)
	}
	whole := filepath.Join(dir, name)
	return err == nil && holdsHome(dir) && (holdsHome(whole) || strings.HasPrefix(whole, filepath.Clean(home)+"/."))
}
