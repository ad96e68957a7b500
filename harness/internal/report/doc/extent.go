package doc

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// This file finds the damage that would make a block reach further than its author meant, or hide one.

// likeAMarker matches what is left of a marker after a typing mistake: either end of a comment, or the name where a
// marker has it.
var likeAMarker = regexp.MustCompile(`(?i)<!|<-|--\s*>|->\s*$|<\W*cgrouplab|^\W*/\s*cgrouplab`)

// findDamagedMarker returns the number of the first line of a block's old content that looks like a marker. A line that
// the new content has too is not lost, and does not count.
func findDamagedMarker(old, content string) (number int, found bool) {
	for line := range strings.Lines(old) {
		number++
		if likeAMarker.MatchString(line) && !strings.Contains(content, strings.TrimSpace(line)) {
			return number, true
		}
	}
	return 0, false
}

// A block ends with a comment that says how many lines were put in it, not counting empty ones.
const lineCountFormat = "<!-- %d generated lines -->\n"

var (
	lineCount = regexp.MustCompile(`<!-- (\d{1,9}) generated lines -->\s*$`)
	textLine  = regexp.MustCompile(`(?m)^.*\S`)
)

func countLines(text string) int { return len(textLine.FindAllStringIndex(text, -1)) }

// cutLineCount returns a block's content without that comment, and the comment's number. An earlier release wrote none.
func cutLineCount(block string) (content string, lines int, found bool) {
	m := lineCount.FindStringSubmatchIndex(block)
	if m == nil {
		return block, 0, false
	}
	lines, _ = strconv.Atoi(block[m[2]:m[3]]) // the pattern has checked it
	return block[:m[0]], lines, true
}

// holdsTwoOutputs is for a block that has no count of its lines. It reports whether the old content goes on after the
// end of what one block is filled with. That is one code block, or Markdown in which each lab ends with a collapsed
// block, as those releases wrote it.
func holdsTwoOutputs(old, content string) bool {
	const endOfLab = "</details>"
	if strings.Contains(old, endOfLab) {
		// Each lab that is still there has the text of its summary in the new content.
		labs, rest := 0, content
		for _, m := range summary.FindAllStringSubmatch(old, -1) {
			if before, after, found := strings.Cut(rest, m[1]); found {
				labs, rest = labs+1, before+after
			}
		}
		return strings.Count(old, endOfLab) > max(labs, 1) ||
			!strings.HasSuffix(strings.TrimSpace(old), endOfLab)
	}
	first := goldmark.DefaultParser().Parse(text.NewReader([]byte(old))).FirstChild()
	_, isFenced := first.(*ast.FencedCodeBlock)
	fences := func(text string) int { return len(likeAFence.FindAllString(text, -1)) }
	return isFenced && first.NextSibling() != nil || fences(old) > max(fences(content), 2)
}

var summary = regexp.MustCompile(`<summary>(.+)</summary>`)

var likeAFence = regexp.MustCompile("(?m)^.*(``|~~).*$")

var fence = regexp.MustCompile("^ {0,3}(```+|~~~+)")

// checkFences returns an error if a code fence is not closed, since the markers after it would be taken for code. The
// error begins with a line number.
func checkFences(body []byte) error {
	// An unclosed fence reaches to the end of the file, so it would take in this line.
	const end = "\n\nend\n"
	source := slices.Concat(body, []byte(end))
	page := goldmark.DefaultParser().Parse(text.NewReader(source))
	for node := page.FirstChild(); node != nil; node = node.NextSibling() {
		code, isFenced := node.(*ast.FencedCodeBlock)
		if !isFenced || code.Lines().Len() == 0 {
			continue
		}
		start, stop := code.Lines().At(0).Start, code.Lines().At(code.Lines().Len()-1).Stop
		before := bytes.Split(source[:start], []byte("\n"))
		opening := fence.FindSubmatch(before[len(before)-2])
		if stop > len(body) || opening != nil && closedByAnotherBlock(source[start:stop], opening[1]) {
			return fmt.Errorf("%d: the code fence is not closed, so it is in doubt which markers are code; close it",
				len(before)-1)
		}
	}
	return nil
}

// closedByAnotherBlock reports whether some code has a marker in it, and also the opening fence of another code block.
// It then only seems to be closed, by the closing fence of that block.
func closedByAnotherBlock(code, opening []byte) bool {
	return markerStart.Match(code) && slices.ContainsFunc(bytes.Split(code, []byte("\n")), func(line []byte) bool {
		m := fence.FindSubmatch(line)
		return m != nil && bytes.HasPrefix(m[1], opening)
	})
}
