package image

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"strings"

	"github.com/cgrouplab/cgrouplab"
)

// embedded returns the source of a package, and of every package of this module that it imports, without tests.
func embedded(dir string) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, addPackage(files, dir)
}

func addPackage(files map[string][]byte, dir string) error {
	names, _ := fs.Glob(cgrouplab.Source, dir+"/*.go") // Glob fails only for a bad pattern
	if len(names) == 0 {
		return fmt.Errorf("the package %s is not embedded; add it to source.go", dir)
	}
	for _, name := range names {
		if files[name] != nil || strings.HasSuffix(name, "_test.go") {
			continue
		}
		data, err := cgrouplab.Source.ReadFile(name)
		if err != nil {
			return err
		}
		files[name] = data
		syntax, err := parser.ParseFile(token.NewFileSet(), name, data, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range syntax.Imports {
			if imported, own := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), modulePath+"/"); own {
				if err := addPackage(files, imported); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
