package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A document is a part of a file that has not been parsed yet. Its tree takes fifty times the memory of its text, so
// a large input is parsed a document at a time.
type document struct {
	text []byte
	line int
}

// splitDocuments cuts a text at each marker of a document. It leaves one whole that has a directive such as %YAML.
func splitDocuments(data []byte) []document {
	if bytes.HasPrefix(data, []byte("%")) || bytes.Contains(data, []byte("\n%")) {
		return []document{{data, 1}}
	}
	var docs []document
	start, end, firstLine, number := 0, 0, 1, 0
	for line := range bytes.Lines(data) {
		number++
		rest, isMarker := bytes.CutPrefix(line, []byte("---"))
		if isMarker && end > start && (len(rest) == 0 || rest[0] <= ' ') {
			docs = append(docs, document{data[start:end], firstLine})
			start, firstLine = end, number
		}
		end += len(line)
	}
	return append(docs, document{data[start:], firstLine})
}

// topLevel returns the value of a key at the start of a line, without parsing the text.
func topLevel(text []byte, key string) (value string, found bool) {
	rest, found := bytes.CutPrefix(text, []byte(key+":"))
	if !found {
		_, rest, found = bytes.Cut(text, []byte("\n"+key+":"))
	}
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(bytes.Trim(line, " \t\r\"'")), found
}

// What JSON allows and YAML does not: an object straight after another, as from
// jq, and a character as two escapes.
var (
	nextObject = regexp.MustCompile(`(?m)(\}\r?\n)\{`)
	surrogate  = regexp.MustCompile(`\\u[dD][89a-fA-F]`)
)

func parse(data []byte) ([]*yaml.Node, error) { return document{data, 1}.parse(new(yamltree.Parser)) }

func (d document) parse(parser *yamltree.Parser) ([]*yaml.Node, error) {
	data := d.text
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) &&
		json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)) == nil {
		data = surrogate.ReplaceAllLiteral(nextObject.ReplaceAll(data, []byte("$1--- {")), []byte(`\u25`))
	}
	docs, err := parser.Parse(data, d.line)
	return docs, cmp.Or(d.unrendered(err), err)
}

// unrendered returns a clearer error if the text fails to parse because it is an unrendered template.
func (d document) unrendered(err error) error {
	placed, ok := errors.AsType[*yamltree.Error](err)
	if !ok {
		return nil
	}
	number := d.line - 1
	for line := range bytes.Lines(d.text) {
		number++
		before, _, found := bytes.Cut(line, []byte("{{"))
		if found && number <= placed.Line && !bytes.ContainsAny(before, `"'#`) &&
			(number >= placed.Line-2 || len(bytes.TrimSpace(before)) == 0) {
			return yamltree.Errorf(number, "%.80q is a template; render it first, as with helm template",
				bytes.TrimSpace(line))
		}
	}
	return nil
}

// placeholders matches what Go's and Jinja's templates, envsubst, Flux, OpenShift and ytt fill in.
var placeholders = regexp.MustCompile(`\{\{|\{%|\$\{|: *["']?\$\(?[A-Za-z_]|#@|<%`)

// isTemplateAt reports whether an error may be due to a placeholder. One that stops the parser can be anywhere before
// its line, while one in a value is on that line.
func (d document) isTemplateAt(err error, isSyntax bool) bool {
	placed, ok := errors.AsType[*yamltree.Error](err)
	number := d.line - 1
	for line := range bytes.Lines(d.text) {
		if number++; ok && (isSyntax || number == placed.Line) && placeholders.Match(line) {
			return true
		}
	}
	return false
}

// withDefault matches a variable with a default, as Flux fills it in after a build.
var withDefault = regexp.MustCompile(`\$\{\w+:?[=-]([^${}]*)\}`)

// fillDefaults puts each variable's default in its place, and reports whether there was any. A shell fills in those
// of a command itself.
func fillDefaults(n *yaml.Node) (filled bool) {
	if n.Kind == yaml.ScalarNode && withDefault.MatchString(n.Value) && !strings.Contains(n.Value, "$${") {
		n.Value = withDefault.ReplaceAllString(n.Value, "$1")
		if n.Style == 0 {
			n.Tag = "" // it may be a number now
		}
		return true
	}
	for _, item := range yamltree.Items(n) {
		filled = fillDefaults(item) || filled
	}
	for key, value := range yamltree.Pairs(n) {
		if key.Value != "command" && key.Value != "args" && !strings.Contains(value.Value, "\n") {
			filled = fillDefaults(value) || filled
		}
	}
	return filled
}
