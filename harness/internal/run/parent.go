package run

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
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
func (p *parent) set(limits limits.Limits) error {
	return p.order(agent.Order{Resources: resourcesOf(limits, p.values()), Write: limits.CgroupConf})
}

// resourcesOf reads a parent's limits as Docker reads a container's. On v2 a quota
// is written with its period, and swap is counted from memory, so where only one of
// a pair changes, the other is given again as it is now.
func resourcesOf(l limits.Limits, now metric.Values) *agent.Resources {
	held := func(n float64) int64 {
		if math.IsInf(n, 1) {
			return -1
		}
		return int64(n)
	}
	r := &agent.Resources{
		Memory: l.Memory.Bytes, MemorySwap: l.MemorySwap.Bytes, MemoryReservation: l.MemoryReservation.Bytes,
		CPUQuota: l.CPUQuota, CPUPeriod: l.CPUPeriod, CPUShares: l.CPUShares, Cpuset: l.CpusetCPUs, Pids: l.PidsLimit,
	}
	if nano := l.CPUs.Nano(); nano > 0 {
		r.CPUQuota, r.CPUPeriod = nano*model.Period/1e9, model.Period
	}
	if r.CPUQuota != 0 || r.CPUPeriod != 0 {
		r.CPUQuota, r.CPUPeriod = cmp.Or(r.CPUQuota, held(now["cpu_quota_us"].Float())), cmp.Or(r.CPUPeriod, held(now["cpu_period_us"].Float()))
	}
	if r.Memory != 0 || r.MemorySwap != 0 {
		memory := now["memory_max"].Float()
		if r.Memory = cmp.Or(r.Memory, held(memory)); !now["swap_max"].IsZero() {
			r.MemorySwap = cmp.Or(r.MemorySwap, held(memory+now["swap_max"].Float()))
		}
	}
	if r.Pids != nil && *r.Pids == 0 {
		r.Pids = new(int64(-1))
	}
	return r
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

func (p *parent) values() metric.Values {
	p.mu.Lock()
	defer p.mu.Unlock()
	values := p.gauge.values(false)
	delete(values, "duration_ms")
	delete(values, "pids_denied") // most kernels count it only where the fork was tried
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
