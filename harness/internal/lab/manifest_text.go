package lab

import (
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Text returns the manifest as YAML that a record may hold: with the lab's defaults and aliases filled in, and with no
// secret. A variable of the lab stays $(NAME). A file beside the lab is only named, as anything in it may be a secret.
func (m *Manifest) Text() string {
	var documents []string
	for _, o := range m.Objects {
		if o.written == nil {
			return "# Records leave out the text of a file. See " + filepath.Base(o.File) + ".\n"
		}
		documents = append(documents, yamltree.Block(maskObject(o.written, "", false)))
	}
	return strings.Join(documents, "---\n")
}

// maskObject returns a copy of a node, which stands under a key, without the data of Secrets and what looks like one.
func maskObject(n *yaml.Node, key string, isSecretData bool) *yaml.Node {
	if n.Kind == yaml.ScalarNode {
		text := redact.ReplaceGuesses(key, n.Value, func(string, string) string { return redact.Mask })
		if isSecretData {
			text = redact.Mask
		}
		if text == n.Value {
			return n
		}
		return yamltree.Text(text, n.Line)
	}
	out := *n
	out.Content = slices.Clone(n.Content)
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode:
			out.Content[i] = maskObject(child, flagBefore(n.Content, i), isSecretData)
		case i%2 == 0:
		case n.Content[i-1].Value == "value" && yamltree.Get(n, "name") != nil:
			out.Content[i] = maskObject(child, yamltree.Get(n, "name").Value, isSecretData)
		default:
			// A Secret's annotations can repeat its data.
			key := n.Content[i-1].Value
			out.Content[i] = maskObject(child, key, isSecretData && key != "name" || isKind(n, "Secret") &&
				slices.Contains([]string{"data", "stringData", "metadata"}, key))
		}
	}
	return &out
}

func isKind(object *yaml.Node, kind string) bool {
	n := yamltree.Get(object, "kind")
	return n != nil && n.Value == kind
}

// secretsInObject returns the values that a pod's output, status or events may repeat, and that records must not hold:
// the data of a Secret and, in a file beside the lab, every variable and the data of a ConfigMap.
func secretsInObject(object *yaml.Node, isFromFile bool) (secrets []redact.Secret) {
	add := func(name, value string) { secrets = append(secrets, redact.Outside(map[string]string{name: value})...) }
	if isKind(object, "Secret") || isFromFile && isKind(object, "ConfigMap") {
		for _, section := range []string{"data", "stringData"} {
			for name, value := range yamltree.Pairs(yamltree.Get(object, section)) {
				add(name.Value, value.Value)
				decoded, err := base64.StdEncoding.DecodeString(value.Value)
				if err == nil && isKind(object, "Secret") {
					add(name.Value, string(decoded))
				}
			}
		}
	}
	if isFromFile {
		mapValues(object, func(name, value string) string {
			if name != "" && !strings.HasPrefix(name, "-") {
				add(name, value)
			}
			return value
		})
	}
	return secrets
}
