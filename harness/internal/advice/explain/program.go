package explain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

func (c *Container) limits(node Node) tuning.Limits {
	return tuning.Limits{
		Swap: c.givenSwap, Memory: c.memoryLimit, MemoryRequest: c.memoryRequest, CPUs: c.cpuLimit(),
		NodeCPUs: cmp.Or(c.cpus, node.CPUs),
	}
}

// judgeProgram hands the container's command and variables to tuning. Its budget has its tmpfs mounts in it already.
func (c *Container) judgeProgram(spec *manifest.Container, node Node) {
	c.env = map[string]tuning.Variable{}
	for name, v := range spec.Env {
		c.env[name] = tuning.Variable{Text: v.Text, Known: v.Known, At: placeOf(v.Position)}
	}
	program := tuning.Container{Image: spec.Image, Env: c.env}
	for _, word := range spec.Command {
		program.Command = append(program.Command, tuning.Word{Text: word.Text, At: placeOf(word.Position)})
	}
	judged := program.Judge(c.limits(node))
	judged.Add(c.Budget)
	c.Collector, c.isGo, c.isNotGo = judged.Collector, judged.IsGo, !judged.MayBeGo
	if c.Budget = judged.Budget; c.Budget.Parts == nil {
		c.Budget = tuning.Budget{}
	}
	c.add(judged.Findings...)
	c.add(c.Budget.Judge(c.limits(node))...)
	for _, source := range spec.Unread {
		c.add(finding.NotChecked.New("any heap setting in the %s is not checked", source).
			WithFix("run cgrouplab check-image with those variables"))
	}
}

// judgePodBudget adds up the containers that run at the same time, if the pod has a memory limit of its own. The
// finding goes with its first container.
func (w *Workload) judgePodBudget(pod *manifest.Pod) {
	if pod.Spec.Resources == nil || pod.Spec.Resources.Limits.Memory().IsZero() {
		return
	}
	var sum tuning.Budget
	var counted []*Container
	for _, c := range w.containers {
		if c.Role == "init" || c.Budget.Parts == nil {
			continue
		}
		counted = append(counted, c)
		budget := tuning.Budget{Parts: slices.Clone(c.Budget.Parts), NotCounted: c.Budget.NotCounted}
		// A volume that two containers mount is there only once.
		budget.Parts = slices.DeleteFunc(budget.Parts, func(p tuning.Part) bool {
			return p.IsFiles() && slices.ContainsFunc(sum.Parts, func(other tuning.Part) bool {
				return other.What == p.What
			})
		})
		sum.Add(budget)
	}
	if len(counted) < 2 {
		return
	}
	at := finding.Place{File: w.at.File, Line: yamltree.LineOf(pod.Source, "resources.limits.memory")}
	for _, f := range sum.JudgePod(manifest.Quantity(pod.Spec.Resources.Limits, corev1.ResourceMemory).Value()) {
		counted[0].add(f.At(at))
		// There is then no room left for direct buffers.
		for _, c := range counted {
			c.Advice = finding.Ignored{finding.DirectMemory}.Filter(c.Advice)
		}
	}
}
