package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// AddNote adds a sentence about the options.
func (e *Explanation) AddNote(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// Notes says in what way the input may differ from what will be deployed, what was read, and what was not checked. It
// names only the first files of each note, unless it is to be full.
func (e *Explanation) Notes(full bool) []string {
	notes := slices.Concat(e.notes, e.byText(full, func(f *manifest.File) []string { return f.Notes }))
	if e.ignored > 0 {
		notes = append(notes, "Annotations and comments turn off "+render.Plural(e.ignored, "finding")+".")
	}
	if e.totals != nil {
		notes = append(notes, fmt.Sprintf("Pods follow the rules of Kubernetes %s. For another, give --kubernetes.",
			e.input.Kubernetes.Minor()))
	}
	if skipped := e.skipped(); skipped != "" && e.workloads != nil {
		notes = append(notes, skipped)
	}
	if e.isRepository() {
		notes = append(notes, e.whatWasRead())
	}
	for _, note := range e.byText(full, func(f *manifest.File) []string { return f.Unchecked }) {
		notes = append(notes, "Not checked: "+note)
	}
	return notes
}

// The most files that a note names, and the most different notes, unless the style is Full.
const maxNames, maxNotes = 3, 12

// byText returns each of the files' sentences once, after the files that have it.
func (e *Explanation) byText(full bool, sentencesOf func(*manifest.File) []string) (notes []string) {
	var texts []string
	files := map[string][]string{}
	for _, f := range e.input.Files {
		for _, text := range sentencesOf(f) {
			if files[text] == nil {
				texts = append(texts, text)
			}
			files[text] = append(files[text], f.Name)
		}
	}
	slices.SortStableFunc(texts, func(a, b string) int { return len(files[b]) - len(files[a]) })
	for i, text := range texts {
		names := files[text]
		if !full && i == maxNotes {
			return append(notes, fmt.Sprintf("%s more; add --full to see them.", render.Plural(len(texts)-i, "note")))
		}
		if !full && len(names) > maxNames {
			names = []string{names[0], render.Plural(len(names)-1, "other file")}
		}
		notes = append(notes, render.List(names)+": "+text)
	}
	return notes
}

func (e *Explanation) whatWasRead() string {
	counts, containers := map[manifest.Form]int{}, 0
	for _, f := range e.input.Files {
		if f.Form != "" && f.Err == nil {
			counts[f.Form]++
		}
	}
	for range e.containers() {
		containers++
	}
	var parts []string
	for _, form := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, render.Plural(counts[form], string(form)))
	}
	if parts == nil {
		return "Read no file."
	}
	return fmt.Sprintf("Read %s, with %s.", render.List(parts), render.Plural(containers, "container"))
}

func (e *Explanation) skipped() string {
	byKind, total := map[string]int{}, 0
	for _, f := range e.input.Files {
		for kind, n := range f.Skipped {
			byKind[kind], total = byKind[kind]+n, total+n
		}
	}
	if total == 0 {
		return ""
	}
	kinds := slices.Sorted(maps.Keys(byKind))
	slices.SortStableFunc(kinds, func(a, b string) int { return byKind[b] - byKind[a] })
	const most = 5
	var counts []string
	for _, kind := range kinds[:min(len(kinds), most)] {
		counts = append(counts, fmt.Sprint(byKind[kind], " ", kind))
	}
	if len(kinds) > most {
		counts = append(counts, "and "+render.Plural(len(kinds)-most, "other kind"))
	}
	return fmt.Sprintf("Skipped %s without a pod template or resources: %s.", render.Plural(total, "object"),
		strings.Join(counts, ", "))
}
