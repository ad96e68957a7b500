package lab

import (
	"regexp"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const maxHostName = 253

var hostNamePattern = regexp.MustCompile(`^\w[\w.-]*$`)

// buildNetwork checks the case's network, and its containers' aliases.
func (c *Case) buildNetwork(spec caseSpec) error {
	c.Network = spec.Network
	if c.Network && c.Cluster != nil {
		return yamltree.Errorf(spec.Line("network"), "the pods of a cluster have a network already; remove network")
	}
	for _, container := range c.Containers {
		line := container.Line("aliases")
		for _, alias := range container.Aliases {
			switch owner := c.containerAt(alias); {
			case !c.Network:
				return yamltree.Errorf(line, "nothing could resolve the alias %q; add network: true to the case", alias)
			case len(alias) > maxHostName || !hostNamePattern.MatchString(alias):
				return yamltree.Errorf(line, "%q is not a host name; write one such as my-db", alias)
			case owner != container:
				return yamltree.Errorf(line, "%q names both %s and %s; remove one alias",
					alias, owner.name, container.name)
			}
		}
	}
	return nil
}

// containerAt returns the container that has a host name, or nil.
func (c *Case) containerAt(host string) *Container {
	if container := c.container(host); container != nil {
		return container
	}
	for _, container := range c.Containers {
		if slices.Contains(container.Aliases, host) {
			return container
		}
	}
	return nil
}

// HostNames returns the names and the aliases of all the case's containers.
func (c *Case) HostNames() []string {
	var names []string
	for _, container := range c.Containers {
		names = append(append(names, container.name), container.Aliases...)
	}
	return names
}
