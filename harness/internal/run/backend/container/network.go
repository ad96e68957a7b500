package container

import (
	"context"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
)

// sharedHostName is the host name of every container in a case with network: true.
const sharedHostName = "cgrouplab"

// A network is a network namespace that containers can join. It has only a loopback interface.
type network struct {
	// owner is the ID of the container that it was created for.
	owner string
	// hosts are the names that resolve to 127.0.0.1 in it.
	hosts []string
}

// join has a container join the network.
func (n network) join(spec *engine.Spec) {
	spec.NetworkOf, spec.Hosts, spec.NetworkDisabled = n.owner, n.hosts, false
	spec.Labels[session.LoadgenLabel] = n.owner
}

// createNetwork creates the namespace of a case with network: true. It belongs to a sidecar, so it lasts whichever of
// the case's containers ends. The sidecar is a load generator that sends nothing, and only lists the open ports.
func (s *sandbox) createNetwork(ctx context.Context) (err error) {
	if !s.spec.Network {
		return nil
	}
	spec := engine.Spec{
		Hosts:  append([]string{sharedHostName}, s.spec.HostNames()...),
		Labels: s.backend.pool.Session.Labels(time.Now().Add(s.lifetime() + s.backend.gracePeriod())),
	}
	s.ports, err = s.networkSidecar.startLoadgen(ctx, s.backend, "container that holds the network", spec)
	if err != nil {
		return err
	}
	for _, c := range s.containers {
		c.network = network{owner: s.networkSidecar.handle.ID, hosts: spec.Hosts}
	}
	return nil
}

// ownHosts returns the names to resolve in a container that has a network namespace of its own.
func (c *container) ownHosts() []string {
	if c.spec.ReceivesCommandLoad() {
		return []string{c.spec.Name()}
	}
	return nil
}

// reachableIn returns the network in which a container that has been created can be reached.
func (c *container) reachableIn() network {
	if c.network.owner != "" {
		return c.network
	}
	return network{owner: c.handle.ID, hosts: c.ownHosts()}
}

// noteOtherPorts notes the ports that are open before the container starts, so that a load does not take one of them
// for the container's own.
func (c *container) noteOtherPorts(ctx context.Context) (err error) {
	if c.sandbox.ports == nil || !c.spec.ReceivesCommandLoad() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.backend.engine.Timeout)
	defer cancel()
	c.otherPorts, err = c.sandbox.ports.Listening(ctx)
	return err
}
