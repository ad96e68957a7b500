package host

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

const kubePrefix = "kube:"

// A Kube names the user's own cluster, the nodes to use, and where they get images.
type Kube struct{ Context, Selector, Registry string }

// parseKube reads "kube:CONTEXT,selector=pool=web,registry=HOST/PATH".
func parseKube(text string) (Kube, error) {
	options := strings.Split(strings.TrimPrefix(text, kubePrefix), ",")
	k := Kube{Context: options[0]}
	if k.Context == "" {
		return k, fmt.Errorf("%s names no context; see kubectl config get-contexts", text)
	}
	for _, option := range options[1:] {
		var err error
		switch key, value, _ := strings.Cut(strings.TrimSpace(option), "="); key {
		case "selector":
			k.Selector = strings.TrimPrefix(k.Selector+","+value, ",")
			_, err = labels.Parse(value)
		case "registry":
			k.Registry = strings.TrimSuffix(value, "/")
			_, err = name.NewRepository(k.Registry + "/catcg")
		default:
			err = suggest.Unknown("option", key, []string{"selector", "registry"})
		}
		if err != nil {
			return k, fmt.Errorf("%s: %w", text, err)
		}
	}
	return k, nil
}

// scheduleCluster chooses the VMs of an ephemeral cluster.
func (p *Pool) scheduleCluster(c *lab.Case, spec Spec) (Target, string) {
	machine := nodeFor(spec.vm, c.Needs, int64(c.Cluster.Memory))
	target := Target{VM: machine, cgroup: machine.Cgroup}
	switch {
	case spec.Text == Local:
		return Target{}, "a cluster's nodes are VMs; use --host auto"
	case runtime.GOOS != "linux" || runtime.GOARCH != "amd64":
		return target, "a cluster's control plane runs on this machine, which has to be Linux on amd64"
	case machine.Arch != runtime.GOARCH:
		return target, "a node is amd64; leave the arch option out"
	case machine.Rootless:
		return target, "a node is not rootless; leave that option out"
	}
	return target, p.unmetInVM(c, target)
}
