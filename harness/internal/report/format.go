package report

import (
	"bufio"
	"io"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Format is a way to write a report.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Formats lists the formats.
var Formats = []Format{Text, JSON}

// A Writer takes records one by one, and writes their report.
type Writer struct {
	Set
	format Format
	style  Style
	out    *bufio.Writer
}

// NewWriter returns a Writer of one of the Formats.
func NewWriter(out io.Writer, format Format, style Style) *Writer {
	return &Writer{format: format, style: style, out: bufio.NewWriter(out)}
}

// Write takes in a record. JSON is written at once, and the rest on Close.
func (w *Writer) Write(r *result.Record) error {
	if w.format != JSON {
		w.Add(r)
		return nil
	}
	line, err := r.Line()
	if err != nil {
		return err
	}
	_, _ = w.out.Write(line) // Flush reports any error
	return w.out.Flush()
}

// Close writes the report.
func (w *Writer) Close() error {
	if w.format == Text {
		w.writeText(w.out, w.style)
	}
	return w.out.Flush()
}
