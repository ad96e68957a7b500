// Package lab reads lab files. It merges the defaults, expands the matrix and
// compiles every expression, so that a lab which loads can run: any fault in
// the file is found here, with its line, before anything starts.
package lab

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The limits on one lab.
const (
	maxFileSize = 1 << 20
	maxCases    = 10_000 // after the matrix is expanded
	// MaxRepeat is the most times that a case can be repeated.
	MaxRepeat = 10_000
)

// A Lab is a claim and the cases that test it.
type Lab struct {
	Name  string
	Title string
	About string
	Links []string
	Cases []*Case
	// Tables holds the titles of the lab's tables, if it uses that key.
	Tables []string
	// Chart is nil unless the lab chooses its headline chart.
	Chart *result.Chart

	// File is the lab's path, for messages. Shipped says that it is embedded.
	File    string
	Shipped bool
	Hash    string

	hashed    map[string]bool // the files beside it that count for Hash
	dir       string          // where its paths begin
	manifests cache.Memo[string, *manifest.File]
	byName    map[string][]*Case
	// variables holds the value of each variable that it declares, and filler puts those in place.
	variables map[string]string
	filler    *strings.Replacer
	// outside holds the other secrets from outside its file.
	outside []redact.Secret
}

// Options are the choices of the command line that change a lab.
type Options struct {
	// Go replaces the lab's own Go axis.
	Go []GoVersion
	// Repeat replaces each case's repeat, and scales its at_least.
	Repeat int
	// Variables holds values for the variables that labs declare.
	Variables map[string]string
	// AllowUnset lets a lab be checked although its variables have no values. It cannot be run then.
	AllowUnset bool
}

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,63}$`)

// Parse reads a lab from the text of the file at path.
func Parse(path string, data []byte, options Options) (*Lab, error) {
	lab := &Lab{
		File:   path,
		dir:    filepath.Dir(path),
		Hash:   hash(data),
		hashed: map[string]bool{},
		byName: map[string][]*Case{},
	}
	if err := lab.parse(data, options); err != nil {
		if placed, ok := errors.AsType[*yamltree.Error](err); ok && len(lab.variables) > 0 {
			placed.Err = redact.New(redact.Outside(lab.variables)).Error(placed.Err)
		}
		return nil, yamltree.In(path, err)
	}
	return lab, nil
}

func hash(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (lab *Lab) parse(data []byte, options Options) error {
	f, err := decodeFile(data)
	if err != nil {
		return err
	}
	lab.Name, lab.Title, lab.About, lab.Links = f.Name, strings.TrimSpace(f.Title), strings.TrimSpace(f.About), f.Links

	if err := lab.readVariables(f, options); err != nil {
		return err
	}

	matrices, total := make([]matrix, len(f.Cases)), 0
	lines, shownAs := map[string]int{}, map[string]string{}
	for i, spec := range f.Cases {
		if spec.Name == "" {
			return yamltree.Errorf(spec.Line(), "the case has no name; give it one")
		}
		if first, twice := lines[spec.Name]; twice {
			return yamltree.Errorf(spec.Line("name"), "the case %q is at line %d already; rename one", spec.Name, first)
		}
		lines[spec.Name] = spec.Line("name")
		shown := cmp.Or(strings.TrimSpace(spec.Label), spec.Name)
		if other := shownAs[shown]; other != "" {
			return yamltree.Errorf(spec.Line("label"), "the cases %s and %s would both be shown as %q; give each its "+
				"own label", other, spec.Name, shown)
		}
		shownAs[shown] = spec.Name
		if matrices[i], err = f.matrixOf(spec, options); err != nil {
			return err
		}
		total += matrices[i].size()
		if total > maxCases {
			return yamltree.Errorf(f.Line("matrix"), "the lab expands to more than %d cases; split it, or drop an axis",
				maxCases)
		}
	}

	for i, spec := range f.Cases {
		for n := range matrices[i].size() {
			c := &Case{Lab: lab, Order: len(lab.Cases)}
			if err := c.build(f.expand(spec, matrices[i], n), matrices[i], n, options); err != nil {
				return err
			}
			lab.Cases, lab.byName[c.Name] = append(lab.Cases, c), append(lab.byName[c.Name], c)
		}
	}
	for _, c := range lab.Cases {
		if err := c.compile(); err != nil {
			return err
		}
	}
	if err := lab.compileTables(f); err != nil {
		return err
	}
	if lab.Chart, err = lab.compileChart(f.Chart); err != nil {
		return err
	}
	lab.findMistakes()
	return lab.linkBaselines()
}

// NeedsNoClusterOrPull reports whether the lab needs neither a cluster nor an image to be pulled.
func (lab *Lab) NeedsNoClusterOrPull() bool {
	return !slices.ContainsFunc(lab.Cases, func(c *Case) bool {
		return c.Cluster != nil ||
			slices.ContainsFunc(c.Programs(), func(container *Container) bool { return container.Image != "" })
	})
}

func decodeFile(data []byte) (*labSpec, error) {
	docs, err := yamltree.Parse(data)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, yamltree.Errorf(1, "the lab is empty; it needs version, name and cases")
	case len(docs) > 1:
		return nil, yamltree.Errorf(docs[1].Line, "a second document begins here; keep one lab in a file")
	}
	// A newer format has keys of its own, so its version is the better message.
	switch version := yamltree.Get(docs[0], "version"); {
	case version != nil && version.Value != fmt.Sprint(formatVersion):
		return nil, yamltree.Errorf(version.Line, "lab version %q is not known: this cgrouplab reads version %d; "+
			"upgrade it if the lab is newer", version.Value, formatVersion)
	case yamltree.Get(docs[0], "apiVersion") != nil || yamltree.Get(docs[0], "services") != nil:
		return nil, yamltree.Errorf(docs[0].Line, "this is a manifest and not a lab, which begins with version: %d",
			formatVersion)
	}

	f := &labSpec{}
	switch err := yamltree.Decode(docs[0], f); {
	case err != nil:
		return nil, err
	case f.Version == 0:
		return nil, yamltree.Errorf(f.Line(), "the lab has no version; add version: %d", formatVersion)
	case !namePattern.MatchString(f.Name):
		return nil, yamltree.Errorf(f.Line("name"), "the lab's name is %q; give one of letters, digits, - and _",
			f.Name)
	case len(f.Cases) == 0:
		return nil, yamltree.Errorf(f.Line("cases"), "the lab has no cases; add one under cases")
	case f.Defaults != nil && f.Defaults.Has("name"):
		return nil, yamltree.Errorf(f.Defaults.Line("name"), "cases cannot share the name %q; move it to a case",
			f.Defaults.Name)
	case f.Defaults != nil && f.Defaults.Has("label"):
		return nil, yamltree.Errorf(f.Defaults.Line("label"), "cases cannot share the label %q; move it to a case",
			f.Defaults.Label)
	}
	return f, nil
}

// matrixOf returns the axes along which a case runs.
func (f *labSpec) matrixOf(spec caseSpec, options Options) (matrix, error) {
	m := f.Matrix
	if f.Defaults != nil {
		m = m.with(f.Defaults.Matrix...)
	}
	m = m.with(spec.Matrix...)
	for _, a := range m {
		if n := yamltree.Get(spec.Node(), a.path()...); n != nil && n.Kind != yaml.MappingNode {
			return nil, yamltree.Errorf(n.Line, "the matrix at line %d sets %s too; to pin it for this case, give "+
				"the case matrix: {%[2]s: [%s]}", a.line, a.key, label(n))
		}
	}
	whole := f.expand(spec, nil, 0)
	for _, a := range m {
		if n := setByAllContainers(whole, a.path()...); n != nil {
			return nil, yamltree.Errorf(n.Line, "every container sets %s itself, so the matrix at line %d would "+
				"change nothing; remove one of them", a.key, a.line)
		}
	}
	isImage := yamltree.Get(whole, "image") != nil || setByAllContainers(whole, "image") != nil
	if len(options.Go) > 0 && !spec.Has("go") && setByAllContainers(whole, "go") == nil && !isImage {
		chosen := axis{key: "go", line: spec.Line()}
		for _, version := range options.Go {
			chosen.values = append(chosen.values, yamltree.Text(string(version), spec.Line()))
		}
		m = m.with(chosen)
	}
	return m, nil
}

// expand returns the keys of a case with its defaults and the nth combination
// of its matrix.
func (f *labSpec) expand(spec caseSpec, m matrix, n int) *yaml.Node {
	node := mergeCase(yamltree.Get(f.Node(), "defaults"), spec.Node())
	for i, value := range m.combination(n) {
		node = mergeCase(node, yamltree.Nest(m[i].path(), value))
		node.Line = spec.Line()
	}
	return node
}
