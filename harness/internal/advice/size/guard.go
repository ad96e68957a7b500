package size

import (
	"fmt"
	"path/filepath"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// GuardText returns a version of the case as a lab to be saved at a path, or in the working directory: without
// secrets, and with its paths from there. It also returns the variables that stand for the secrets.
func GuardText(b lab.Builder, columns []string, c *lab.Case, path string) (text string, variables []string, err error) {
	from := func(name string) string {
		base, _ := filepath.Abs(filepath.Dir(path))
		name, _ = filepath.Abs(name)
		rel, _ := filepath.Rel(base, name) // both are absolute
		if filepath.IsLocal(rel) && rel != "." {
			return "./" + rel
		}
		return rel
	}
	var guard lab.Builder
	guard.SetName("proposal")
	guard.Overlay(b)
	for _, container := range c.Containers {
		if container.Package != "" {
			guard.ChangeContainer(container.Name(), func(own *lab.Builder) { own.SetPackage(from(container.Dir())) })
		}
		for to, name := range container.Files {
			name = from(filepath.Join(b.Dir, name))
			if !filepath.IsLocal(name) && path != "" {
				return "", nil,
					fmt.Errorf("--save: a lab reads only files beside it, and %s would not be; save it in %s",
						name, filepath.Clean(b.Dir))
			}
			guard.ChangeContainer(container.Name(), func(own *lab.Builder) { own.SetFile(to, name) })
		}
	}
	guard = guard.WithoutSecrets()
	command := "cgrouplab run --strict --fail-on-skip FILE"
	for _, name := range guard.UsedVariables() {
		command += " -e " + name
	}
	file, err := lab.TextWithTable("guard", guard, columns)
	return "# In CI, run this with: " + command + "\n" + string(file), guard.UsedVariables(), err
}
