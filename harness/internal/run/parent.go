package run

import (
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A parent is a cgroup that a case's containers lie under.
type parent struct {
	*lab.Parent
	helper *helper
	clock  *Clock
	// cgroup is what the engine calls it.
	cgroup string

	mu      sync.Mutex
	gauge   gauge
	samples samples
}

// set makes the parent if it is new, gives it limits, and takes a reading.
func (p *parent) set(limits lab.Limits) error {
	return p.order(agent.Order{Resources: resourcesOf(limits), Write: limits.CgroupConf})
}

func (p *parent) read() error { return p.order(agent.Order{}) }

func (p *parent) order(order agent.Order) error {
	defer p.clock.Measured()
	p.mu.Lock()
	defer p.mu.Unlock()
	order.Parent, order.Read = p.Path, filesToRead(p.gauge.version, p.FileReads(), p.Limits)
	reply, err := p.helper.do(order)
	if err != nil {
		return err
	}
	phase := agent.PhaseAlive
	if p.cgroup == "" {
		p.cgroup, phase = reply.Name, agent.PhaseBefore
	}
	p.gauge.incoming = reply.Files
	err = p.gauge.read(phase, p.clock.Now())
	p.samples.add(p.clock.Now(), p.gauge.values(false))
	return err
}

// follow takes readings until stop is closed. A failure shows in the next read.
func (p *parent) follow(stop <-chan struct{}, every time.Duration) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(every):
			_ = p.read()
		}
	}
}

func (p *parent) values() result.Values {
	p.mu.Lock()
	defer p.mu.Unlock()
	values := p.gauge.values(false)
	delete(values, "duration_ms")
	if p.gauge.version == "v1" {
		delete(values, "oom_kills") // there a kill is counted only where the victim ran
	}
	return values
}

func (p *parent) evidence() result.Container {
	p.mu.Lock()
	defer p.mu.Unlock()
	return result.Container{
		Name: p.Name, Parent: true, Request: result.Request{Limits: p.Limits.Flags()},
		Files: p.gauge.evidence(false), Samples: p.samples.series(),
	}
}
