package manifest

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file reads the settings that stand beside resources, in the forms that charts and operators commonly have.

var (
	envKey     = regexp.MustCompile(`(?i)^(extra|additional)?_?env(s|vars|ironment|variables)?$`)
	commandKey = regexp.MustCompile(`(?i)^(command|(extra|additional)?_?(args|flags))$`)
	jvmKey     = regexp.MustCompile(`(?i)jvm|java`)
	heapFlag   = regexp.MustCompile(`-Xm[xs]|-XX:\w*(RAM|Heap|DirectMemory)|--max[-_]old[-_]space`)
)

// readSettings adds to a container's image, command and variables what the keys of a map say.
func (c *Container) readSettings(n *yaml.Node) {
	at := func(n *yaml.Node) Position { return Position{c.File, n.Line} }
	set := func(name, text string, source *yaml.Node) {
		isKnown := source.Kind == yaml.ScalarNode && !strings.Contains(text, "{{") && !strings.Contains(text, "$")
		c.Env[name] = newVariable(text, isKnown, at(source))
	}
	for key, value := range yamltree.Pairs(n) {
		switch {
		case key.Value == "image":
			c.Image = cmp.Or(value.Value, textOf(value, "repository"), textOf(value, "name"))
		case envKey.MatchString(key.Value):
			for name, v := range yamltree.Pairs(value) {
				if v = cmp.Or(yamltree.Get(v, "value"), v); !yamltree.IsNull(v) && (v.Value != "" || v.Content != nil) {
					set(name.Value, v.Value, v)
				}
			}
			for _, item := range yamltree.Items(cmp.Or(parseEmbedded(value), value)) {
				v := cmp.Or(yamltree.Get(item, "value"), item)
				set(textOf(item, "name"), v.Value, v)
			}
		case commandKey.MatchString(key.Value):
			var words []Word
			for _, item := range yamltree.Items(value) {
				words = append(words, Word{item.Value, at(item)})
			}
			if c.Command = append(c.Command, words...); key.Value == "command" {
				c.Command = append(words, c.Command[:len(c.Command)-len(words)]...)
			}
		case heapFlag.MatchString(value.Value) && !strings.Contains(strings.TrimSpace(value.Value), "\n"):
			set(key.Value, value.Value, value)
		case jvmKey.MatchString(key.Value):
			if text, source := flagsIn(value); source != nil {
				set(key.Value, text, source)
			}
		case key.Value == "postgresql":
			if size := yamltree.Get(value, "parameters", "shared_buffers"); size != nil {
				c.Command = []Word{{"postgres", at(size)}, {"--shared_buffers=" + size.Value, at(size)}}
			}
		}
	}
}

// flagsIn returns the heap flags in a list, or in a map such as {-Xmx: 4g}, and the node of the one that counts most.
func flagsIn(n *yaml.Node) (text string, source *yaml.Node) {
	var flags []string
	add := func(flag string, n *yaml.Node) {
		if heapFlag.MatchString(flag) && n.Kind == yaml.ScalarNode {
			if flags = append(flags, flag); source == nil || strings.Contains(flag, "-Xmx") {
				source = n
			}
		}
	}
	for _, item := range yamltree.Items(n) {
		add(item.Value, item)
	}
	for key, value := range yamltree.Pairs(n) {
		if strings.HasPrefix(key.Value, "-X") {
			add(key.Value+value.Value, value)
		} else {
			add(value.Value, value)
		}
	}
	return strings.Join(flags, " "), source
}
