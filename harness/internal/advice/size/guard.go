package size

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// guardRepeats is enough runs for diff to tell a change from noise.
const guardRepeats = 5

// guardGoal returns the user's goal, or else a default one that the same program meets again on another day.
func (s *Search) guardGoal() goal {
	if s.Goals != nil {
		return newGoal(s.Goals)
	}
	// Fast requests wait behind a rare slow one. Once a tenth of them do, p90 jumps to the time of that wait.
	if p99 := s.baseline.record.Observed[s.program.qualified(metric.P99MS)]; !p99.IsZero() {
		return notSlowerThan(s.goal.measure, p99.Float(), s.baseline.Busy)
	}
	return s.goal
}

// guardCases returns the case that has passed the proof and, for a server, the one that has ruled out growth.
func (s *Search) guardCases(proven trial) []lab.Builder {
	held := s.guardGoal()
	build := func(p *program, with settings, g goal, name string) lab.Builder {
		var b lab.Builder
		b.SetName(name)
		own := p.build(with, g, s.outcome, false)
		if rule := s.heap; with.heap > 0 && rule.options != rule.given {
			rule.options = own.DerivedValue(rule.variable()+"_REST", rule.given, rule.options)
			own.ChangeContainer(p.container.Name(), func(c *lab.Builder) {
				c.SetEnv(rule.variable(), rule.env(with.heap)[rule.variable()])
			})
		}
		b.Overlay(own)
		b.Dir = own.Dir
		for _, other := range p.spec.Containers {
			if other != p.container && p.step != nil && proven.record.Observed[other.Name()+"."+metric.Running].True() {
				b.AddChecks(other.Name() + "." + metric.Running)
			}
		}
		return b
	}
	proposal := build(s.program, proven.settings, held, "proposal")
	proposal.SetRepeat(guardRepeats)
	if s.long.program == nil {
		return []lab.Builder{proposal}
	}
	growth := build(s.long.program, s.long.trial.settings, held.onErrors(), "growth")
	growth.AddChecks(append(s.growthChecks(), s.levelCheck(proven.settings))...)
	growth.AddChecks(s.buffersChecks(proven)...)
	return []lab.Builder{proposal, growth}
}

func checkBelow(expression string, bytes float64) string {
	return fmt.Sprintf("%s < %.0f*KiB", expression, math.Ceil(bytes/1024))
}

// growthChecks fail on a leak. They allow for more than was seen, so that the same program passes again.
func (s *Search) growthChecks() []string {
	const slack = 1.2
	g, p := s.long, s.program
	// The guard's run is slowed down as the long run was, and so shows less of a leak.
	checkTrend := func(expression string, atFullSpeed float64) string {
		return checkBelow(expression, atFullSpeed/g.slowdown)
	}
	rate, bound := p.prefix+metric.Growth, p.prefix+metric.GrowthBound
	var checks []string
	if g.OfLiveHeap {
		checks = append(checks, checkTrend(rate, min(max(2*g.TotalBound, mib), slack*fastestTotalGrowth)),
			checkTrend(bound, 2*fastestTotalGrowth)) // this bound is noisy, but a fast fall could hide a leak
		rate, bound = p.prefix+metric.HeapGrowth, p.prefix+metric.HeapGrowthBound
	}
	most := min(max(4*g.Bound, mib), slack*fastestGrowth)
	checks = append(checks, checkTrend(bound, most))
	// A slower leak can still use up a small headroom. It fails once even the lower end of its trend would.
	if covered := max(g.headroom/60, 2*g.Bound); covered < most {
		checks = append(checks, checkTrend(fmt.Sprintf("2*%s - %s", rate, bound), covered))
	}
	// Growth that only a longer load showed to be harmless comes back in every run of this one, so the checks allow
	// for it: a pool of connections that is still filling, or kernel memory that is freed only at a limit.
	if seen := p.value(g.trial.record, metric.KernelGrowth); !seen.IsZero() {
		more := max(fastestGrowth/g.slowdown, slowestKernelGrowth)
		checks = append(checks, checkBelow(p.prefix+metric.KernelGrowth, seen.Float()+more))
	}
	if seen := p.value(g.trial.record, metric.DescriptorGrowth); !seen.IsZero() {
		// A count is exact, so it needs little slack, unless a pool is filling: that rate varies from run to run.
		more := max(s.allowedDescriptorGrowth()/g.slowdown, 2*slowestDescriptorGrowth, seen.Float())
		more = min(more, fastestGrowth/descriptorSize)
		checks = append(checks, fmt.Sprintf("%s < %.0f", p.prefix+metric.DescriptorGrowth, seen.Float()+more))
	}
	return checks
}

