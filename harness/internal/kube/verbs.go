package kube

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

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
)

func (sc *scene) Act(ctx context.Context, step *lab.Step) (run.Deed, error) {
	var err error
	switch step.Verb {
	case lab.Kubectl:
		return sc.kubectl(ctx, step.Args)
	case lab.Get, lab.Load:
		return sc.request(ctx, step)
	case lab.Surge:
		sc.spoilt = true
		err = sc.surge(ctx, step.Target, step.Args[0])
	default:
		err = sc.startOrStop(ctx, step)
	}
	if rejected, ok := errors.AsType[rejection](err); ok {
		return run.Did(false, string(rejected)), nil
	}
	return run.Did(true, ""), err
}

func (sc *scene) node(name string) *node {
	return sc.nodes[slices.IndexFunc(sc.nodes, func(n *node) bool { return n.name == name })]
}

func (sc *scene) startOrStop(ctx context.Context, step *lab.Step) error {
	for _, m := range sc.asked.Manifests {
		switch {
		case m.Name != step.Target:
		case step.Verb == lab.Start:
			return sc.apply(ctx, m)
		default:
			return sc.remove(ctx, m)
		}
	}
	name, unit, _ := strings.Cut(step.Target, "/")
	sc.spoilt, sc.stopped[step.Target] = true, step.Verb == lab.Stop
	return sc.node(name).guest.Run(ctx, "systemctl", step.Verb, unit)
}

// kubectl runs the real one, with nothing of the user's: no kubeconfig, no
// preferences, and no PATH to find plugins on.
func (sc *scene) kubectl(ctx context.Context, args []string) (run.Deed, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if name, ok := strings.CutPrefix(arg, "--image="); ok && sc.images[name].tag != "" {
			args[i] = "--image=" + sc.images[name].tag
		}
	}
	if args[0] == "run" {
		args = slices.Insert(args, 1, "--env=CGROUPLAB=1")
	}
	sc.spoilt = sc.spoilt || !slices.Contains([]string{"get", "describe", "logs", "version", "wait", "run"}, args[0])
	cmd := proc.Command(ctx, sc.design.programs["kubectl"], args...)
	cmd.Dir, cmd.Env = sc.plane.dir, []string{"HOME=" + sc.plane.dir, "KUBECONFIG=" + sc.plane.kubeconfig(), "PATH="}
	var output run.Printout
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !ran {
		return run.Deed{}, cmp.Or(ctx.Err(), err)
	}
	return output.Deed(err == nil), nil
}

// request has a sender on the pod's node enter its network namespace.
func (sc *scene) request(ctx context.Context, step *lab.Step) (run.Deed, error) {
	name, pid := sc.view.process(step.Target)
	for ; pid == 0; name, pid = sc.view.process(step.Target) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < 2*time.Second {
			return run.Deed{}, fmt.Errorf("no pod named %s came to run; check its name, or raise the timeout", step.Target)
		}
		if err := cmp.Or(ctx.Err(), sc.Refresh(ctx)); err != nil {
			return run.Deed{}, err
		}
		time.Sleep(askEvery)
	}
	orders, reports, hangUp := sc.node(name).talk(ctx, "nsenter", "--net", "--target", strconv.Itoa(pid), "/cgrouplab/sender")
	defer hangUp()
	sender, err := run.NewSender(orders, reports, sc.host.Emulated)
	if err != nil {
		return run.Deed{}, err
	}
	// A pod's network outlives its container, which may be started again.
	return sender.Send(ctx, step, run.Server{}, sc.clock)
}
