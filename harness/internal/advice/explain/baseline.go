package explain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Baseline holds the errors and warnings that a team has accepted for now, and the files that it knows are not
// checked. It has no line numbers, so it survives edits elsewhere in a file.
type Baseline struct {
	path  string
	known map[entry]bool
}

// An entry is a line of a baseline. Its file is relative to the baseline.
type entry struct {
	File         string       `json:"file"`
	RenderedFrom string       `json:"rendered_from,omitempty"`
	Kind         string       `json:"kind,omitempty"`
	Namespace    string       `json:"namespace,omitempty"`
	Workload     string       `json:"workload,omitempty"`
	Container    string       `json:"container,omitempty"`
	Rule         finding.Name `json:"rule,omitempty"`
	Text         string       `json:"consequence"`
}

// ReadBaseline reads what WriteBaseline has written, or the output of --format json.
func ReadBaseline(path string) (*Baseline, error) {
	data, err := yamltree.ReadFile(path, manifest.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the baseline %s does not exist; to make it, add --update-baseline", path)
	} else if err != nil {
		return nil, err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	b := &Baseline{path, map[entry]bool{}}
	for i, text := range bytes.Split(data, []byte("\n")) {
		var line struct {
			entry
			Warnings []finding.Finding `json:"warnings"`
		}
		if len(bytes.TrimSpace(text)) > 0 && (json.Unmarshal(text, &line) != nil || line.File == "") {
			return nil, manifest.Position{File: path, Line: i + 1}.Errorf(
				"%.40q is no line of a baseline; remove the line, or name another file", text)
		}
		if line.Text != "" {
			b.known[line.entry] = true
		}
		line.RenderedFrom = b.relative(line.RenderedFrom)
		for _, f := range line.Warnings {
			line.File, line.Rule, line.Text = b.relative(f.File), f.Rule, f.Text
			b.known[line.entry] = true
		}
	}
	return b, nil
}

func (b *Baseline) relative(file string) string {
	if file == "" {
		return ""
	}
	dir, _ := filepath.Abs(filepath.Dir(b.path)) // without a working directory, nothing could have been read
	absolute, _ := filepath.Abs(file)
	relative, _ := filepath.Rel(dir, absolute)
	return filepath.ToSlash(relative)
}

func (b *Baseline) entryOf(w *Workload, c *Container, f finding.Finding) entry {
	return entry{b.relative(f.File), b.relative(w.RenderedFrom), w.Kind, w.Namespace, w.Name, c.Name, f.Rule, f.Text}
}

// WriteBaseline writes a baseline with all that would now fail. It keeps the entries for what is outside the input, and
// overwrites no file of another kind.
func (e *Explanation) WriteBaseline(path string) (err error) {
	b := &Baseline{path: path}
	if _, statErr := os.Stat(path); statErr == nil {
		if b, err = ReadBaseline(path); err != nil {
			return fmt.Errorf("%s is not overwritten: %w", path, err)
		}
	}
	var lines []string
	add := func(known entry) {
		text, _ := json.Marshal(known) // it has only strings
		lines = append(lines, string(text)+"\n")
	}
	for known := range b.known {
		if !e.input.Covers(filepath.Join(filepath.Dir(path), cmp.Or(known.RenderedFrom, known.File))) {
			add(known)
		}
	}
	for w, c := range e.containers() {
		for _, f := range c.Warnings {
			add(b.entryOf(w, c, f))
		}
	}
	for _, f := range e.input.Files {
		for _, text := range f.Unchecked {
			add(entry{File: b.relative(f.Name), Text: text})
		}
	}
	slices.Sort(lines)
	return os.WriteFile(path, []byte(strings.Join(slices.Compact(lines), "")), 0o666)
}

// Subtract drops what a baseline holds.
func (e *Explanation) Subtract(b *Baseline) {
	warnings, unchecked := e.Warnings(), e.Unchecked()
	for w, c := range e.containers() {
		c.drop(func(f finding.Finding) bool { return f.Fails() && b.known[b.entryOf(w, c, f)] })
	}
	for _, f := range e.input.Files {
		f.Unchecked = slices.DeleteFunc(f.Unchecked, func(text string) bool {
			return e.workloads != nil && b.known[entry{File: b.relative(f.Name), Text: text}]
		})
	}
	e.AddNote("The baseline %s accepts %s, and %s that could not be checked.", b.path,
		render.Plural(warnings-e.Warnings(), "finding"), render.Plural(unchecked-e.Unchecked(), "file"))
}
