package observe

import (
	"cmp"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// AddOutsideSample adds a sample of a container that an engine runs without the agent. The limits are those of its
// first process, by the names of their metrics. No sample precedes the program, so its counters begin with its cgroup.
func (o *Observer) AddOutsideSample(version cgroup.Version, files cgroup.Files, limits map[string]string) {
	o.update(func() {
		if o.status.ended() {
			return
		}
		now, killsBefore := o.timeline.Now(), o.stats.last.oomKills()
		if o.stats.first.phase == "" {
			o.stats.first = sample{phase: agent.PhaseBefore, at: o.startedAt}
		}
		o.stats.version, o.stats.incoming, o.unreadable = version, files, false
		o.err = cmp.Or(o.err, o.stats.addSample(agent.PhaseAlive, now))
		// From outside, a process that is dying of an OOM kill looks like one that has survived it.
		o.stats.killsSurvived = 0
		if o.stats.last.oomKills() > killsBefore {
			o.timeline.Event("the kernel killed a process in " + o.config.Name)
		}
		for name, text := range limits {
			o.info[name], _ = metric.ParseNumber(text)
		}
		o.history.add(now, o.stats.values(false))
	})
	o.timeline.NotifySample()
}
