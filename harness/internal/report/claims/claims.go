// Package claims sets a list of claims beside the records of the cases that
// settle them. The verdicts are the writer's; that each rests on cases which ran
// and passed is checked here.
package claims

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const maxFileSize = 1 << 20

// untested is the one verdict that names no case.
const untested = "untested"

var verdicts = map[string]string{
	"holds": "Holds", "only": "Holds with a condition", "wrong": "Wrong", untested: "Not tested",
}

type claim struct {
	id, text, verdict, why string
	cases                  []string // each LAB/NAME
	line                   int
}

type topic struct {
	title  string
	claims []claim
}

// A Page gathers records for the claims in a file, and writes them as Markdown.
type Page struct {
	file   string
	topics []topic
	out    io.Writer
	// shown holds the cgroup versions on which each case passed, and refuted the
	// cases that did not pass somewhere.
	shown   map[string][]string
	refuted map[string]bool
}

// Open reads a file of claims: topics, each with its claims by ID.
func Open(file string, out io.Writer) (*Page, error) {
	data, err := yamltree.ReadFile(file, maxFileSize)
	if err != nil {
		return nil, err
	}
	docs, err := yamltree.Parse(data)
	if err != nil || len(docs) != 1 || docs[0].Kind != yaml.MappingNode {
		return nil, yamltree.In(file, cmp.Or(err, yamltree.Errorf(1, "write one map of topics, each with its claims")))
	}
	p := &Page{file: file, out: out, shown: map[string][]string{}, refuted: map[string]bool{}}
	for title, listed := range yamltree.Pairs(docs[0]) {
		t := topic{title: title.Value}
		for id, keys := range yamltree.Pairs(listed) {
			c, err := parse(id, keys)
			if err != nil {
				return nil, yamltree.In(file, yamltree.At(id.Line, err))
			}
			t.claims = append(t.claims, c)
		}
		p.topics = append(p.topics, t)
	}
	return p, nil
}

func parse(id, keys *yaml.Node) (claim, error) {
	c := claim{id: id.Value, line: id.Line, verdict: "holds"}
	for key, value := range yamltree.Pairs(keys) {
		switch key.Value {
		case "claim":
			c.text = value.Value
		case "cases":
			for _, item := range yamltree.Items(value) {
				c.cases = append(c.cases, item.Value)
			}
		default:
			c.verdict, c.why = key.Value, value.Value
			if verdicts[c.verdict] == "" {
				return c, suggest.Unknown("key", key.Value,
					[]string{"claim", "cases", "holds", "only", "wrong", untested})
			}
		}
	}
	if c.text == "" || (c.cases == nil) != (c.verdict == untested) {
		return c, fmt.Errorf("%s needs claim, and either a list of cases or untested with the reason", c.id)
	}
	return c, nil
}

// Write takes in a record.
func (p *Page) Write(r *result.Record) error {
	switch name := r.Lab + "/" + r.Case; {
	case r.Provisional:
	case r.Verdict == result.Fail || r.Verdict == result.Error:
		p.refuted[name] = true
	case (r.Verdict == result.Pass || r.Verdict == result.KnownBug) &&
		!slices.Contains(p.shown[name], string(r.Host.Cgroup)):
		p.shown[name] = append(p.shown[name], string(r.Host.Cgroup))
	}
	return nil
}

// LeaveOut ignores a record that was not chosen.
func (*Page) LeaveOut(*result.Record) {}

// Close writes the page, unless a claim rests on a case that has not shown it.
func (p *Page) Close() error {
	var body strings.Builder
	count := map[string]int{}
	for _, t := range p.topics {
		rows := [][]string{{"", "Claim", "Verdict", "Shown by"}}
		for _, c := range t.claims {
			var evidence []string
			for _, name := range c.cases {
				if p.shown[name] == nil || p.refuted[name] {
					return yamltree.In(p.file,
						yamltree.Errorf(c.line, "%s rests on %s, which has not passed in these records; run it, or "+
							"change the claim", c.id, name))
				}
				evidence = append(evidence,
					fmt.Sprintf("%s (%s)", name, strings.Join(slices.Sorted(slices.Values(p.shown[name])), ", ")))
			}
			verdict := strings.TrimSuffix(verdicts[c.verdict]+": "+c.why, ": ")
			rows = append(rows, []string{c.id, c.text, verdict, strings.Join(evidence, "; ")})
			count[c.verdict]++
		}
		body.WriteString("\n" + render.MarkdownGrid(t.title, rows))
	}
	_, err := fmt.Fprintf(p.out, "Claims that hold: %d. With a condition: %d. Wrong: %d. Not tested: %d.\n%s",
		count["holds"], count["only"], count["wrong"], count[untested], &body)
	return err
}
