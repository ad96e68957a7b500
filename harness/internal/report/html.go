package report

import (
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

//go:embed page.html chart.svg
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{
		"link": linkTo, "lines": func(text string) []string { return strings.Split(text, "\n") },
	}
	return template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "*"))
})

// A page is the whole HTML report.
type page struct {
	Title string
	Labs  []labPage
}

type labPage struct {
	section
	Anchor  string
	Tally   string
	Figures []figure
	Runs    []runPage
	// Left is how many rows have no chart or transcript, for want of room.
	Left int
}

type figure struct {
	SVG   template.HTML
	Save  template.URL
	File  string
	Steps []string
}

type runPage struct{ Title, Transcript string }

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9.]+`)

func (s *recordSet) writeHTML(out io.Writer, style render.Style) error {
	p := page{Title: "cgrouplab report"}
	for i, l := range s.sortedLabs() {
		lab := labPage{section: l.section(style), Anchor: fmt.Sprint("lab-", i+1)}
		tally := result.Tally{}
		for _, w := range l.sortedRows() {
			tally[w.overallVerdict()]++
			if w.example == nil {
				continue
			}
			lab.Runs = append(lab.Runs, runPage{w.title(), w.example.transcript()})
			for _, c := range w.example.charts(w.title()) {
				var svg strings.Builder
				if err := templates().ExecuteTemplate(&svg, "chart.svg", c.draw()); err != nil {
					return err
				}
				// Both are made of what the template has just escaped.
				lab.Figures = append(lab.Figures, figure{
					Steps: c.legend(),
					SVG:   template.HTML(svg.String()),
					Save: template.URL("data:image/svg+xml;base64," +
						base64.StdEncoding.EncodeToString([]byte(svg.String()))),
					File: strings.Trim(unsafeInFileName.ReplaceAllString(l.name+" "+c.subtitle+" "+c.title, "-"),
						"-") + ".svg",
				})
			}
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
	return templates().ExecuteTemplate(out, "page.html", p)
}
