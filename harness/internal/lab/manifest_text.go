package lab

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Text returns the manifest as YAML that a record may hold: with the lab's defaults and aliases filled in, and with no
// secret. A variable of the lab stays $(NAME).
func (m *Manifest) Text() string {
	var documents []string
	for _, o := range m.Objects {
		documents = append(documents, yamltree.Block(withoutSecrets(o.written, o.isFromFile)))
	}
	return strings.Join(documents, "---\n")
}

// withoutSecrets masks an object's secrets. In a file beside the lab, every variable and every ConfigMap may be one.
func withoutSecrets(object *yaml.Node, isFromFile bool) *yaml.Node {
	mask := func(string, string) string { return redact.Mask }
	object = mapValues(object, func(name, value string) string {
		isVariable := name != "" && !strings.HasPrefix(name, "-")
		if isFromFile && isVariable && !redact.IsPlain(value) {
			return redact.Reference(name)
		}
		return redact.ReplaceGuesses(name, value, mask)
	})
	object = mapCommands(object, func(words []string) []string {
		masker := redact.New(redact.GuessInCommand(words))
		for i, word := range words {
			words[i] = masker.Text(word)
		}
		return words
	})
	kind := yamltree.Get(object, "kind")
	isSecret := isFromFile || kind != nil && kind.Value == "Secret"
	for section, data := range yamltree.Pairs(object) {
		if !slices.Contains([]string{"data", "stringData", "binaryData"}, section.Value) {
			continue
		}
		for i := 1; i < len(data.Content); i += 2 {
			value := data.Content[i].Value
			text := redact.ReplaceGuesses(data.Content[i-1].Value, value, mask)
			if isSecret {
				text = redact.Mask
			}
			// mapValues has made a copy of data.
			data.Content[i] = yamltree.Text(text, data.Line)
		}
	}
	return object
}
