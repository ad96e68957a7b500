package observe

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

const (
	// reportPrefix begins the name=value pairs that a program prints for the harness.
	reportPrefix = "cgrouplab: "
	// usagePrefix follows reportPrefix when a workload rejects its arguments.
	usagePrefix = "usage error: "
	// threadPrefix follows reportPrefix when a workload tells when one of its threads ran.
	threadPrefix = "thread "
	// maxLine is how much of an unfinished line is held. A longer line is passed on in pieces, and its last
	// maxMatch bytes are held back each time, so that no report or captured number is cut in two.
	maxLine  = 64 << 10
	maxMatch = 4 << 10
)

// A scanner takes the reports and the captured numbers out of one stream, and passes on the rest as text.
type scanner struct {
	output *output
	// writeText receives everything that is not a report or a line of the Go runtime's trace.
	writeText func([]byte)
	// fromExec says that the stream is an exec step's, and hasGoTrace that it may hold the Go runtime's trace.
	fromExec, hasGoTrace bool

	// line is the current, unfinished line.
	line []byte
	// headFlushed says that the line was too long, and that its start has been passed on already.
	headFlushed bool
	// afterReport says that the last byte was a carriage return that ended a report.
	afterReport bool
	// searched is how much of line the captures have seen: up to its last carriage return.
	searched int
	// window is the part of the current segment that captures may still match. A segment ends at a newline or a
	// carriage return, and a capture takes its first match in each.
	window []byte
	// windowTrimmed says that the window no longer begins at the start of its segment.
	windowTrimmed bool
	// captured marks the captures that have matched in the current segment.
	captured map[string]bool
}

func (o *output) newScanner(writeText func([]byte)) *scanner {
	return &scanner{output: o, writeText: writeText, captured: map[string]bool{}}
}

func (s *scanner) write(data []byte) {
	for len(data) > 0 {
		if s.afterReport {
			data, s.afterReport = bytes.TrimPrefix(data, []byte("\n")), false
			continue
		}
		n := min(len(data), maxLine-len(s.line))
		if end := bytes.IndexAny(data[:n], "\r\n"); end >= 0 {
			n = end + 1
		}
		s.line, data = append(s.line, data[:n]...), data[n:]
		switch last := s.line[len(s.line)-1]; {
		case last == '\n':
			s.endLine()
		case len(s.line) == maxLine:
			s.flushHead()
		case last == '\r':
			s.endSegment()
		}
	}
}

// close processes a last line that has no newline.
func (s *scanner) close() {
	if len(s.line) > 0 {
		s.endLine()
	}
}

// endSegment handles a carriage return. A progress bar may never print a newline, so the captures run on the text now.
func (s *scanner) endSegment() {
	text, _, isReport := s.splitReport()
	if isReport {
		s.endLine()
		s.afterReport = true
		return
	}
	s.search(text[min(s.searched, len(text)):])
	s.searched = len(s.line)
}

func (s *scanner) endLine() {
	text, report, isReport := s.splitReport()
	isTraceOnly := s.hasGoTrace && s.output.addTraceLine(text) || s.output.addHeapLine(text)
	if !isTraceOnly {
		s.writeText(text)
		s.search(text[min(s.searched, len(text)):])
	}
	if isReport {
		s.output.addReport(report, s.fromExec)
	}
	s.line, s.headFlushed, s.searched = s.line[:0], false, 0
}

// flushHead passes on all but the last maxMatch bytes of a line that has reached maxLine.
func (s *scanner) flushHead() {
	if !s.headFlushed && bytes.HasPrefix(s.line, []byte(reportPrefix)) {
		s.output.fail(fmt.Errorf("the workload printed a report line of more than %d KiB; split it", maxLine>>10))
	}
	n := len(s.line) - maxMatch
	s.writeText(s.line[:n])
	if s.searched < n {
		s.searchPiece(s.line[s.searched:n])
	}
	s.line = s.line[:copy(s.line, s.line[n:])]
	s.headFlushed = true
	s.searched = max(0, s.searched-n)
	if s.line[len(s.line)-1] == '\r' {
		s.endSegment()
	}
}

// splitReport separates a report from the text before it. A report may follow progress text that has no newline,
// but there it counts only if it is well formed, since other text may mention cgrouplab too.
func (s *scanner) splitReport() (text []byte, report string, isReport bool) {
	if rest, ok := bytes.CutPrefix(s.line, []byte(reportPrefix)); ok && !s.headFlushed {
		return nil, string(rest), true
	}
	at := bytes.LastIndex(s.line, []byte(reportPrefix))
	if at < 0 {
		return s.line, "", false
	}
	report = string(s.line[at+len(reportPrefix):])
	pairs := strings.Fields(report)
	for _, pair := range pairs {
		if _, _, err := parsePair(pair); err != nil {
			return s.line, "", false
		}
	}
	if len(pairs) == 0 {
		return s.line, "", false
	}
	return s.line[:at], report, true
}

// search runs the captures on the rest of the current segment.
func (s *scanner) search(text []byte) {
	s.window = append(s.window, bytes.TrimRight(text, "\r\n")...)
	if len(s.window) > 0 {
		s.capture(len(s.window))
	}
	s.window, s.windowTrimmed = s.window[:0], false
	clear(s.captured)
}

// searchPiece runs the captures on a piece of a long segment. A match near its end may be incomplete, so that is
// left for the next piece.
func (s *scanner) searchPiece(text []byte) {
	s.window = append(s.window, text...)
	if len(s.window) > 2*maxMatch {
		s.capture(len(s.window) - maxMatch)
		tail := s.window[len(s.window)-2*maxMatch:]
		s.window = s.window[:copy(s.window, tail)]
		s.windowTrimmed = true
	}
}

// capture takes the first match of each capture in the window, if it ends by limit.
func (s *scanner) capture(limit int) {
	for name, pattern := range s.output.capture {
		if s.captured[name] {
			continue
		}
		matches := pattern.FindAllSubmatchIndex(s.window, 2)
		// Once the window has been trimmed, its first byte is not the start of a line, though ^ matches there.
		if s.windowTrimmed && len(matches) > 0 && matches[0][0] == 0 {
			matches = matches[1:]
		}
		if len(matches) == 0 || matches[0][1] > limit {
			continue
		}
		s.captured[name] = true
		group := s.window[max(matches[0][2], 0):max(matches[0][3], 0)]
		if value, isNumber := metric.ParseNumber(string(bytes.TrimSpace(group))); isNumber {
			s.output.set("reported."+name, value)
		} else {
			s.output.fail(fmt.Errorf("the capture %s took %.80q, which is no number; narrow its group", name, group))
		}
	}
}
