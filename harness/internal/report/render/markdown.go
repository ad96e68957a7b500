package render

import (
	"regexp"
	"strings"
)

// MarkdownLink returns text as Markdown, linked to an address unless that is "".
func MarkdownLink(text, address string) string {
	if address == "" {
		return EscapeMarkdown(text)
	}
	return "[" + EscapeMarkdown(text) + "](" + address + ")"
}

var (
	// An underscore inside a word is no markup, and is left as it is.
	markup     = regexp.MustCompile("[\\\\`*\\[\\]<>|&~$]|\\b_+|_+\\b")
	blockStart = regexp.MustCompile(`^(\d*)([#+=.)-])`)
	backticks  = regexp.MustCompile("`{3,}")
)

// EscapeMarkdown returns text that CommonMark and GitHub show as it is.
func EscapeMarkdown(text string) string {
	return markup.ReplaceAllStringFunc(Printable(text), func(marks string) string {
		return `\` + strings.Join(strings.Split(marks, ""), `\`)
	})
}

// Paragraph returns text as Markdown that shows it as it is, and opens no list or heading.
func Paragraph(text string) string {
	return blockStart.ReplaceAllString(EscapeMarkdown(strings.TrimSpace(text)), `$1\$2`)
}

// Fence returns text as a block of code that nothing in it can close.
func Fence(language, text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}
