package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// ReadManifests is Read for Kubernetes manifests alone.
func ReadManifests(file string, data []byte) (*Explanation, error) {
	docs, err := parse(data)
	if err != nil {
		return nil, yamltree.In(file, err)
	}
	workloads, err := readManifests(docs, Node{})
	return &Explanation{workloads: workloads}, yamltree.In(file, err)
}

// Limits returns the flags of docker run that give what a container gets, and its
// variables. It is named as CONTAINER, WORKLOAD/CONTAINER, or a WORKLOAD with just one.
// A variable of the Go runtime whose value comes from elsewhere is nil.
func (e *Explanation) Limits(name string) (limits map[string]string, env map[string]*string, err error) {
	var found []*Container
	var names, meant []string
	for _, w := range e.workloads {
		for _, c := range w.containers {
			whole := w.Name + "/" + c.Name
			if names = append(names, whole); slices.Contains([]string{c.Name, whole}, name) || w.Name == name && len(w.containers) == 1 {
				found, meant = append(found, c), append(meant, whole)
			}
		}
	}
	switch {
	case len(found) == 0:
		return nil, nil, suggest.Unknown("container", name, names)
	case len(found) > 1:
		return nil, nil, fmt.Errorf("%s could be %s; name one of those", name, strings.Join(meant, " or "))
	}
	limits, env = found[0].asFlags()
	return limits, env, nil
}

func (c *Container) asFlags() (limits map[string]string, env map[string]*string) {
	limits, env = map[string]string{"cpu-shares": c.Shares.String()}, map[string]*string{}
	if c.limit > 0 {
		limits["memory"], limits["memory-swap"] = fmt.Sprint(c.limit), fmt.Sprint(c.limit)
	}
	// Docker refuses --cpus above the host's count, but not a quota.
	if c.Quota != metric.Unlimited {
		limits["cpu-quota"], limits["cpu-period"] = c.Quota.String(), c.Period.String()
	}
	for name, v := range c.env {
		switch {
		case v.known:
			env[name] = &v.value
		case slices.Contains([]string{"GOMEMLIMIT", "GOMAXPROCS", "GOGC", "GODEBUG"}, name):
			env[name] = nil
		}
	}
	return limits, env
}
