package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// A Job is a case on one engine of one host, with all of its repeats.
type Job struct {
	Case   *lab.Case
	Target host.Target
	// HostSpec is the --host that led to Target.
	HostSpec host.Spec
	// SkipReason says why the case cannot run there, if it cannot.
	SkipReason string
	// EngineError says why the job's engine cannot be used, if it cannot.
	EngineError string
}

// notRunError returns what keeps the job from running, or nil.
func (j Job) notRunError() error {
	switch {
	case j.Case.Mistake() != nil:
		return j.Case.Mistake()
	case j.EngineError != "":
		return errors.New(j.EngineError)
	case j.SkipReason != "":
		return backend.SkipError(j.SkipReason)
	}
	return nil
}

// CountRuns returns the number of runs that the jobs will report: one for each repeat, or one if a job cannot run.
func CountRuns(jobs []Job) int {
	count := 0
	for _, job := range jobs {
		if job.notRunError() == nil {
			count += job.Case.Repeat
		} else {
			count++
		}
	}
	return count
}

// Plan returns a job for each case on every host and engine. Without engines, each host's best engine is used. An
// engine that cannot be used affects only its own jobs, but it is Plan's error if there are no others.
func (r *Runner) Plan(ctx context.Context, cases []*lab.Case, hosts []host.Spec, engines []string) ([]Job, error) {
	if len(engines) == 0 {
		engines = []string{""}
	}
	var jobs []Job
	for _, c := range cases {
		if c.Mistake() != nil {
			jobs = append(jobs, Job{Case: c, HostSpec: hosts[0]})
			continue
		}
		var candidates []Job
		for _, spec := range hosts {
			found, err := r.jobsOn(ctx, c, spec, engines)
			if err != nil {
				return nil, err
			}
			candidates = append(candidates, found...)
		}
		jobs = append(jobs, withoutRedundant(candidates)...)
	}
	if len(jobs) > 0 && !slices.ContainsFunc(jobs, func(j Job) bool { return j.EngineError == "" }) {
		return nil, jobs[0].notRunError()
	}
	return jobs, nil
}

// jobsOn returns a case's jobs for one --host: one for each engine or, on the user's cluster, for each node.
func (r *Runner) jobsOn(ctx context.Context, c *lab.Case, spec host.Spec, engines []string) ([]Job, error) {
	var jobs []Job
	if spec.Kube != (host.Kube{}) {
		nodes, err := r.Hosts.Nodes(ctx, spec)
		for _, node := range nodes {
			jobs = append(jobs, Job{Case: c, Target: host.Target{Kube: spec.Kube, Node: node}, HostSpec: spec})
		}
		return jobs, err
	}
	for _, engine := range engines {
		target, skipReason, err := r.Hosts.Schedule(ctx, c, spec, engine)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r.Log.Debug("schedule case", "case", c.ID(), "host", target.Host(), "engine", target.Engine, "skip", skipReason)
		job := Job{Case: c, Target: target, HostSpec: spec, SkipReason: skipReason}
		if err != nil {
			job.EngineError = err.Error()
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// withoutRedundant returns one case's jobs without duplicates, with the skipped ones last. If the case runs somewhere,
// it also drops the skips that the case asks for itself: one that needs Docker is not reported as skipped on podman.
func withoutRedundant(jobs []Job) []Job {
	var runnable, skipped []Job
	for _, job := range jobs {
		sameTarget := func(other Job) bool { return other.Target == job.Target }
		if job.SkipReason == "" && !slices.ContainsFunc(runnable, sameTarget) {
			runnable = append(runnable, job)
		}
	}
	for _, job := range jobs {
		ruledOut := len(runnable) > 0 && job.Target.Contradicts(job.Case.Needs)
		if job.SkipReason != "" && !ruledOut && !slices.Contains(skipped, job) {
			skipped = append(skipped, job)
		}
	}
	return append(runnable, skipped...)
}
