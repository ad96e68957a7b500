package run

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A gauge follows one cgroup through the readings of its files.
type gauge struct {
	version   string
	fileReads [][]string
	incoming  cgroup.Files // as the frames so far have left them

	// The baseline of counters, the latest reading, and the latest in which the
	// workload was alive.
	first, last, alive reading
	peakWorkingSet     float64
	// survived is the kernel's count of kills that the workload is known to have
	// outlived. The count rises just before the signal is sent, so it takes a
	// further reading to know.
	survived float64
	// updated says that the limits have been changed on the way.
	updated bool
}

type reading struct {
	at      time.Duration
	phase   string
	files   cgroup.Files
	numbers metric.Values
}

func newGauge(fileReads [][]string) gauge {
	return gauge{fileReads: fileReads, incoming: cgroup.Files{}}
}

// read takes the incoming files as one reading.
func (g *gauge) read(phase string, at time.Duration) error {
	numbers, err := cgroup.Parse(cgroup.Version(g.version), g.incoming)
	now := reading{at, phase, maps.Clone(g.incoming), numbers}
	if phase == agent.PhaseBefore || g.first.phase == "" {
		g.first = now
	}
	if phase == agent.PhaseAlive {
		g.alive, g.survived = now, g.last.numbers["oom_kills"].Float()
		g.peakWorkingSet = max(g.peakWorkingSet, numbers["working_set"].Float())
	}
	g.last = now
	return err
}

// fatalKill reports whether the kernel killed something that the workload was
// not seen to outlive.
func (g *gauge) fatalKill() bool {
	return g.last.numbers["oom_kills"].Float() > max(g.survived, g.first.numbers["oom_kills"].Float())
}

// missedEnd reports whether a container has ended without a last reading.
func (g *gauge) missedEnd(ended bool) bool { return ended && g.last.phase != agent.PhaseAfter }

// values returns the cgroup's observations. If its end was missed, all that
// could have moved since the latest reading is unmeasured.
func (g *gauge) values(ended bool) metric.Values {
	values := metric.Values{}
	if g.last.phase == "" {
		return values
	}

	for _, o := range metric.CgroupMetrics {
		from := g.last
		if o.Type == metric.Gauge && g.last.phase != agent.PhaseBefore {
			from = g.alive
		}
		n, ok := from.numbers[o.Name]
		if o.Type == metric.Counter {
			n = metric.Round(n.Float() - g.first.numbers[o.Name].Float())
		}
		if ok && (o.Type == metric.Exact && !g.updated || !g.missedEnd(ended)) {
			values[o.Name] = n
		}
	}
	if g.missedEnd(ended) {
		return values
	}
	values["duration_ms"] = milliseconds(g.last.at - g.first.at)
	if _, ok := g.alive.numbers["working_set"]; ok {
		values["working_set_peak"] = metric.Num(g.peakWorkingSet)
	}
	for _, args := range g.fileReads {
		if v := fileValue(g.last.files, args); !v.IsZero() {
			values[check.Ref{{Name: "file", Args: args}}.String()] = v
		}
	}
	return values
}

// fileValue returns the text of a file, or the number under one of its keys.
func fileValue(files cgroup.Files, args []string) metric.Value {
	text, ok := files[args[0]]
	switch {
	case !ok:
		return metric.Value{}
	case len(args) == 1:
		return metric.Str(strings.TrimSpace(text))
	}
	word, _ := cgroup.Key(text, args[1])
	if n, err := cgroup.Number(args[0], word); err == nil {
		return metric.Num(n)
	}
	return metric.Value{}
}

// evidence returns the files of the last reading, but for the long memory.stat.
func (g *gauge) evidence(ended bool) map[string]string {
	files := map[string]string{}
	for name, text := range g.last.files {
		if name != agent.HostCPU && name != "memory.stat" && !g.missedEnd(ended) {
			files[name] = strings.TrimSpace(text)
		}
	}
	return files
}

func milliseconds(d time.Duration) metric.Value { return metric.Num(round(d.Seconds() * 1000)) }

// round drops the noise that floating point leaves below a thousandth.
func round(n float64) float64 { return math.Round(n*1000) / 1000 }
