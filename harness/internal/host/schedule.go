package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// The values of --host that are not VMs.
const (
	Auto  = "auto"
	Local = "local"
)

// Names lists the values of --host, without options.
var Names = []string{Auto, Local, vm.Prefix + "v1", vm.Prefix + "v2", kubePrefix + "CONTEXT"}

// A Spec is a value of --host.
type Spec struct {
	Text string
	// Kube is set for the user's own cluster.
	Kube Kube
	vm   vm.Spec
}

// ParseSpec reads a value of --host.
func ParseSpec(text string) (Spec, error) {
	if strings.HasPrefix(text, kubePrefix) {
		kube, err := parseKube(text)
		return Spec{Text: text, Kube: kube}, err
	}
	if !strings.HasPrefix(text, vm.Prefix) {
		return Spec{Text: text}, suggest.OneOf("host", text, Names...)
	}
	machine, err := vm.ParseSpec(text)
	return Spec{Text: text, vm: machine}, err
}

// A Target is where a case runs: an engine on a host, a VM spec for the nodes of a cluster, or a node of the user's own
// cluster.
type Target struct {
	Engine string
	VM     vm.Spec // zero for this machine
	Kube   Kube
	Node   string
	cgroup cgroup.Version
}

// Host names the target's host.
func (t Target) Host() string {
	switch {
	case t.Kube != Kube{}:
		return kubePrefix + t.Kube.Context
	case t.VM == vm.Spec{}:
		return Local
	}
	return t.VM.String()
}

// Contradicts reports whether needs name another engine or cgroup version.
func (t Target) Contradicts(n lab.Needs) bool {
	return cmp.Or(n.Engine, t.Engine) != t.Engine || cmp.Or(n.Cgroup, t.cgroup) != t.cgroup
}

// Schedule chooses where a case runs for one --host and one --engine, which may be
// empty. If it cannot run there, skip says why. No VM is booted to find out.
func (p *Pool) Schedule(
	ctx context.Context, c *lab.Case, spec Spec, name string,
) (target Target, skip string, err error) {
	if c.Cluster != nil {
		target, skip = p.scheduleCluster(c, spec)
		return target, skip, nil
	}
	chosenByUser, chosenByCase := name != "", name == "" && c.Needs.Engine != ""
	name = cmp.Or(name, c.Needs.Engine)
	if spec.Text != Auto && spec.Text != Local {
		target, skip = p.scheduleInVM(c, vmFor(spec.vm, c.Needs), name)
		return target, skip, nil
	}
	switch e, err := p.Local(ctx, name); {
	case err == nil:
		target, skip = Target{Engine: e.Name(), cgroup: e.Info.Host.Cgroup}, UnmetReason(c, e.Info)
		// A case that runs here is confirmed at its end.
		if skip != "" && e.Confirm() != nil {
			return target, "", e.Confirm()
		}
		// A VM cannot help if the user has ruled out the engine.
		if skip == "" || spec.Text == Local || cmp.Or(c.Needs.Engine, name) != name {
			return target, skip, nil
		}
		// If the user's own setup lacks a controller, they should be told, so no VM is used.
		if unmetNeed(c.Needs, e.Info) == "" {
			return target, skip, nil
		}
		if c.Needs.Rootless == nil || !*c.Needs.Rootless {
			name = cmp.Or(name, e.Name())
		}
	case cmp.Or(c.Needs.Engine, name) != name:
		return Target{Engine: name}, fmt.Sprintf("needs %s; use --engine %[1]s", c.Needs.Engine), nil
	case errors.As(err, new(engine.NamedError)), chosenByUser && !errors.Is(err, engine.ErrNotInstalled):
		return Target{Engine: name}, "", err // an engine that the user has named is never replaced
	case spec.Text == Local && chosenByCase:
		return Target{Engine: name}, fmt.Sprintf("needs %s, which cannot be used here: %v", name, err), nil
	// The user meant this machine's engine, so a VM would answer another question.
	case spec.Text == Local || !c.Needs.ChoosesHost():
		return Target{Engine: name}, "", err
	case !errors.Is(err, engine.ErrNotInstalled):
		p.warnOnce(fmt.Sprintf("cases that need %s go to a VM, because %v", cmp.Or(name, "a certain host"), err))
	}

	for _, machine := range p.planned {
		target, skip = p.scheduleInVM(c, machine, name)
		if skip == "" && !machine.Rootless && machine.SlowDisk == c.Needs.SlowDisk {
			return target, "", nil
		}
	}
	machine := vmFor(vm.Spec{}, c.Needs)
	target, skip = p.scheduleInVM(c, machine, name)
	if skip == "" && !slices.Contains(p.planned, machine) {
		p.planned = append(p.planned, machine)
	}
	return target, skip, nil
}

// scheduleInVM checks a case's needs against the facts that a VM is expected to have. They are checked again once it
// has booted.
func (p *Pool) scheduleInVM(c *lab.Case, machine vm.Spec, name string) (Target, string) {
	target := Target{Engine: cmp.Or(name, machine.Engines()[0]), cgroup: machine.Cgroup, VM: machine}
	if !slices.Contains(machine.Engines(), target.Engine) {
		return target, "a rootless VM has only podman; use --engine podman"
	}
	return target, p.unmetInVM(c, target)
}

func (p *Pool) unmetInVM(c *lab.Case, target Target) string {
	machine := target.VM
	needs := c.Needs
	if !machine.KernelMayBeIn(needs.Kernel.Range()) {
		return fmt.Sprintf("needs Linux %s, and the VM has %s; VMs can have 6.1 and, on cgroup v2, 6.12 or 7",
			needs.Kernel, machine.Kernel)
	}
	needs.Kernel = ""
	runtime, version := machine.RuntimeVersion()
	return unmetNeed(needs, engine.Info{Swap: new(machine.Swap > 0), SlowDisk: machine.SlowDisk, Host: result.Host{
		Engine: target.Engine, Cgroup: machine.Cgroup, CPUs: machine.CPUs, Driver: machine.Driver,
		Runtime: runtime, RuntimeVersion: version, Rootless: machine.Rootless, MGLRU: new(machine.MGLRU == vm.On),
		Emulated: needs.Native && vm.WhyEmulated(p.Cache, machine) != "",
	}})
}

func (p *Pool) warnOnce(message string) {
	if !slices.Contains(p.warned, message) {
		p.warned = append(p.warned, message)
		p.Cache.Log.Info(message)
	}
}