// levelCheck fails if the long load leaves the program with more than the proposal has room for, as when a cache that
// fills slowly has been made larger.
func (s *Search) levelCheck(proposed settings) string {
	prefix, c := s.program.prefix, s.program.recordOf(s.long.trial.record)
	held, of, room := prefix+metric.MemoryAnon+" + "+prefix+metric.Shmem, anonymousMemory, proposed.memory
	if s.long.OfLiveHeap {
		held, of, room = prefix+metric.LiveHeap, liveHeapMemory, cmp.Or(proposed.heap, proposed.memory)
	}
	return checkBelow(held, max(float64(room), peak(c, of)*(1+s.Headroom)))
}

func (s *Search) guardColumns(proven trial) []string {
	p := s.program
	columns := []string{p.prefix + metric.MemoryPeak, p.prefix + metric.MemoryAnon, p.prefix + metric.CPUMS}
	if proven.MilliCPU > 0 {
		columns = append(columns, p.prefix+metric.ThrottledMS)
	}
	for _, name := range []string{s.goal.measure, p.timeMeasure(proven.record), metric.P99MS} {
		if column := p.qualified(name); !proven.record.Observed[column].IsZero() && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// GuardText returns versions of a case as a lab to be saved at a path, or in the working directory: without secrets,
// and with their paths from there. It also returns the variables that stand for the secrets.
func GuardText(cases []lab.Builder, columns []string, c *lab.Case, path string) (string, []string, error) {
	portable := make([]lab.Builder, len(cases))
	var variables []string
	for i, b := range cases {
		var err error
		if portable[i], err = makePortable(b, c, path); err != nil {
			return "", nil, err
		}
		variables = append(variables, portable[i].UsedVariables()...)
	}
	variables = slices.Compact(slices.Sorted(slices.Values(variables)))
	command := "cgrouplab run --strict --fail-on-skip FILE"
	for _, name := range variables {
		command += " -e " + name
	}
	file, err := lab.TextWithTable("guard", columns, portable...)
	return "# In CI, run this with: " + command + "\n" + string(file), variables, err
}

func makePortable(b lab.Builder, c *lab.Case, path string) (lab.Builder, error) {
	from := func(name string) string {
		base, _ := filepath.Abs(filepath.Dir(path))
		name, _ = filepath.Abs(name)
		rel, _ := filepath.Rel(base, name) // both are absolute
		if filepath.IsLocal(rel) && rel != "." {
			return "./" + rel
		}
		return rel
	}
	guard := b
	for _, container := range c.Containers {
		if container.Package != "" {
			guard.ChangeContainer(container.Name(), func(own *lab.Builder) { own.SetPackage(from(container.Dir())) })
		}
		for to, name := range container.Files {
			name = from(filepath.Join(b.Dir, name))
			if !filepath.IsLocal(name) && path != "" {
				return guard,
					fmt.Errorf("--save: a lab reads only files beside it, and %s would not be; save it in %s",
						name, filepath.Clean(b.Dir))
			}
			guard.ChangeContainer(container.Name(), func(own *lab.Builder) { own.SetFile(to, name) })
		}
	}
	return guard.WithoutSecrets(), nil
}
