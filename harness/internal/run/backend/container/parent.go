package container

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupwrite"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A parent is a cgroup that a case creates to put containers under.
type parent struct {
	sandbox  *sandbox
	spec     *lab.Parent
	observer *observe.Observer

	// throttlingChecked says that the case checks how much it was throttled.
	throttlingChecked bool

	// mu keeps samples in order.
	mu sync.Mutex
	// cgroupName is what the engine calls it. It is set when the parent is created.
	cgroupName string
}

func newParent(s *sandbox, spec *lab.Parent) *parent {
	config := observe.Config{Name: spec.Name, Files: spec.FileReads()}
	return &parent{
		sandbox: s, spec: spec, observer: observe.NewPolled(config, s.Host().Cgroup, s.timeline),
		throttlingChecked: s.spec.ChecksThrottlingOf(spec.Name),
	}
}

// setLimits creates the cgroup if it is new, sets its limits, and takes a sample.
func (p *parent) setLimits(l limits.Limits) error {
	l = p.sandbox.backend.onDisk(l)
	return p.do(cgroupwrite.Request{Resources: parentResources(l, p.values()), Write: l.CgroupConf})
}

// parentResources converts a parent's limits, given its current metrics. On v2 a quota is written together with its
// period, and the swap limit is derived from the memory limit. So if only one of a pair changes, the other is filled
// in with its current value.
func parentResources(l limits.Limits, current metric.Values) specs.LinuxResources {
	r := l.OCI()
	if cpu := r.CPU; cpu != nil && (cpu.Quota != nil || cpu.Period != nil) {
		cpu.Quota = cmp.Or(cpu.Quota, ociValue(current[metric.CPUQuotaUS].Float()))
		cpu.Period = cmp.Or(cpu.Period, new(uint64(current[metric.CPUPeriodUS].Float())))
	}
	if memory := r.Memory; memory != nil && (memory.Limit != nil || memory.Swap != nil) {
		limit, swap := current[metric.MemoryMax], current[metric.SwapMax]
		memory.Limit = cmp.Or(memory.Limit, ociValue(limit.Float()))
		if !swap.IsZero() {
			memory.Swap = cmp.Or(memory.Swap, ociValue(limit.Float()+swap.Float()))
		}
	}
	// In Docker a pids limit of 0 means unlimited, which the OCI spec writes as -1.
	if r.Pids != nil && *r.Pids.Limit == 0 {
		r.Pids.Limit = new(int64(-1))
	}
	return r
}

// ociValue returns a limit as the OCI spec writes it, with -1 for unlimited.
func ociValue(limit float64) *int64 {
	if math.IsInf(limit, 1) {
		return new(int64(-1))
	}
	return new(int64(limit))
}

func (p *parent) sample() error { return p.do(cgroupwrite.Request{}) }

// do sends a request to the cgroup helper, and takes the files in its response as a sample.
func (p *parent) do(request cgroupwrite.Request) error {
	defer p.sandbox.timeline.NotifySample()
	p.mu.Lock()
	defer p.mu.Unlock()
	request.Parent = p.spec.Path
	request.Read = backend.FilesToRead(p.spec.FileReads(), p.spec.Limits, p.sandbox.Host().Cgroup)
	response, err := p.sandbox.helper.do(request)
	if err != nil {
		return err
	}
	if p.cgroupName == "" {
		p.cgroupName = response.Name
	}
	return p.observer.AddSample(response.Files)
}

// poll takes samples until stop is closed. It ignores errors, because a lasting one also fails sandbox.Sample.
func (p *parent) poll(stop <-chan struct{}, interval time.Duration) {
	for !await.Closed(stop, interval) {
		_ = p.sample()
	}
}

// values returns the metrics that are meaningful for a parent.
func (p *parent) values() metric.Values {
	values := p.observer.Values()
	delete(values, metric.DurationMS)
	delete(values, metric.PidsDenied) // most kernels count it only in the cgroup that tried to fork
	if p.sandbox.Host().Cgroup == cgroup.V1 {
		delete(values, metric.OOMKills) // v1 counts a kill only in the victim's cgroup
	}
	return values
}

func (p *parent) record() result.Container {
	r := p.observer.Record()
	r.Parent = true
	r.Request.Limits = p.spec.Limits.Flags()
	return r
}

// addThrottlingByParents raises the highest throttling that a container or a parent may have had by that of the parents
// above it, the nearest of which is named. A parent whose throttling the case checks is left out, since the author
// expects it.
func (s *sandbox) addThrottlingByParents(own metric.Values, nearest string, ofParents map[string]metric.Values) {
	if nearest == "" {
		return
	}
	for _, name := range []string{metric.NrThrottled, metric.ThrottledMS} {
		if own[name].IsZero() {
			continue
		}
		withParents, highest := own[name].Float(), own[metric.Highest(name)].Float()
		for _, above := range s.parent(nearest).spec.Path {
			if s.parent(above).throttlingChecked {
				highest = 0 // the container's own files do not say which parent it was
			} else {
				withParents += ofParents[above][name].Float()
			}
		}
		own[metric.Highest(name)] = metric.Num(max(withParents, highest))
	}
}
