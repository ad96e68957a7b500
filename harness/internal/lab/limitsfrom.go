package lab

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// goRuntimeVariables change what a Go program does, so limits-from cannot leave one out.
var goRuntimeVariables = []string{"GOMEMLIMIT", "GOMAXPROCS", "GOGC", "GODEBUG"}

// plainSetting matches a value such as 4 or 400MiB.
var plainSetting = regexp.MustCompile(`^(\d{1,12}([KMGT]i)?B?|off)$`)

// withLimitsFrom returns a container's keys, merged over those that its limits-from gives. The case gets a caution for
// what that leaves out, unless the container gives it itself.
func (c *Case) withLimitsFrom(spec *yaml.Node) (*yaml.Node, error) {
	from := yamltree.Get(spec, "limits-from")
	if from == nil || yamltree.IsNull(from) {
		return spec, nil
	}
	source, err := c.Lab.findInManifest(from.Value)
	if err != nil {
		return nil, yamltree.At(from.Line, err)
	}
	base := &yaml.Node{Kind: yaml.MappingNode}
	set := func(value *yaml.Node, path ...string) { base = merge(base, yamltree.Nest(path, value)) }
	gives := func(path ...string) bool { return yamltree.Get(spec, path...) != nil }

	flags, leftOut := source.DockerFlags()
	leftOut = slices.DeleteFunc(leftOut, func(name string) bool { return gives("limits", name) })
	if gives("limits", "cpus") {
		delete(flags, "cpu-quota")
		delete(flags, "cpu-period")
	}
	if gives("limits", "cpu-quota") {
		delete(flags, "cpus")
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		set(limitNode(name, flags[name], from.Line), "limits", name)
	}
	// Swap stays off under another memory limit.
	swapIsOff := source.InPod != nil || flags["memory"] != nil && slices.Equal(flags["memory"], flags["memory-swap"])
	if memory := yamltree.Get(spec, "limits", "memory"); memory != nil && swapIsOff {
		set(memory, "limits", "memory-swap")
	}

	for _, name := range slices.Sorted(maps.Keys(source.Env)) {
		v, changesGo := source.Env[name], slices.Contains(goRuntimeVariables, name)
		switch {
		case gives("env", name):
		// Records get published, so a lab cannot pull in this machine's variables by way of a Compose file.
		case v.Known && (!v.Local || changesGo && plainSetting.MatchString(v.Value)):
			set(yamltree.Text(v.Value, from.Line), "env", name)
			if !changesGo {
				c.Lab.outside = append(c.Lab.outside, redact.Outside(map[string]string{name: v.Value})...)
			}
		case changesGo:
			return nil, yamltree.Errorf(from.Line,
				"%s takes %s from elsewhere, and that changes what Go does; give it under env", from.Value, name)
		default:
			leftOut = append(leftOut, "the variable "+name)
		}
	}
	if source.EnvFrom && !gives("env") {
		leftOut = append(leftOut, "the variables of an envFrom or env file that is not in the input")
	}
	if file, _, _ := strings.Cut(from.Value, "#"); manifest.NotMerged(resolvePath(c.Lab.dir, file)) != "" {
		leftOut = append(leftOut, "the files that Compose would merge with "+file)
	}
	if len(leftOut) > 0 {
		c.Cautions = append(c.Cautions, Remark{from.Line, "limits-from leaves out " + strings.Join(leftOut, ", ")})
	}
	return merge(base, spec), nil
}

// limitNode returns the values of a flag as a lab would have them.
func limitNode(name string, values []string, line int) *yaml.Node {
	if limit, _ := limits.Find(name); limit.Form != limits.List {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: values[0], Line: line}
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: line}
	for _, value := range values {
		list.Content = append(list.Content, yamltree.Text(value, line))
	}
	return list
}

// findInManifest returns the container that FILE#CONTAINER names.
func (lab *Lab) findInManifest(reference string) (*manifest.Container, error) {
	name, container, _ := strings.Cut(reference, "#")
	file := resolvePath(lab.dir, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || container == "" {
		return nil, fmt.Errorf("%q is not FILE#CONTAINER with a file that exists; write one such as "+
			"deploy/api.yaml#api, from the lab's directory", reference)
	}
	read, err := lab.manifests.Do(file, func() (*manifest.File, error) {
		source, err := manifest.ReadSource(file)
		if err != nil {
			return nil, err
		}
		lab.Hash = hash(append([]byte(lab.Hash), source.Data...))
		f := manifest.Reader{Profiles: []string{"*"}}.Read(context.Background(), source)[0]
		return f, f.Err
	})
	if err != nil {
		return nil, err
	}
	return manifest.Find(read.Workloads, container)
}
