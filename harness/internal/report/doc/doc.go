// Package doc fills the marked blocks of a Markdown file, and leaves every other
// byte as it is.
//
// A block lies between two comments, each on a line of its own:
//
//	<!-- cgrouplab RESULTS [FLAGS] -->
//	<!-- /cgrouplab -->
//
// Markers in code are not markers, so a page can show how to write them.
package doc

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// MaxSize bounds a Markdown file.
const MaxSize = 16 << 20

var (
	// markerStart matches the start of a marker, also with a stray sign after the name.
	markerStart = regexp.MustCompile(`(?i)<!--\s*/?\s*cgrouplab([\s:;,=]|-->)`)
	markerLine  = regexp.MustCompile(`(?i)^<!--\s*(/?)\s*cgrouplab(\s.*?)?-->\s*$`)
	bom         = []byte("\ufeff")
)

type marker struct {
	line       int
	start, end int // of its line in the file, with the newline
	closes     bool
	args       string
}

// Update returns a file with each block filled by what render makes of its
// marker's arguments, and the lines of those blocks that were stale.
func Update(
	name string, source []byte, render func(args string) (string, error),
) (updated []byte, stale []int, err error) {
	markers, err := scan(source)
	if err = cmp.Or(checkFences(bytes.TrimPrefix(source, bom)), err); err != nil {
		return nil, nil, fmt.Errorf("%s:%w", name, err)
	}
	if markers == nil {
		return nil, nil, fmt.Errorf("%s has no block to fill; mark one with the lines <!-- cgrouplab RESULTS --> and "+
			"<!-- /cgrouplab -->, in UTF-8", name)
	}
	copied := 0
	for i := 0; i < len(markers); i += 2 {
		opening := markers[i]
		switch {
		case opening.closes:
			return nil, nil, fmt.Errorf("%s:%d: this marker closes no block; remove it, or open one above",
				name, opening.line)
		case i+1 == len(markers) || !markers[i+1].closes:
			return nil, nil, fmt.Errorf("%s:%d: the block is not closed; add the line <!-- /cgrouplab --> after it",
				name, opening.line)
		}
		content, err := render(opening.args)
		if err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", name, opening.line, err)
		}
		content = "\n" + strings.TrimRight(content, "\n") + "\n\n"
		count := fmt.Sprintf(lineCountFormat, countLines(content))
		if bytes.HasSuffix(source[:opening.end], []byte("\r\n")) {
			content, count = strings.ReplaceAll(content, "\n", "\r\n"), strings.ReplaceAll(count, "\n", "\r\n")
		}
		old, lines, hasCount := cutLineCount(string(source[opening.end:markers[i+1].start]))
		if old == content {
			continue
		}
		if n, found := findDamagedMarker(old, content); found {
			return nil, nil, fmt.Errorf("%s:%d: this looks like a marker, inside the block that begins at line %d, "+
				"so it is in doubt where that block ends; correct the marker or the code fence before it, or "+
				"remove the line", name, opening.line+n, opening.line)
		}
		if hasCount && countLines(old) > lines || !hasCount && holdsTwoOutputs(old, content) {
			return nil, nil, fmt.Errorf("%s:%d: the block holds more than was generated for it, as if text had been "+
				"added or markers deleted; move the text out, put the markers back, or empty the block",
				name, opening.line)
		}
		stale = append(stale, opening.line)
		updated = append(append(updated, source[copied:opening.end]...), content+count...)
		copied = markers[i+1].start
	}
	return append(updated, source[copied:]...), stale, nil
}

// scan finds the markers. Its error begins with a line number.
func scan(source []byte) (markers []marker, err error) {
	body := bytes.TrimPrefix(source, bom)
	isHTML := htmlIn(body)
	offset, number := 0, 0
	for line := range bytes.Lines(body) {
		number++
		start := len(source) - len(body) + offset
		at := markerStart.FindIndex(line)
		if at != nil && isHTML(offset+at[0]) {
			m := markerLine.FindSubmatch(line)
			if m == nil || bytes.Contains(m[2], []byte("-->")) {
				return nil, fmt.Errorf("%d: a marker has to be a whole line, from its first column, in the form "+
					"<!-- cgrouplab RESULTS --> or <!-- /cgrouplab -->; correct it", number)
			}
			markers = append(markers, marker{number, start, start + len(line), len(m[1]) > 0, string(m[2])})
		}
		offset += len(line)
	}
	return markers, nil
}

// htmlIn returns a function that reports whether Markdown takes the byte at an
// offset for HTML, as it does a comment outside code.
func htmlIn(body []byte) func(offset int) bool {
	var spans []text.Segment
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(body)),
		func(node ast.Node, _ bool) (ast.WalkStatus, error) {
			switch n := node.(type) {
			case *ast.HTMLBlock:
				spans = append(append(spans, n.Lines().Sliced(0, n.Lines().Len())...), n.ClosureLine)
			case *ast.RawHTML:
				spans = append(spans, n.Segments.Sliced(0, n.Segments.Len())...)
			}
			return ast.WalkContinue, nil
		})
	return func(offset int) bool {
		return slices.ContainsFunc(spans, func(s text.Segment) bool { return s.Start <= offset && offset < s.Stop })
	}
}
