package manifest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest/helm"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// valuesKind stands in place of a kind for a file of values.
const valuesKind = "values"

var likeHelm = yamltree.Parser{LastKeyWins: true}

var hasValuesName = regexp.MustCompile(`(?i)(^|[-_.])values([-_.].*)?\.ya?ml$`)

// A chart is one with what helm has made of it.
type chart struct {
	helm.Chart
	// given holds the files of --values that apply to it.
	given []string
	// variant is set if it is rendered with another file of values from its own directory.
	variant string
	output  []byte
	err     error
}

// renderCharts runs helm on several charts at a time, and returns a function that waits for their results.
func (in *Input) renderCharts(ctx context.Context, dirs []string) (wait func() []*chart) {
	var charts []*chart
	for _, dir := range dirs {
		c := &chart{Chart: helm.Load(dir)}
		// A file within one of the charts is for that one alone.
		for _, file := range in.Values {
			if isWithin(file, dir) || !slices.ContainsFunc(dirs,
				func(other string) bool { return isWithin(file, other) }) {
				c.given = append(c.given, file)
			}
		}
		if c.IsLibrary {
			continue
		}
		charts = append(charts, c)
		for _, file := range in.valuesIn(dir) {
			if c.given == nil && filepath.Base(file) != defaultValues {
				charts = append(charts, &chart{Chart: c.Chart, given: []string{file}, variant: file})
			}
		}
	}
	done := make(chan []*chart, 1)
	go func() {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for _, c := range charts {
			group.Go(func() error {
				c.output, c.err = c.Render(ctx, in.Kubernetes.Minor()+".0", c.given)
				return nil
			})
		}
		_ = group.Wait() // each chart has its own error
		done <- charts
	}()
	return func() []*chart { return <-done }
}

const defaultValues = "values.yaml"

func (in *Input) valuesIn(dir string) (files []string) {
	entries, _ := os.ReadDir(dir) // it has been found by reading that
	for _, entry := range entries {
		if file := filepath.Join(dir, entry.Name()); hasValuesName.MatchString(entry.Name()) && !in.isExcluded(file) {
			files = append(files, file)
		}
	}
	return files
}

func isWithin(path, dir string) bool {
	path, _ = filepath.Abs(path) // without a working directory, nothing could have been read
	dir, _ = filepath.Abs(dir)
	return strings.HasPrefix(path, dir+string(filepath.Separator))
}

func (in *Input) addChart(c *chart) {
	f := &File{
		Name: cmp.Or(c.variant, filepath.Join(c.Dir, helm.ChartFile)), RenderedFrom: cmp.Or(c.variant, c.Dir),
		isFound: true, parser: likeHelm,
	}
	in.Files = append(in.Files, f)
	switch {
	case errors.Is(c.err, helm.ErrEndless):
		f.Err = Position{f.Name, 1}.Errorf("%w", c.err)
	case errors.Is(c.err, helm.ErrNotInstalled):
		note(&f.Unchecked, "helm is not installed, so only the shape of the values is checked.")
	case c.err != nil:
		note(&f.Unchecked, "helm cannot render it, so only the shape of the values is checked: %s.",
			causeOf(c.err))
	default:
		if f.Form = Chart; c.variant != "" {
			f.Form = Values
		}
		group, origin := in.newGroup(), newChartOrigin(c)
		for _, doc := range splitDocuments(c.output) {
			p := pending{document: document{doc.text, 1}, file: f}
			p.locate = func(n *yaml.Node) []string {
				origin.mark(&in.origins, n, doc.text)
				return nil
			}
			f.Err = cmp.Or(f.Err, yamltree.In(f.Name, group.addDocument(p)))
		}
	}
	// The values are checked too, since a mistake may be in a part that they turn off.
	for _, file := range append([]string{filepath.Join(c.Dir, defaultValues)}, c.given...) {
		if isFile(file) && !in.wasTaken(file) && !in.isExcluded(file) {
			in.addValues(file, c.err == nil)
		}
	}
}

var (
	missingDependency = regexp.MustCompile(`^.*missing in charts/ directory.*`)
	placeInTemplate   = regexp.MustCompile(`^execution error at \(.*?\): `)
)

// causeOf returns helm's message without the names that keep it from being the same for many charts.
func causeOf(err error) string {
	text := missingDependency.ReplaceAllString(shortMessage(err), "a dependency is missing; run helm dependency build")
	return placeInTemplate.ReplaceAllString(text, "")
}

// addValues checks a file of values by its shape. If a chart has been rendered with it, that is only for mistakes in
// its quantities.
func (in *Input) addValues(path string, isRendered bool) {
	in.take(path)
	f := &File{Name: path, isFound: true, parser: likeHelm}
	in.Files = append(in.Files, f)
	source, err := ReadSource(path)
	whole := pending{document: document{source.Data, 1}, file: f}
	docs, parseErr := whole.parse(&f.parser)
	if err = cmp.Or(err, parseErr); err != nil {
		if !isRendered { // otherwise helm has read it
			f.Err = yamltree.In(path, whole.unlessTemplate(err, true))
		}
		return
	}
	if !isRendered {
		f.Form = Values
	}
	for _, doc := range docs {
		o := whole.prepare(object{Node: doc, kind: valuesKind, file: f})
		for _, w := range newObjects(in).customWorkloads(o) {
			w.Name, w.OnlyIfFaulty = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), isRendered
			f.Workloads = append(f.Workloads, w)
		}
	}
}
