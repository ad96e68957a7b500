package lab

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/explain"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// withLimitsFrom returns a container's keys over those that its limits-from gives.
func (lab *Lab) withLimitsFrom(keys *yaml.Node) (*yaml.Node, error) {
	from := yamltree.Get(keys, "limits-from")
	if from == nil || yamltree.IsNull(from) {
		return keys, nil
	}
	l, env, err := lab.limitsFrom(from.Value)
	if err != nil {
		return nil, yamltree.At(from.Line, err)
	}
	own := func(path ...string) *yaml.Node { return yamltree.Get(keys, path...) }
	if own("limits", "cpus") != nil {
		delete(l, "cpu-quota")
		delete(l, "cpu-period")
	}
	base := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		base = merge(base, yamltree.Nest([]string{"limits", name}, yamltree.Text(l[name], from.Line)))
	}
	// Swap stays off under another memory limit.
	if memory := own("limits", "memory"); memory != nil {
		base = merge(base, yamltree.Nest([]string{"limits", "memory-swap"}, memory))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] == nil && own("env", name) == nil {
			return nil, yamltree.Errorf(from.Line, "%s takes %s from elsewhere, and that changes what Go does; give it under env", from.Value, name)
		}
		if env[name] != nil {
			base = merge(base, yamltree.Nest([]string{"env", name}, yamltree.Text(*env[name], from.Line)))
		}
	}
	return merge(base, keys), nil
}

func (lab *Lab) limitsFrom(where string) (l map[string]string, env map[string]*string, err error) {
	name, container, _ := strings.Cut(where, "#")
	file := within(lab.dir, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || container == "" {
		return nil, nil, fmt.Errorf("%q is not FILE#CONTAINER with a file that exists; write one such as deploy/api.yaml#api, from the lab's folder", where)
	}
	manifest, err := lab.manifests.Do(file, func() (*explain.Explanation, error) {
		data, err := yamltree.ReadFile(file, explain.MaxSize)
		if err != nil {
			return nil, err
		}
		lab.Hash = hash(append([]byte(lab.Hash), data...))
		return explain.ReadManifests(file, data)
	})
	if err != nil {
		return nil, nil, err
	}
	return manifest.Limits(container)
}
