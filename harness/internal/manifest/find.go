package manifest

import (
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// Find returns a container by its name: CONTAINER, WORKLOAD/CONTAINER, or a WORKLOAD that has just one.
func Find(workloads []*Workload, name string) (*Container, error) {
	var found *Container
	var all, matching []string
	for _, w := range workloads {
		for _, c := range w.Containers {
			qualified := w.Name + "/" + c.Name
			all = append(all, qualified)
			if name == c.Name || name == qualified || name == w.Name && len(w.Containers) == 1 {
				found = c
				matching = append(matching, qualified)
			}
		}
	}
	switch {
	case found == nil:
		return nil, suggest.Unknown("container", name, all)
	case len(matching) > 1:
		return nil, fmt.Errorf("%s could be %s; name one of those", name, strings.Join(matching, " or "))
	}
	return found, nil
}

// DockerFlags returns the flags of docker run, by name, that give the limits which a kubelet would.
func (c *PodContainer) DockerFlags() map[string]string {
	memory, quota, shares := c.KubeletLimits()
	flags := map[string]string{"cpu-shares": fmt.Sprint(shares)}
	if memory > 0 {
		flags["memory"], flags["memory-swap"] = fmt.Sprint(memory), fmt.Sprint(memory)
	}
	// Docker refuses --cpus above the host's count, but not a quota.
	if quota > 0 {
		flags["cpu-quota"], flags["cpu-period"] = fmt.Sprint(quota), fmt.Sprint(model.Period)
	}
	return flags
}
