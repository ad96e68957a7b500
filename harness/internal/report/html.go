package report

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{
		"link": linkTo, "lines": func(text string) []string { return strings.Split(text, "\n") },
	}
	return template.Must(template.New("").Funcs(functions).Parse(pageText))
})

// A page is the whole HTML report.
type page struct {
	Title string
	Labs  []labPage
}

type labPage struct {
	section
	Anchor   string
	Tally    string
	Headline figure
	Runs     []runPage
	// Left is how many rows have no charts or transcript, because there are too many.
	Left int
}

type figure struct {
	SVG  template.HTML
	Save template.URL
	File string
}

// A runPage shows the run that stands for a row. Its timeline and its charts are of that same run.
type runPage struct {
	Title, Transcript string
	Figures           []figure
}

func newFigure(name string, c chart.Chart) figure {
	svg := c.BrowserSVG() // it escapes every text
	return figure{
		SVG:  template.HTML(svg),
		Save: template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg)),
		File: fileName(name) + ".svg",
	}
}

func (s *RecordSet) writeHTML(out io.Writer, style render.Style) error {
	p := page{Title: "cgrouplab report"}
	for i, l := range s.SortedLabs() {
		lab := labPage{
			section: l.section(style), Anchor: fmt.Sprint("lab-", i+1), Headline: newFigure(l.Name, l.headlineChart()),
		}
		tally := result.Tally{}
		for _, w := range l.SortedRows() {
			tally[w.OverallVerdict()]++
			if w.example == nil {
				continue
			}
			run := runPage{Title: w.Title(), Transcript: w.example.transcript()}
			for _, c := range w.example.charts(w.Title()) {
				run.Figures = append(run.Figures, newFigure(l.Name+" "+c.Subtitle+" "+c.Title, c))
			}
			lab.Runs = append(lab.Runs, run)
		}
		lab.Tally = tally.String()
		if len(l.charted) == maxCharted {
			lab.Left = tally.Ran() - maxCharted
		}
		p.Labs = append(p.Labs, lab)
	}
	if len(p.Labs) == 1 && p.Labs[0].Heading != "" {
		p.Title = p.Labs[0].Heading
	}
	return pageTemplate().Execute(out, p)
}
