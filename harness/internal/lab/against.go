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

// base returns the case of that name whose matrix values are this one's.
func (c *Case) base(name string) (*Case, error) {
	candidates := c.Lab.byName[name]
	if candidates == nil {
		return nil, suggest.Unknown("case", name, slices.Collect(maps.Keys(c.Lab.byName)))
	}
	for _, other := range candidates {
		if !slices.ContainsFunc(other.Axes, func(axis string) bool { return other.Params[axis] != c.Params[axis] }) {
			if !slices.Contains(c.Bases, other) {
				c.Bases = append(c.Bases, other)
			}
			return other, nil
		}
	}
	return nil, errors.New("no run of " + name + " has the matrix values of " + c.ID() + "; give both cases the same matrix")
}

// link ties cases to those that they are compared against. They run on one host,
// so each gets the needs of all, and they take turns, so each runs alone.
func (lab *Lab) link() error {
	for _, c := range lab.Cases {
		if err := c.measureDepth(nil); err != nil {
			return err
		}
	}
	for _, c := range lab.Cases {
		if c.Troupe != nil {
			continue
		}
		troupe, needs := c.gather(nil), c.Needs
		for _, other := range troupe[1:] {
			var err error
			if needs, err = needs.and(other.Needs); (other.Cluster == nil) != (c.Cluster == nil) || c.Cluster != nil && other.Cluster.Memory != c.Cluster.Memory {
				err = errors.New("cluster.memory")
			}
			if err != nil || other.Repeat != c.Repeat {
				return yamltree.Errorf(cmp.Or(other.againstLine, c.againstLine), "%s and %s are compared, so they take turns on one host; give both the same %w",
					c.Name, other.Name, cmp.Or(err, errors.New("repeat")))
			}
		}
		for _, member := range troupe {
			member.Troupe, member.Needs = troupe, needs
		}
	}
	return nil
}

// measureDepth sets Depth, and finds any cycle on the way.
func (c *Case) measureDepth(path []string) error {
	if slices.Contains(path, c.Name) {
		return yamltree.Errorf(c.againstLine, "against forms a cycle: %s; remove one", strings.Join(append(path, c.Name), ", "))
	}
	if c.Depth > 0 {
		return nil
	}
	depth := 0
	for _, base := range c.Bases {
		if err := base.measureDepth(append(path, c.Name)); err != nil {
			return err
		}
		depth = max(depth, base.Depth+1)
		base.dependents = append(base.dependents, c)
	}
	c.Depth = depth
	return nil
}

// gather adds the case, and all that are linked to it, to found.
func (c *Case) gather(found []*Case) []*Case {
	if slices.Contains(found, c) {
		return found
	}
	found = append(found, c)
	for _, other := range slices.Concat(c.Bases, c.dependents) {
		found = other.gather(found)
	}
	return found
}

// and returns needs that meet both. Its error is the name of one in conflict.
func (n Needs) and(other Needs) (_ Needs, conflict error) {
	n.MinCPUs, n.Native, n.Alone = max(n.MinCPUs, other.MinCPUs), n.Native || other.Native, true
	text := func(key string, ours *string, theirs string) {
		if *ours = cmp.Or(*ours, theirs); theirs != "" && *ours != theirs {
			conflict = errors.New("needs." + key)
		}
	}
	flag := func(key string, ours **bool, theirs *bool) {
		if *ours = cmp.Or(*ours, theirs); theirs != nil && **ours != *theirs {
			conflict = errors.New("needs." + key)
		}
	}
	text("cgroup", &n.Cgroup, other.Cgroup)
	text("engine", &n.Engine, other.Engine)
	text("driver", &n.Driver, other.Driver)
	text("runtime", &n.Runtime, other.Runtime)
	flag("rootless", &n.Rootless, other.Rootless)
	flag("swap", &n.Swap, other.Swap)
	return n, conflict
}
