package lab

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// goRuntimeVariables change what a Go program does, so limits-from cannot leave one out.
var goRuntimeVariables = []string{"GOMEMLIMIT", "GOMAXPROCS", "GOGC", "GODEBUG"}

// withLimitsFrom returns a container's keys, merged over those that its limits-from gives.
func (lab *Lab) withLimitsFrom(spec *yaml.Node) (*yaml.Node, error) {
	from := yamltree.Get(spec, "limits-from")
	if from == nil || yamltree.IsNull(from) {
		return spec, nil
	}
	source, err := lab.findInManifest(from.Value)
	if err != nil {
		return nil, yamltree.At(from.Line, err)
	}
	base := &yaml.Node{Kind: yaml.MappingNode}
	set := func(value *yaml.Node, path ...string) { base = merge(base, yamltree.Nest(path, value)) }

	flags := source.InPod.DockerFlags()
	if yamltree.Get(spec, "limits", "cpus") != nil {
		delete(flags, "cpu-quota")
		delete(flags, "cpu-period")
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		set(yamltree.Text(flags[name], from.Line), "limits", name)
	}
	// Swap stays off under another memory limit.
	if memory := yamltree.Get(spec, "limits", "memory"); memory != nil {
		set(memory, "limits", "memory-swap")
	}
	for _, name := range slices.Sorted(maps.Keys(source.Env)) {
		if v := source.Env[name]; v.Known {
			set(yamltree.Text(v.Value, from.Line), "env", name)
		} else if slices.Contains(goRuntimeVariables, name) && yamltree.Get(spec, "env", name) == nil {
			return nil, yamltree.Errorf(from.Line,
				"%s takes %s from elsewhere, and that changes what Go does; give it under env", from.Value, name)
		}
	}
	return merge(base, spec), nil
}

// findInManifest returns the container that FILE#CONTAINER names.
func (lab *Lab) findInManifest(reference string) (*manifest.Container, error) {
	name, container, _ := strings.Cut(reference, "#")
	file := resolvePath(lab.dir, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || container == "" {
		return nil, fmt.Errorf("%q is not FILE#CONTAINER with a file that exists; write one such as "+
			"deploy/api.yaml#api, from the lab's directory", reference)
	}
	workloads, err := lab.manifests.Do(file, func() ([]*manifest.Workload, error) {
		data, err := yamltree.ReadFile(file, manifest.MaxSize)
		if err != nil {
			return nil, err
		}
		lab.Hash = hash(append([]byte(lab.Hash), data...))
		return manifest.ReadKubernetes(file, data)
	})
	if err != nil {
		return nil, err
	}
	return manifest.Find(workloads, container)
}
