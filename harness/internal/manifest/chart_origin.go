package manifest

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest/helm"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file finds the line from which a chart took a value. helm does not say, so it is the one line of the values that
// has the same text under the most similar keys. Failing that, it is in the template.

// A value is one scalar of a file of values.
type value struct {
	Position
	// path holds its keys. For an item of a list that has a name, it has that name.
	path []string
}

type chartOrigin struct {
	chart *chart
	// byText holds the values that are in force, and is nil until it is needed. flags holds the texts that set a heap.
	byText map[string][]value
	flags  []string
}

func newChartOrigin(c *chart) *chartOrigin { return &chartOrigin{chart: c} }

// walkScalars calls visit for each scalar below a node. It gives a variable the same path in a list as in a map.
func walkScalars(n *yaml.Node, path []string, visit func(*yaml.Node, []string)) {
	if n.Kind == yaml.ScalarNode {
		visit(n, path)
	}
	for key, child := range yamltree.Pairs(n) {
		if key.Value == "value" {
			walkScalars(child, path, visit)
		} else {
			walkScalars(child, append(slices.Clip(path), key.Value), visit)
		}
	}
	for _, item := range yamltree.Items(n) {
		if name := textOf(item, "name"); name != "" {
			walkScalars(item, append(slices.Clip(path), name), visit)
		} else {
			walkScalars(item, path, visit)
		}
	}
}

func (c *chartOrigin) readValues() {
	inForce := map[string]value{}
	texts := map[string]string{}
	add := func(file string, prefix ...string) {
		source, _ := ReadSource(file) // helm has read it, if it exists
		docs, _ := document{source.Data, 1}.parse(new(likeHelm))
		for _, doc := range docs {
			walkScalars(doc, prefix, func(n *yaml.Node, path []string) {
				key := strings.Join(path, "\x00")
				// The items of a plain list share their path.
				if earlier, found := inForce[key]; found && earlier.File == file {
					key += "\x00" + n.Value
				}
				inForce[key], texts[key] = value{Position{file, n.Line}, path}, n.Value
			})
		}
	}
	for name, dir := range c.chart.Dependencies() {
		add(filepath.Join(dir, "values.yaml"), name)
	}
	for _, file := range append([]string{filepath.Join(c.chart.Dir, "values.yaml")}, c.chart.given...) {
		add(file)
	}
	c.byText = map[string][]value{}
	for key, v := range inForce {
		if text := texts[key]; c.byText[text] == nil && heapFlag.MatchString(text) {
			c.flags = append(c.flags, text)
		}
		c.byText[texts[key]] = append(c.byText[texts[key]], v)
	}
}

var sourceComment = regexp.MustCompile(`(?m)^# Source: [^/\n]+/(.*\S)`)

// templateOf returns the file of the template that helm names in a document, or else the chart's own.
func (c *chartOrigin) templateOf(text []byte) string {
	if m := sourceComment.FindSubmatch(text); m != nil {
		file := filepath.Join(c.chart.Dir, string(m[1]))
		if parts := strings.SplitN(string(m[1]), "/", 3); !isFile(file) && len(parts) == 3 {
			file = filepath.Join(c.chart.Dependencies()[parts[1]], parts[2])
		}
		if isFile(file) {
			return file
		}
	}
	return filepath.Join(c.chart.Dir, helm.ChartFile)
}

// mark gives each node of an object its origin. text is the object as helm printed it.
func (c *chartOrigin) mark(o *origins, n *yaml.Node, text []byte) {
	file := c.templateOf(text)
	setLines(n, o.add(Position{file, 1}))
	if kind := textOf(n, "kind"); !slices.Contains(affectsPods, kind) && !bytes.Contains(text, []byte("containers")) &&
		!bytes.Contains(text, []byte("resources")) {
		return
	}
	if c.byText == nil {
		c.readValues()
	}
	template, _ := ReadSource(file) // helm has read it
	context := textOf(n, "metadata", "name") + " " + file
	walkScalars(n, nil, func(scalar *yaml.Node, path []string) {
		at, found := c.find(scalar.Value, path, context)
		if !found {
			at = Position{file, onlyLineWith(template.Data, scalar.Value)}
		}
		scalar.Line = o.add(at)
	})
	inheritLines(n, o, Position{file, 1})
}

// inheritLines gives a probe, a volume and the like the place of their first value that comes from the values.
func inheritLines(n *yaml.Node, o *origins, template Position) {
	for key, child := range yamltree.Pairs(n) {
		inheritLines(child, o, template)
		key.Line = child.Line
		if !strings.HasSuffix(key.Value, "Probe") && key.Value != "emptyDir" && key.Value != "resources" {
			continue
		}
		walkScalars(child, nil, func(scalar *yaml.Node, _ []string) {
			if o.resolve(Position{Line: child.Line}) == template && o.resolve(Position{Line: scalar.Line}) != template {
				child.Line = scalar.Line
			}
		})
	}
	for _, item := range yamltree.Items(n) {
		inheritLines(item, o, template)
	}
}

// find returns the place of the value that fits a text and its path better than any other. The context holds the names
// of the object and of its template.
func (c *chartOrigin) find(text string, path []string, context string) (Position, bool) {
	candidates := c.byText[text]
	// A template may put a heap flag among others.
	for _, flag := range c.flags {
		if flag != text && strings.Contains(text, flag) {
			candidates = append(slices.Clip(candidates), c.byText[flag]...)
		}
	}
	context = strings.ToLower(strings.ReplaceAll(context+" "+strings.Join(path, " "), "-", ""))
	score := func(v value) (points int) {
		same := 0
		for same < min(len(path), len(v.path)) && path[len(path)-1-same] == v.path[len(v.path)-1-same] {
			same++
		}
		// A short text, such as a number, is the same by chance unless its key is too.
		if same == 0 && !strings.ContainsFunc(text, unicode.IsLetter) {
			return -1
		}
		points = 1000*same + 100
		for _, key := range v.path[:len(v.path)-same] {
			if strings.Contains(context, strings.ToLower(strings.ReplaceAll(key, "-", ""))) {
				points += 10
			} else {
				points--
			}
		}
		return points
	}
	candidates = slices.SortedFunc(slices.Values(candidates),
		func(a, b value) int { return cmp.Compare(score(b), score(a)) })
	if len(candidates) == 0 || score(candidates[0]) < 0 || len(candidates) > 1 &&
		score(candidates[0]) == score(candidates[1]) {
		return Position{}, false
	}
	return candidates[0].Position, true
}

// onlyLineWith returns the line of a text that occurs just once, or else 1.
func onlyLineWith(data []byte, text string) int {
	before, after, found := bytes.Cut(data, []byte(text))
	if !found || text == "" || bytes.Contains(after, []byte(text)) {
		return 1
	}
	return 1 + bytes.Count(before, []byte("\n"))
}
