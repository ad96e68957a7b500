package lab

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// ContainerNames returns the names under the case's containers key, in order.
func (b Builder) ContainerNames() []string {
	var names []string
	for key := range yamltree.Pairs(yamltree.Get(b.node, "containers")) {
		names = append(names, key.Value)
	}
	return names
}

// ChangeContainer calls change with the keys of one container. In a case without the containers key, those are the
// case's own keys.
func (b *Builder) ChangeContainer(name string, change func(*Builder)) {
	own := yamltree.Get(b.node, "containers", name)
	if own == nil {
		change(b)
		return
	}
	container := Builder{node: own, Dir: b.Dir}
	change(&container)

	// The container keeps its place, since that is the order in which containers start.
	containers := *yamltree.Get(b.node, "containers")
	containers.Content = slices.Clone(containers.Content)
	containers.Content[slices.Index(containers.Content, own)] = container.node
	whole := *b.node
	whole.Content = slices.Clone(whole.Content)
	whole.Content[slices.Index(whole.Content, yamltree.Get(b.node, "containers"))] = &containers
	b.node = &whole
}

// ClearLimits removes limits from one container, also if it has them from the case's own keys.
func (b *Builder) ClearLimits(container string, names ...string) {
	for _, name := range names {
		b.clear(container, "limits", name)
	}
}

// ClearEnv removes a variable from one container, also if it has that from the case's own keys.
func (b *Builder) ClearEnv(container, name string) { b.clear(container, "env", name) }

func (b *Builder) clear(container string, path ...string) {
	b.ChangeContainer(container, func(own *Builder) { own.unset(path...) })
	if yamltree.Get(b.node, path...) != nil {
		null := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
		b.ChangeContainer(container, func(own *Builder) { own.setNode(null, path) })
	}
}

// ClearGoTrace leaves the Go runtime's trace off for one container, unless the case reads it.
func (b *Builder) ClearGoTrace(container string) { b.clear(container, "go-trace") }

// SetRepeat sets how many times the case runs.
func (b *Builder) SetRepeat(n int) { b.set(strconv.Itoa(n), "repeat") }

// AddAlways adds a condition that has to be true all through a step.
func (b *Builder) AddAlways(condition string) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	if old := yamltree.Get(b.node, "always"); old != nil && !yamltree.IsNull(old) {
		list.Content = slices.Clone(yamltree.AsList(old).Content)
	}
	list.Content = append(list.Content, yamltree.Text(condition, 0))
	b.setNode(list, []string{"always"})
}

// SetStopOnError has a load step end at its first failed request.
func (b *Builder) SetStopOnError() { b.set("true", Load, "stop-on-error") }

// Unnamed returns a copy of a step without its name.
func (b Builder) Unnamed() Builder {
	b.unset("name")
	return b
}

// WaitStep returns a step that waits until a condition is true.
func WaitStep(condition string) Builder {
	var step Builder
	step.setNode(yamltree.Text(condition, 0), []string{Wait})
	return step
}

// TextWithTable returns the file of a lab that has a table of these expressions.
func TextWithTable(name string, columns []string, cases ...Builder) ([]byte, error) {
	file := fileOf(name, cases...)
	file.setList(columns, "table")
	return yaml.Dump(file.node, yaml.WithLineWidth(-1))
}
