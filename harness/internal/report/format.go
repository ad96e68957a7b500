package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Formats lists the formats that can hold any number of labs.
var Formats = []render.Format{
	render.Text, render.Markdown, render.CSV, render.JSON, render.JUnit, render.HTML, render.Transcript,
}

// ChartFormats lists the formats that hold one chart.
var ChartFormats = []render.Format{render.SVG, render.PNG}

// ErrSeveralLabs says that a format which holds one chart was given the records of several labs.
var ErrSeveralLabs = errors.New("a chart shows one lab, and the records hold several")

// A Writer takes records one by one, and writes their report.
type Writer struct {
	format    render.Format
	style     render.Style
	saveChart SaveChart
	out       *bufio.Writer
	wording   *rewording
	set       RecordSet
	csv       csvTable
}

// NewWriter returns a Writer of one of the Formats or ChartFormats.
func NewWriter(out io.Writer, format render.Format, style render.Style) *Writer {
	w := &Writer{format: format, style: style, out: bufio.NewWriter(out)}
	w.SetWording(Wording{Footer: FullFooter})
	switch format {
	case render.Transcript:
		w.set.examples = withOutput
	case render.HTML, render.SVG, render.PNG:
		w.set.examples = withSamples
	}
	return w
}

// SetWording replaces the lab's own wording and the full footer. Call it before the first Write.
func (w *Writer) SetWording(wording Wording) { w.wording = newRewording(wording, w.style.Full) }

// LinkCharts makes a Markdown report show each lab's headline chart. Call it before the first Write.
func (w *Writer) LinkCharts(save SaveChart) { w.saveChart, w.set.examples = save, withSamples }

// Write takes in a record. JSON is written at once, and the rest on Close.
func (w *Writer) Write(r *result.Record) error {
	switch w.format {
	case render.JSON:
		line, err := r.Line()
		if err != nil {
			return err
		}
		_, _ = w.out.Write(line) // Flush reports any error
		return w.out.Flush()
	case render.CSV:
		w.csv.add(r)
		w.set.progress.Add(r)
	default:
		w.set.Add(w.wording.apply(r))
	}
	return nil
}

// LeaveOut takes in a record that is not to be shown. It still tells how far its command got.
func (w *Writer) LeaveOut(r *result.Record) {
	w.set.LeaveOut(r)
	noteEvidence(w.wording.leftOut, r)
}

// Close writes the report.
func (w *Writer) Close() (err error) {
	if err := w.wording.finish(&w.set); err != nil {
		return err
	}
	switch w.format {
	case render.Text:
		w.eachLab(func(l *Lab) { l.section(w.style).writeText(w.out, w.style) })
	case render.Markdown:
		err = w.writeMarkdown()
	case render.Transcript:
		w.eachLab(func(l *Lab) { l.writeTranscript(w.out, w.style) })
	case render.CSV:
		err = w.csv.write(w.out, &w.set.progress)
	case render.JUnit:
		err = w.set.writeJUnit(w.out)
	case render.HTML:
		err = w.set.writeHTML(w.out, w.style)
	case render.SVG, render.PNG:
		err = w.writeChart()
	}
	return errors.Join(err, w.out.Flush())
}

func (w *Writer) eachLab(write func(*Lab)) {
	for i, l := range w.set.SortedLabs() {
		if i > 0 {
			_ = w.out.WriteByte('\n') // Flush reports any error
		}
		write(l)
	}
}

func (w *Writer) writeMarkdown() (err error) {
	var images map[*Lab]string
	if w.saveChart != nil {
		if images, err = w.saveCharts(); err != nil {
			return err
		}
	}
	w.eachLab(func(l *Lab) { l.section(w.style).writeMarkdown(w.out, images[l]) })
	return nil
}

// saveCharts saves each lab's headline chart, and returns the Markdown that shows it.
func (w *Writer) saveCharts() (images map[*Lab]string, err error) {
	images, names := map[*Lab]string{}, map[string]int{}
	for _, l := range w.set.SortedLabs() {
		// The records may hold two versions of a lab.
		name := fileName(l.Name)
		names[name]++
		if n := names[name]; n > 1 {
			name += fmt.Sprint("_", n)
		}
		if images[l], err = MarkdownImage(w.saveChart, name, l.headlineChart()); err != nil {
			return nil, err
		}
	}
	return images, nil
}

func (w *Writer) writeChart() error {
	labs := w.set.SortedLabs()
	if len(labs) == 1 {
		return WriteChart(w.out, w.format, labs[0].headlineChart())
	}
	var names []string
	for _, l := range labs {
		names = Insert(names, l.Name, strings.Compare)
	}
	if len(names) == 1 {
		return fmt.Errorf("%w versions of %s; name only the records of one, or compare them with diff",
			ErrSeveralLabs, names[0])
	}
	return fmt.Errorf("%w (%s); choose one with --lab", ErrSeveralLabs, render.Names(names))
}

// WriteChart writes a chart in one of the ChartFormats.
func WriteChart(out io.Writer, format render.Format, c chart.Chart) error {
	if format == render.PNG {
		return c.WritePNG(out)
	}
	_, err := out.Write(c.SVG())
	return err
}

var unsafeInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// fileName returns a text as the stem of a file's name that is valid on every system.
func fileName(text string) string {
	name := strings.Trim(unsafeInFileName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return cmp.Or(name[:min(len(name), 100)], "chart")
}
