package report

import (
	"bufio"
	"errors"
	"io"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Format is a way to write a report.
type Format string

// The formats.
const (
	Text       Format = "text"
	Markdown   Format = "markdown"
	CSV        Format = "csv"
	JSON       Format = "json"
	JUnit      Format = "junit"
	HTML       Format = "html"
	Transcript Format = "transcript"
)

// Formats lists the formats.
var Formats = []Format{Text, Markdown, CSV, JSON, JUnit, HTML, Transcript}

// A Style says how a report for people looks.
type Style struct {
	Colour bool
	// Bare leaves out each lab's title and text, for a page that has its own.
	Bare bool
}

// A Writer takes records one by one, and writes their report.
type Writer struct {
	format Format
	style  Style
	out    *bufio.Writer
	set    recordSet
	sheet  sheet
}

// NewWriter returns a Writer of one of the Formats.
func NewWriter(out io.Writer, format Format, style Style) *Writer {
	w := &Writer{format: format, style: style, out: bufio.NewWriter(out)}
	w.set.examples = map[Format]exampleKind{Transcript: outputs, HTML: charted}[format]
	return w
}

// Write takes in a record. JSON is written at once, and the rest on Close.
func (w *Writer) Write(r *result.Record) error {
	switch w.format {
	case JSON:
		line, err := r.Line()
		if err != nil {
			return err
		}
		_, _ = w.out.Write(line) // Flush reports any error
		return w.out.Flush()
	case CSV:
		w.sheet.add(r)
	default:
		w.set.add(r)
	}
	return nil
}

// Close writes the report.
func (w *Writer) Close() (err error) {
	switch w.format {
	case Text:
		w.eachLab(func(l *labSet) { l.section(w.style).writeText(w.out, w.style) })
	case Markdown:
		w.eachLab(func(l *labSet) { l.section(w.style).writeMarkdown(w.out) })
	case Transcript:
		w.eachLab(func(l *labSet) { l.writeTranscript(w.out, w.style) })
	case CSV:
		err = w.sheet.write(w.out)
	case JUnit:
		err = w.set.writeJUnit(w.out)
	case HTML:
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
