package backend

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// RequestOf returns a container's settings from the lab, in the form that a record stores.
func RequestOf(spec *lab.Container) result.Request {
	request := result.Request{
		Workload: spec.Workload, Image: spec.Image, Package: spec.Package, Files: spec.Files,
		Entrypoint: slices.Clone(spec.Entrypoint), User: spec.User, Workdir: spec.Workdir,
		Args: slices.Clone(spec.Args), Env: map[string]string{}, Limits: spec.Limits.Flags(),
	}
	// A lab's defaults may give keys that do nothing for this container.
	if spec.Package != "" {
		request.Tags = spec.Tags
	}
	if spec.Image == "" {
		request.Go, request.GoMod = string(spec.Go), string(spec.GoMod)
	}
	if filepath.IsAbs(spec.Package) {
		request.Package = "./" + filepath.Base(spec.Package)
	}
	maps.Copy(request.Env, spec.Env)
	return request
}

// AddQualified adds a container's or a parent's metrics to values, as OWNER.NAME.
func AddQualified(values metric.Values, owner string, own metric.Values) {
	for name, v := range own {
		values[owner+"."+name] = v
	}
}

// DropQualified removes the metrics that are named after a container, as app.cpu_ms and busy.app.cpu_ms are. If a case
// has only one container, its record keeps just the unqualified names, cpu_ms and busy.cpu_ms.
func DropQualified(values metric.Values, container string) {
	maps.DeleteFunc(values, func(name string, _ metric.Value) bool {
		path := strings.Split(name, ".")
		return slices.Contains(path[:min(2, len(path)-1)], container)
	})
}
