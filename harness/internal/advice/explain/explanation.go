package explain

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"unique"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// An Explanation is the result for some files.
type Explanation struct {
	node      Node
	input     *manifest.Input
	workloads []*Workload
	totals    []*Totals
	// errs holds the mistakes in annotations and comments.
	errs []error
	// notes holds sentences about the options, and ignored counts the findings that annotations and comments turn off.
	notes   []string
	ignored int
	// valuesLeft is how many more containers keep their values.
	valuesLeft int
}

// New explains the files that could be read.
func New(input *manifest.Input, node Node) (*Explanation, error) {
	return explainInput(input, node, math.MaxInt)
}

// NewSummary is New for output that is neither JSON nor in the Full style. Of a large input it keeps only the findings.
func NewSummary(input *manifest.Input, node Node) (*Explanation, error) {
	return explainInput(input, node, maxListedOfFiles)
}

func explainInput(input *manifest.Input, node Node, mostValues int) (*Explanation, error) {
	e := &Explanation{node: node, input: input, valuesLeft: mostValues}
	input.Visit(e.add)
	e.addTotals()
	for _, w := range e.workloads {
		e.finish(w)
	}
	if e.workloads == nil {
		return e, nil
	}
	if len(node.Usage) > 0 && e.totals == nil {
		return nil, errors.New("--usage is for pods, as only a kubelet evicts; leave it out")
	}
	return e, rank(e.workloads, node.Usage)
}

func (e *Explanation) isRepository() bool { return e.input.Directories != nil }

// faultsOfValues holds the rules that apply to a chart's values whether or not its templates use them.
var faultsOfValues = []finding.Name{finding.MistypedQuantity, finding.RequestAboveLimit}

func (e *Explanation) add(f *manifest.File, source *manifest.Workload) {
	for _, c := range source.Containers {
		if c.Custom != nil && c.Custom.IsTemplate && !source.OnlyIfFaulty {
			f.AddUnchecked("A quantity in it is a placeholder, which has no value yet.")
		}
	}
	w := explainWorkload(source, e.node)
	w.RenderedFrom, w.at = f.RenderedFrom, e.input.Resolve(w.at)
	w.isFromChart = f.Form == manifest.Chart
	var err error
	if w.ignored, err = finding.Ignore(source.Ignores); err != nil {
		e.errs = append(e.errs, w.at.Errorf("cgrouplab/ignore: %w", err))
	}
	if source.OnlyIfFaulty {
		w.containers = slices.DeleteFunc(w.containers, func(c *Container) bool {
			c.Advice, c.Warnings = nil, slices.DeleteFunc(c.Warnings, func(f finding.Finding) bool {
				return !slices.Contains(faultsOfValues, f.Rule)
			})
			return len(c.Warnings) == 0
		})
	}
	for _, c := range w.containers {
		if e.valuesLeft == 0 {
			c.prediction = nil
		} else {
			e.valuesLeft--
		}
		for _, list := range [][]finding.Finding{c.Warnings, c.Advice} {
			for i := range list { // most texts are those of many other containers
				list[i].Text, list[i].Fix = unique.Make(list[i].Text).Value(), unique.Make(list[i].Fix).Value()
			}
		}
	}
	if len(w.containers) > 0 {
		e.workloads = append(e.workloads, w)
	}
}

// finish gives each place its file and line, and drops the findings that the input itself turns off.
func (e *Explanation) finish(w *Workload) {
	resolve := func(p finding.Place) finding.Place {
		return placeOf(e.input.Resolve(manifest.Position{File: p.File, Line: p.Line}))
	}
	// Of two values that do not fit together, the one to edit is that of the overlay itself, or of the given values.
	isOverride := func(p finding.Place) bool {
		return p.File == w.RenderedFrom || slices.Contains(e.input.Values, p.File) ||
			strings.HasPrefix(p.File, w.RenderedFrom+string(filepath.Separator)) && !w.isFromChart
	}
	for _, c := range w.containers {
		at := resolve(finding.Place{File: c.File, Line: c.Line})
		c.File, c.Line = at.File, at.Line
		for _, list := range [][]finding.Finding{c.Warnings, c.Advice} {
			for i := range list {
				limit, isPaired := c.limitOf[list[i].Place]
				list[i].Place, list[i].RenderedFrom = resolve(list[i].Place), w.RenderedFrom
				if isPaired && list[i].Rule == finding.RequestAboveLimit && !isOverride(list[i].Place) &&
					isOverride(resolve(limit)) {
					list[i].Place = resolve(limit)
				}
			}
		}
		slices.SortStableFunc(c.Warnings, func(a, b finding.Finding) int { return a.Line - b.Line })
		e.ignored += c.drop(func(f finding.Finding) bool {
			return slices.Contains(w.ignored, f.Rule) || (w.RenderedFrom != "" || w.ByOperator) &&
				slices.Contains(e.input.IgnoresAt(manifest.Position{File: f.File, Line: f.Line}), string(f.Rule))
		})
	}
}

// drop removes some findings, and returns how many of them were errors or warnings.
func (c *Container) drop(isDropped func(finding.Finding) bool) int {
	before := len(c.Warnings)
	c.Warnings, c.Advice = slices.DeleteFunc(c.Warnings, isDropped), slices.DeleteFunc(c.Advice, isDropped)
	return before - len(c.Warnings)
}

// mainContainer returns the one that gets the findings about a whole pod.
func (w *Workload) mainContainer() *Container {
	return w.containers[slices.IndexFunc(w.containers, func(c *Container) bool { return c.Role == "" })]
}

// Err returns why some of the files could not be read, or that they held nothing to explain.
func (e *Explanation) Err() error {
	errs := slices.Clone(e.errs)
	var names, notes []string
	for _, f := range e.input.Files {
		errs, names, notes = append(errs, f.Err), append(names, f.Name), append(notes, f.Notes...)
	}
	if err := errors.Join(errs...); err != nil || e.workloads != nil || e.Unchecked() > 0 {
		return err
	}
	return fmt.Errorf("%s: there is no pod template and no resources to explain; give a Compose file, or a manifest "+
		"with a workload such as a Deployment. %s", render.Truncate(cmp.Or(strings.Join(names, ", "), "the input"),
		200),
		strings.TrimSpace(strings.Join(append(notes, e.skipped()), " ")))
}

// Ignore drops the findings of some rules.
func (e *Explanation) Ignore(ignored finding.Ignored) {
	for _, c := range e.containers() {
		c.drop(func(f finding.Finding) bool { return slices.Contains(ignored, f.Rule) })
	}
}

// Warnings returns how many errors and warnings there are. One that several overlays share counts once.
func (e *Explanation) Warnings() int {
	type key struct {
		file, text string
		line       int
	}
	seen := map[key]bool{}
	for _, c := range e.containers() {
		for _, f := range c.Warnings {
			seen[key{f.File, f.Text, f.Line}] = true
		}
	}
	return len(seen)
}

// Unchecked returns how many files could not be checked whole.
func (e *Explanation) Unchecked() (n int) {
	for _, f := range e.input.Files {
		n += min(len(f.Unchecked), 1)
	}
	return n
}

// IsEmpty reports whether nothing at all could be explained.
func (e *Explanation) IsEmpty() bool { return e.workloads == nil }

// containers yields each container with its workload.
func (e *Explanation) containers() iter.Seq2[*Workload, *Container] {
	return func(yield func(*Workload, *Container) bool) {
		for _, w := range e.workloads {
			for _, c := range w.containers {
				if !yield(w, c) {
					return
				}
			}
		}
	}
}
