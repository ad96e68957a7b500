package lab

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Shipped returns the names of the labs that are built in.
func Shipped() []string {
	return embedded("labs/*.yaml", func(file string) string { return strings.TrimSuffix(path.Base(file), ".yaml") })
}

// Workloads returns the names of the workloads that are built in.
func Workloads() []string {
	return embedded("images/*/main.go", func(file string) string { return path.Base(path.Dir(file)) })
}

func embedded(pattern string, name func(file string) string) []string {
	names, _ := fs.Glob(cgrouplab.Source, pattern) // fails only for a bad pattern
	for i, file := range names {
		names[i] = name(file)
	}
	slices.Sort(names)
	return names
}

// Read reads the labs that a command line names. A bare word is a shipped lab;
// anything with a slash or an extension is a file, or a directory of them.
func Read(args []string, options Options) ([]*Lab, error) {
	var labs []*Lab
	for _, arg := range args {
		found, err := readArg(arg, options)
		if err != nil {
			return nil, err
		}
		for _, lab := range found {
			i := slices.IndexFunc(labs, func(other *Lab) bool { return other.Name == lab.Name })
			switch {
			case i < 0:
				labs = append(labs, lab)
			case labs[i].Hash != lab.Hash:
				return nil, fmt.Errorf("%s and %s are both named %q, so their records would mix; rename one",
					labs[i].File, lab.File, lab.Name)
			}
		}
	}
	return labs, nil
}

func readArg(arg string, options Options) ([]*Lab, error) {
	if !strings.ContainsAny(arg, "./") {
		lab, err := readShipped(arg, options)
		return []*Lab{lab}, err
	}
	files := []string{arg}
	if entries, err := os.ReadDir(arg); err == nil {
		files = nil
		for _, entry := range entries {
			if ext := strings.ToLower(filepath.Ext(entry.Name())); !entry.IsDir() && (ext == ".yaml" || ext == ".yml") {
				files = append(files, filepath.Join(arg, entry.Name()))
			}
		}
		if files == nil {
			return nil, fmt.Errorf("%s holds no .yaml file; name a lab file, or a directory of them", arg)
		}
	}
	labs := make([]*Lab, len(files))
	for i, file := range files {
		data, err := yamltree.ReadFile(file, maxFileSize)
		if err != nil {
			return nil, err
		}
		if labs[i], err = Parse(file, data, options); err != nil {
			return nil, err
		}
	}
	return labs, nil
}

// ShippedText returns the file of a shipped lab.
func ShippedText(name string) ([]byte, error) {
	if err := suggest.OneOf("lab", name, Shipped()...); err != nil {
		return nil, err
	}
	return cgrouplab.Source.ReadFile("labs/" + name + ".yaml")
}

func readShipped(name string, options Options) (*Lab, error) {
	if err := suggest.OneOf("lab", name, Shipped()...); err != nil {
		if _, statErr := os.Stat(name); statErr == nil {
			return nil, fmt.Errorf("no shipped lab is named %q; for the path, write ./%s", name, name)
		}
		return nil, err
	}
	file := "labs/" + name + ".yaml"
	data, err := cgrouplab.Source.ReadFile(file)
	if err != nil {
		return nil, err
	}
	lab, err := Parse(file, data, options)
	if err != nil {
		return nil, err
	}
	lab.Shipped = true
	return lab, nil
}
