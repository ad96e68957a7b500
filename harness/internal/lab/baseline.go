package lab

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// baseline returns the case of that name whose matrix values are this one's.
func (c *Case) baseline(name string) (*Case, error) {
	candidates := c.Lab.byName[name]
	if candidates == nil {
		return nil, suggest.Unknown("case", name, slices.Collect(maps.Keys(c.Lab.byName)))
	}
	for _, other := range candidates {
		if !slices.ContainsFunc(other.Axes, func(axis string) bool { return other.Params[axis] != c.Params[axis] }) {
			if !slices.Contains(c.Baselines, other) {
				c.Baselines = append(c.Baselines, other)
			}
			return other, nil
		}
	}
	return nil, errors.New("no run of " + name + " has the matrix values of " + c.ID() +
		"; give both cases the same matrix")
}

// linkBaselines links cases to their baselines. Linked cases run on one host, so each gets the needs of all. They run
// serially, so each runs alone.
func (lab *Lab) linkBaselines() error {
	for _, c := range lab.Cases {
		if err := c.measureDepth(nil); err != nil {
			return err
		}
	}
	for _, c := range lab.Cases {
		if c.CompareGroup != nil {
			continue
		}
		group, needs := c.connected(nil), c.Needs
		for _, other := range group[1:] {
			var err error
			if needs, err = needs.merge(other.Needs); (other.Cluster == nil) != (c.Cluster == nil) ||
				c.Cluster != nil && other.Cluster.Memory != c.Cluster.Memory {
				err = errors.New("cluster.memory")
			}
			if err != nil || other.Repeat != c.Repeat {
				return yamltree.Errorf(cmp.Or(other.baselineLine, c.baselineLine),
					"%s and %s are compared, so they run alternately on one host; give both the same %w",
					c.Name, other.Name, cmp.Or(err, errors.New("repeat")))
			}
		}
		for _, member := range group {
			member.CompareGroup, member.Needs = group, needs
		}
	}
	return nil
}

// measureDepth sets Depth, and finds any cycle on the way.
func (c *Case) measureDepth(path []string) error {
	if slices.Contains(path, c.Name) {
		return yamltree.Errorf(c.baselineLine, "against forms a cycle: %s; remove one",
			strings.Join(append(path, c.Name), ", "))
	}
	if c.Depth > 0 {
		return nil
	}
	depth := 0
	for _, base := range c.Baselines {
		if err := base.measureDepth(append(path, c.Name)); err != nil {
			return err
		}
		depth = max(depth, base.Depth+1)
		base.dependents = append(base.dependents, c)
	}
	c.Depth = depth
	return nil
}

// connected adds the case, and all that are linked to it, to found.
func (c *Case) connected(found []*Case) []*Case {
	if slices.Contains(found, c) {
		return found
	}
	found = append(found, c)
	for _, other := range slices.Concat(c.Baselines, c.dependents) {
		found = other.connected(found)
	}
	return found
}

// merge returns needs that meet both, and that have the case run alone. Its error is the name of a key that conflicts.
func (n Needs) merge(other Needs) (Needs, error) {
	n.MinCPUs = max(n.MinCPUs, other.MinCPUs)
	n.Native = n.Native || other.Native
	n.SlowDisk = n.SlowDisk || other.SlowDisk
	n.Alone = true
	err := cmp.Or(
		mergeNeed("cgroup", &n.Cgroup, other.Cgroup),
		mergeNeed("engine", &n.Engine, other.Engine),
		mergeNeed("driver", &n.Driver, other.Driver),
		mergeNeed("runtime", &n.Runtime, other.Runtime),
		mergeNeed("kernel", &n.Kernel, other.Kernel),
		mergeOptionalNeed("mglru", &n.MGLRU, other.MGLRU),
		mergeOptionalNeed("rootless", &n.Rootless, other.Rootless),
		mergeOptionalNeed("swap", &n.Swap, other.Swap),
	)
	return n, err
}

func mergeNeed[T ~string](key string, own *T, other T) error {
	*own = cmp.Or(*own, other)
	if other != "" && *own != other {
		return errors.New("needs." + key)
	}
	return nil
}

func mergeOptionalNeed(key string, own **bool, other *bool) error {
	*own = cmp.Or(*own, other)
	if other != nil && **own != *other {
		return errors.New("needs." + key)
	}
	return nil
}
