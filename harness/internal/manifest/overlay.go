package manifest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest/kustomize"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// An overlay is a directory with a kustomization.
type overlay struct {
	dir, file string
	// node is its kustomization without what is left out. It is nil if there is an error.
	node    *yaml.Node
	err     error
	leftOut []string
	// bases holds the overlays that it names, and resources the files.
	bases     []*overlay
	resources []string
	// isLoading is set while its bases are being loaded. isTried says that it has been built, or that this has failed,
	// and isBuilt that it is a part of a build that succeeded.
	isLoading, isUsed, isTried, isBuilt bool
}

// overlays holds each overlay by its absolute path, without links.
type overlays map[string]*overlay

func (all overlays) load(dir string) *overlay {
	key, _ := filepath.EvalSymlinks(dir) // it has just been found
	key, _ = filepath.Abs(key)
	if o := all[key]; o != nil {
		return o
	}
	o := &overlay{dir: dir, file: kustomize.FileIn(dir), isLoading: true}
	all[key] = o
	defer func() { o.isLoading = false }()
	source, err := ReadSource(o.file)
	docs, parseErr := parse(source.Data)
	if o.err = yamltree.In(o.file, cmp.Or(err, parseErr)); o.err != nil || len(docs) == 0 {
		return o
	}
	o.node, o.leftOut = kustomize.WithoutRemotes(docs[0])
	for _, key := range kustomize.ListsOfBases {
		for _, item := range yamltree.Items(yamltree.Get(o.node, key)) {
			path := filepath.Join(dir, item.Value)
			if kustomize.FileIn(path) == "" {
				o.resources = append(o.resources, path)
			} else if base := all.load(path); base.isLoading {
				o.err = Position{o.file, item.Line}.Errorf("%s is a base of this overlay, and also builds on it; "+
					"remove one of the two", item.Value)
			} else {
				o.bases, base.isUsed = append(o.bases, base), true
			}
		}
	}
	return o
}

// withBases returns the overlay and all that it builds on, in the order in which they are applied.
func (o *overlay) withBases() []*overlay {
	var all []*overlay
	seen := map[*overlay]bool{}
	var add func(*overlay)
	add = func(o *overlay) {
		if !seen[o] {
			seen[o] = true
			for _, base := range o.bases {
				add(base)
			}
			all = append(all, o)
		}
	}
	add(o)
	return all
}

// addOverlays builds each overlay that no other uses, and each that patches a base of its own, since that may be
// deployed too. Any other is built by itself only if none that use it could be.
func (in *Input) addOverlays(dirs []string) {
	all := overlays{}
	var found []*overlay
	for _, dir := range dirs {
		found = append(found, all.load(dir))
	}
	for _, o := range all {
		for _, patch := range o.patches() {
			in.take(patch.file)
		}
	}
	next := slices.DeleteFunc(slices.Clone(found), func(o *overlay) bool { return o.isUsed })
	for len(next) > 0 {
		var failed []*overlay
		for _, o := range next {
			if !o.isTried && !o.isBuilt && !in.build(o) {
				failed = append(failed, o.bases...)
			}
		}
		next = failed
	}
	for _, o := range found {
		if !o.isTried && o.isBuilt && o.bases != nil && len(o.patches()) > 0 && textOf(o.node, "kind") != "Component" {
			in.build(o)
		}
	}
}

// take keeps a file from being read by itself.
func (in *Input) take(path string) {
	absolute, _ := filepath.Abs(path) // without a working directory, nothing could have been read
	in.isTaken[absolute] = true
}

func (in *Input) wasTaken(path string) bool {
	absolute, _ := filepath.Abs(path)
	return in.isTaken[absolute]
}

func (in *Input) build(o *overlay) (ok bool) {
	o.isTried = true
	f, parts := &File{Name: o.file, Form: Overlay, RenderedFrom: o.dir, isFound: true}, o.withBases()
	if f.Err = o.err; o.err != nil {
		in.Files = append(in.Files, f)
	}
	if o.node == nil || slices.ContainsFunc(parts, func(part *overlay) bool { return part.err != nil }) {
		return false
	}
	in.Files = append(in.Files, f)
	if textOf(o.node, "kind") == "Component" {
		if f.Form = ""; len(o.patches()) > 0 {
			note(&f.Unchecked, "No overlay that could be built uses this component, so its patches are not applied.")
		}
		return false
	}
	for _, part := range parts {
		for _, what := range part.leftOut {
			note(&f.Unchecked, "It leaves out %s, since explain downloads nothing and runs no plugin.", what)
		}
	}
	objects, err := kustomize.Build(o.dir)
	if err != nil {
		f.Form = ""
		note(&f.Unchecked, "Kustomize cannot build it: %s.", shortMessage(err))
		return false
	}
	var sources []sourceDocument
	for _, part := range parts {
		part.isBuilt = true
		sources = append(sources, in.sourcesOf(part)...)
	}
	group := in.newGroup()
	for _, text := range objects {
		p := pending{document: document{text, 1}, file: f}
		p.locate = func(n *yaml.Node) []string { return in.origins.markFromSources(n, sources, Position{o.file, 1}) }
		f.Err = cmp.Or(f.Err, yamltree.In(f.Name, group.addDocument(p)))
	}
	return true
}

// shortMessage returns the end of a tool's error, where its cause is, with paths from the working directory.
func shortMessage(err error) string {
	text := strings.TrimRight(strings.Join(strings.Fields(err.Error()), " "), ".")
	if dir, err := os.Getwd(); err == nil && dir != "/" {
		text = strings.ReplaceAll(text, dir+"/", "")
	}
	const most = 200
	if len(text) > most {
		_, end, _ := strings.Cut(text[len(text)-most:], " ")
		return fmt.Sprint("… ", end)
	}
	return text
}
