package run

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// A Job is a case on one engine of one host, with all of its repeats.
type Job struct {
	Case   *lab.Case
	Target host.Target
	// Asked is the --host that led to Target.
	Asked host.Spec
	// Skip says why the case cannot run, if it cannot.
	Skip string
}

// Plan places each case on every pair of host and engine that meets its needs.
// A case that no pair fits is skipped. No engines means the best one at hand.
func (r *Runner) Plan(ctx context.Context, cases []*lab.Case, hosts []host.Spec, engines []string) ([]Job, error) {
	if len(engines) == 0 {
		engines = []string{""}
	}
	var jobs []Job
	for _, c := range cases {
		var fitting, skipped []Job
		for _, spec := range hosts {
			if spec.Kube != (host.Kube{}) {
				nodes, err := r.Clusters.Nodes(ctx, spec)
				if err != nil {
					return nil, err
				}
				for _, node := range nodes {
					fitting = append(fitting, Job{Case: c, Target: host.Target{Kube: spec.Kube, Node: node}, Asked: spec})
				}
				continue
			}
			for _, name := range engines {
				target, skip, err := r.Pool.Place(ctx, c, spec, name)
				if err != nil {
					return nil, err
				}
				job := Job{Case: c, Target: target, Asked: spec, Skip: skip}
				switch {
				case skip == "" && !slices.ContainsFunc(fitting, func(j Job) bool { return j.Target == target }):
					fitting = append(fitting, job)
				case skip != "" && !slices.Contains(skipped, job):
					skipped = append(skipped, job)
				}
			}
		}
		// A case that names its engine or cgroup version is not missed on the other.
		if fitting != nil {
			skipped = slices.DeleteFunc(skipped, func(j Job) bool { return j.Target.OtherThan(c.Needs) })
		}
		jobs = append(append(jobs, fitting...), skipped...)
	}
	return jobs, nil
}

// Compile builds the cases' packages, so that one which does not compile is found
// before anything starts. Other troubles are left to the case that meets them.
func Compile(ctx context.Context, b *image.Builder, cases []*lab.Case) error {
	for _, c := range cases {
		for _, container := range c.Programs() {
			if container.Package == "" {
				continue
			}
			_, err := Build(ctx, b, container, runtime.GOARCH)
			if _, rejected := errors.AsType[image.CompileError](err); rejected {
				return err
			}
		}
	}
	return nil
}
