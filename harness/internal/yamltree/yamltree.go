// Package yamltree reads YAML into plain trees of nodes that keep their lines:
// no aliases, no merge keys and no duplicate keys, within stated limits.
package yamltree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"go.yaml.in/yaml/v4/plugin/tabindent"
)

// The limits on nesting, and on the values that aliases add to a file.
const (
	maxDepth = 64
	maxNodes = 1_000_000
)

// An Error is a fault at a line of a file.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an Error at a line. In names its file later.
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}

// At places err at a line, unless it is nil or has one already.
func At(line int, err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	return &Error{Line: line, Err: err}
}

// In names the file that err is about.
func In(file string, err error) error {
	placed, ok := errors.AsType[*Error](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("%s: %w", file, err)
	case placed.File == "":
		placed.File = file
	}
	return err
}

// ReadFile reads a file, unless it is larger than a limit of whole MiB.
func ReadFile(name string, limit int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(name, f, limit)
}

// ReadAll is ReadFile for a stream.
func ReadAll(name string, in io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: the file is larger than %d MiB; split it", name, limit>>20)
	}
	return data, err
}

// Parse returns the documents of a file that are not empty.
func Parse(data []byte) ([]*yaml.Node, error) { return new(Parser).Parse(data, 1) }

// A Parser reads a file a part at a time. The limit on what aliases add is for all parts together.
type Parser struct {
	// LastKeyWins allows a key to be given twice, as helm does.
	LastKeyWins bool
	added       int
}

// Parse returns the documents that are not empty, in a part that begins at some line of its file.
func (p *Parser) Parse(data []byte, firstLine int) ([]*yaml.Node, error) {
	docs, err := p.parse(data, firstLine-1)
	if err != nil && firstLine > 1 {
		// This is slower, but gives the right lines within a message too.
		fresh := Parser{LastKeyWins: p.LastKeyWins}
		_, again := fresh.parse(append(bytes.Repeat([]byte("\n"), firstLine-1), data...), 0)
		return nil, cmp.Or(again, err)
	}
	return docs, err
}

func moveDown(n *yaml.Node, lines int) {
	n.Line += lines
	for _, child := range n.Content {
		moveDown(child, lines)
	}
}

func (p *Parser) parse(data []byte, linesBefore int) ([]*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(data),
		yaml.WithPlugin(tabindent.New(), loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		return nil, err
	}
	var docs []*yaml.Node
	budget := maxNodes - p.added + len(data) // no file holds more values than bytes
	defer func() { p.added = max(p.added, maxNodes-budget) }()
	for {
		var doc yaml.Node
		err := loader.Load(&doc)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, Errorf(max(syntax.Mark.Line, 1), "not valid YAML: %s%s", syntax.Message, hint(data))
		}
		if err != nil {
			return nil, err
		}
		moveDown(&doc, linesBefore)
		root, err := p.expand(doc.Content[0], 0, &budget)
		if err != nil {
			return nil, err
		}
		if !IsNull(root) {
			docs = append(docs, root)
		}
	}
}

// hint names what is easy to overlook in a file, and may be why it does not parse.
func hint(data []byte) string {
	for _, unseen := range []struct{ text, advice string }{
		{"\u00a0", "has a no-break space; replace it with a plain one"},
		{"```", "has a Markdown code fence; remove it"},
		{"\t", "has a tab; indent with spaces"},
	} {
		if i := bytes.Index(data, []byte(unseen.text)); i >= 0 {
			return fmt.Sprintf(" (line %d %s)", 1+bytes.Count(data[:i], []byte("\n")), unseen.advice)
		}
	}
	return ""
}

func (p *Parser) expand(n *yaml.Node, depth int, budget *int) (*yaml.Node, error) {
	*budget--
	if *budget < 0 {
		return nil, Errorf(n.Line, "aliases expand to more than %d values; write fewer", maxNodes)
	}
	if depth > maxDepth {
		return nil, Errorf(n.Line, "values nest more than %d deep, or an alias holds itself", maxDepth)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return p.expand(n.Alias, depth+1, budget)
	case yaml.ScalarNode:
		return n, nil
	}
	out := *n
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		var err error
		if out.Content[i], err = p.expand(child, depth+1, budget); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return &out, p.flatten(&out)
	}
	return &out, nil
}

// flatten refuses a mapping's duplicate keys and takes in those of its "<<".
func (p *Parser) flatten(n *yaml.Node) error {
	var own, merged []*yaml.Node
	indexes := map[string]int{}
	for key, value := range Pairs(n) {
		switch first, twice := indexes[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return Errorf(key.Line, "a key has to be plain text; if {{ }} is a template's, render it first")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case twice && p.LastKeyWins:
			own[first], own[first+1] = key, value
		case twice:
			return Errorf(key.Line, "duplicate key %q, first given at line %d; keep one", key.Value, own[first].Line)
		default:
			indexes[key.Value] = len(own)
			own = append(own, key, value)
		}
	}
	if i := slices.IndexFunc(merged, func(m *yaml.Node) bool { return m.Kind != yaml.MappingNode }); i >= 0 {
		return Errorf(merged[i].Line, "<< takes a map, or a list of maps")
	}
	for _, m := range merged {
		for key, value := range Pairs(m) {
			if _, taken := indexes[key.Value]; !taken {
				indexes[key.Value] = len(own)
				own = append(own, key, value)
			}
		}
	}
	n.Content = own
	return nil
}
