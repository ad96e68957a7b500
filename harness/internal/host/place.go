package host

import (
	"cmp"
	"context"

	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// The kinds of host.
const (
	Auto  = "auto"
	Local = "local"
)

// A Spec is a value of --host.
type Spec struct {
	Text string
}

// ParseSpec reads a value of --host.
func ParseSpec(text string) (Spec, error) {
	return Spec{text}, suggest.OneOf("host", text, Auto, Local)
}

// A Target is an engine on a host.
type Target struct {
	Engine string
	Cgroup string
}

// OtherThan reports whether needs name another engine or cgroup version.
func (t Target) OtherThan(n lab.Needs) bool {
	return cmp.Or(n.Engine, t.Engine) != t.Engine || cmp.Or(n.Cgroup, t.Cgroup) != t.Cgroup
}

// Host names the target's host.
func (t Target) Host() string { return Local }

// Place chooses where a case runs for one --host and one --engine, which may be
// empty. If it cannot run there, skip says why.
func (p *Pool) Place(ctx context.Context, c *lab.Case, _ Spec, name string) (target Target, skip string, err error) {
	e, err := p.Local(ctx, cmp.Or(name, c.Needs.Engine))
	if err != nil {
		return Target{}, "", err
	}
	return Target{Engine: e.Name(), Cgroup: e.Info.Host.Cgroup}, Unmet(c, e.Info), nil
}

// Open returns a target's engine.
func (p *Pool) Open(ctx context.Context, t Target) (*engine.Engine, error) {
	return p.Local(ctx, t.Engine)
}

// Release says that a target's host is no longer needed.
func (p *Pool) Release(Target) {}
