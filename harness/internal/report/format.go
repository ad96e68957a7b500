package report

import (
	"bufio"
	"errors"
	"io"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Formats lists the formats.
var Formats = []render.Format{
	render.Text, render.Markdown, render.CSV, render.JSON, render.JUnit, render.HTML, render.Transcript,
}

// A Writer takes records one by one, and writes their report.
type Writer struct {
	format render.Format
	style  render.Style
	out    *bufio.Writer
	set    recordSet
	csv    csvTable
}

// NewWriter returns a Writer of one of the Formats.
func NewWriter(out io.Writer, format render.Format, style render.Style) *Writer {
	w := &Writer{format: format, style: style, out: bufio.NewWriter(out)}
	w.set.examples = map[render.Format]exampleKind{render.Transcript: withOutput, render.HTML: withSamples}[format]
	return w
}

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
	default:
		w.set.add(r)
	}
	return nil
}

// Close writes the report.
func (w *Writer) Close() (err error) {
	switch w.format {
	case render.Text:
		w.eachLab(func(l *labSet) { l.section(w.style).writeText(w.out, w.style) })
	case render.Markdown:
		w.eachLab(func(l *labSet) { l.section(w.style).writeMarkdown(w.out) })
	case render.Transcript:
		w.eachLab(func(l *labSet) { l.writeTranscript(w.out, w.style) })
	case render.CSV:
		err = w.csv.write(w.out)
	case render.JUnit:
		err = w.set.writeJUnit(w.out)
	case render.HTML:
		err = w.set.writeHTML(w.out, w.style)
	}
	return errors.Join(err, w.out.Flush())
}

func (w *Writer) eachLab(write func(*labSet)) {
	for i, l := range w.set.sortedLabs() {
		if i > 0 {
			_ = w.out.WriteByte('\n') // Flush reports any error
		}
		write(l)
	}
}
