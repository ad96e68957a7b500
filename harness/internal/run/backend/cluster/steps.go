package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/loadgen"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

func (s *sandbox) RunStep(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	var err error
	switch step.Verb {
	case lab.Kubectl:
		return s.kubectl(ctx, step.Args)
	case lab.Get, lab.Load:
		return s.request(ctx, step)
	case lab.PromQL:
		return s.promql(ctx, step.Args[0])
	case lab.Surge:
		s.dirty = true
		err = s.surge(ctx, step.Target, step.Args[0])
	case lab.Start, lab.Stop:
		err = s.startOrStop(ctx, step)
	default:
		return observe.StepResult{}, fmt.Errorf("a cluster cannot run a %s step", step.Verb)
	}
	return backend.ActionResult(err)
}

func (s *sandbox) node(name string) *kube.Node {
	return s.Nodes()[slices.IndexFunc(s.Nodes(), func(n *kube.Node) bool { return n.Name == name })]
}

func (s *sandbox) startOrStop(ctx context.Context, step *lab.Step) error {
	for _, m := range s.spec.Manifests {
		switch {
		case m.Name != step.Target:
		case step.Verb == lab.Start:
			return s.apply(ctx, m)
		default:
			return s.remove(ctx, m)
		}
	}
	name, unit, _ := strings.Cut(step.Target, "/")
	s.dirty, s.stopped[step.Target] = true, step.Verb == lab.Stop
	s.state.setNodeStopped(name, s.stopped[name+"/kubelet"] || s.stopped[name+"/containerd"])
	return s.node(name).VM.Run(ctx, "systemctl", step.Verb, unit)
}

// kubectl runs a kubectl step, with the names of images replaced by their tags on the nodes.
func (s *sandbox) kubectl(ctx context.Context, args []string) (observe.StepResult, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if name, ok := strings.CutPrefix(arg, "--image="); ok && s.images[name].tag != "" {
			args[i] = "--image=" + s.images[name].tag
		}
	}
	if args[0] == "run" {
		args = slices.Insert(args, 1, "--env=CGROUPLAB=1")
	}
	s.dirty = s.dirty || !slices.Contains([]string{"get", "describe", "logs", "version", "wait", "run"}, args[0])
	cmd := s.Kubectl(ctx, args...)
	var output observe.OutputBuffer
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Run()
	_, exited := errors.AsType[*exec.ExitError](err)
	if ctx.Err() != nil || (err != nil && !exited) {
		return observe.StepResult{}, cmp.Or(ctx.Err(), err)
	}
	return output.StepResult(err == nil), nil
}

// request sends HTTP requests from a load generator that runs on the pod's node, in the pod's network namespace.
func (s *sandbox) request(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	name, pid := s.state.process(step.Target)
	for ; pid == 0; name, pid = s.state.process(step.Target) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < 2*time.Second {
			return observe.StepResult{}, s.state.notRunningError(step.Target)
		}
		if err := cmp.Or(ctx.Err(), s.Sample(ctx)); err != nil {
			return observe.StepResult{}, err
		}
		time.Sleep(pollInterval)
	}
	command := []string{"nsenter", "--net", "--target", strconv.Itoa(pid), "/cgrouplab/loadgen"}
	stdin, stdout, closeStreams := s.node(name).Exec(ctx, command...)
	defer closeStreams()
	client, err := loadgen.NewClient(stdin, stdout, s.Host().Emulated)
	if err != nil {
		return observe.StepResult{}, err
	}
	// A pod's network outlives its container, which may be started again.
	stepResult, err := client.Send(ctx, step.Request, loadgen.Target{Name: step.Target}, s.timeline)
	s.busyDuringLoad = cmp.Or(s.busyDuringLoad, backend.CheckStolenTime(stepResult.HostCPU))
	return stepResult, err
}
