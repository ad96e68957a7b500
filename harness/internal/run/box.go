package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A box is one container of a case, from its creation to its removal.
type box struct {
	site    *site
	asked   *lab.Container
	program program
	timeout time.Duration
	// timed says that the host's other work has to be measured too.
	timed bool

	container *engine.Container
	stream    *engine.Stream
	watch     *watch
	// ended is closed when watch has been told of the container's end.
	ended chan struct{}
}

// start creates and starts the container. A refusal is an outcome and no error.
func (b *box) start(ctx context.Context) error {
	spec := b.spec()
	err := b.launch(ctx, spec)
	if err == nil {
		b.watch.warn(b.container.Warnings)
		b.ended = make(chan struct{})
		go b.follow(ctx)
		return nil
	}
	if !b.refused(ctx, spec, err) {
		return fmt.Errorf("%s could not start the container: %s", b.site.Name(), engine.Message(err))
	}
	b.watch.refuse(engine.Message(err))
	return nil
}

func (b *box) launch(ctx context.Context, spec engine.Spec) (err error) {
	if b.container, err = b.site.Create(ctx, spec); err != nil {
		return err
	}
	if spec.Volume != "" {
		pid1, err := b.site.pool.Builder.Program(ctx, image.Agent, b.program.Arch)
		if err != nil {
			return err
		}
		if err := b.container.Unpack(ctx, agent.Dir, image.Archive(image.File{Path: "agent", Source: pid1.Path})); err != nil {
			return err
		}
	}
	b.stream, err = b.container.Start(ctx)
	return err
}

// refused tells a setting that the engine rejects from an engine that is broken,
// which no status code does. It is a refusal if the same container gets as far
// without its limits. The agent's gate keeps the workload from running in it.
func (b *box) refused(ctx context.Context, spec engine.Spec, failure error) bool {
	cannotExec := !b.asked.Watched() && strings.Contains(failure.Error(), "exec")
	if len(spec.Limits.Flags()) == 0 || cannotExec || errors.Is(failure, context.DeadlineExceeded) || b.site.Ping(ctx) != nil {
		return false
	}
	spec.Limits, spec.Command = lab.Limits{}, []string{agent.Path, "-gate", "-timeout=" + b.site.Patience.String()}
	if !b.program.ours {
		spec.Volume = agent.Dir
	}
	control := &box{site: b.site, program: b.program}
	defer control.remove(ctx)
	if b.container == nil {
		var err error
		control.container, err = b.site.Create(ctx, spec)
		return err == nil
	}
	return control.launch(ctx, spec) == nil
}

func (b *box) spec() engine.Spec {
	_, grace := b.site.pace()
	spec := engine.Spec{
		Image: b.program.ID, Command: b.program.command, Limits: b.asked.Limits, Bare: b.program.ours,
		Env:    append(environment(b.asked.Env), "CGROUPLAB=1"),
		Labels: b.site.pool.Labels(time.Now().Add(b.timeout + grace)),
	}
	if b.asked.Watched() {
		spec.Command = slices.Concat(b.agentCommand(), spec.Command)
		if !b.program.ours {
			spec.Volume = agent.Dir
		}
	}
	return spec
}

func (b *box) agentCommand() []string {
	files := cgroup.FileNames(b.site.Info.Host.Cgroup)
	for _, args := range b.asked.FileReads() {
		files = append(files, args[0])
	}
	if b.timed {
		files = append(files, agent.HostCPU)
	}
	slices.Sort(files)
	every, _ := b.site.pace()
	return []string{agent.Path, "-files=" + strings.Join(slices.Compact(files), ","), "-every=" + every.String(), "-timeout=" + b.timeout.String(), "--"}
}

func environment(env map[string]string) []string {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, name+"="+env[name])
	}
	return variables
}

// follow feeds the container's output to its watch until it ends, and enforces
// the deadline from outside, since the agent may be stalled or absent.
func (b *box) follow(ctx context.Context) {
	defer close(b.ended)
	deadline, grace := b.timeout, time.Duration(0)
	if _, grace = b.site.pace(); b.asked.Watched() {
		deadline += grace
	}
	overdue := time.AfterFunc(deadline, func() {
		b.watch.expire()
		_ = b.container.Kill(ctx) // whether that worked shows in the container's state
		time.AfterFunc(grace, b.stream.Close)
	})
	defer overdue.Stop()

	copyErr := b.stream.Copy(b.watch.sinks())
	state, err := b.container.Await(ctx, grace, func(s engine.State) bool { return s.Ended })
	// Docker may hear of an OOM kill just after it hears of the exit.
	if err == nil && !state.OOMKilled && b.site.Name() == engine.Docker && b.watch.values()["oom_kills"].Float() > 0 {
		state, err = b.container.Await(ctx, grace/50, func(s engine.State) bool { return s.OOMKilled })
	}
	if err == nil && !state.Ended {
		err = errors.Join(errors.New("the container's output ended, but the container did not"), copyErr)
	}
	b.watch.end(state, err)
}

// remove removes the container. If it fails, the pool tries again as it closes.
func (b *box) remove(ctx context.Context) {
	if b.stream != nil {
		defer b.stream.Close()
	}
	if b.container != nil && b.site.broken.Load() == nil {
		_ = b.container.Remove(ctx)
	}
}

// evidence returns what a record keeps of the container.
func (b *box) evidence() result.Container {
	c := b.asked
	evidence := b.watch.evidence()
	evidence.Name, evidence.ImageDigest = c.Name(), b.program.digest
	evidence.Request = result.Request{
		Workload: c.Workload, Image: c.Image, Go: string(c.Go), GoMod: string(c.GoMod),
		Args: c.Args, Env: c.Env, Limits: c.Limits.Flags(),
	}
	words := []string{b.site.Name(), "run", "--rm"}
	if c.Watched() {
		words = append(words, "--init")
	}
	words = append(append(words, "--network=none"), evidence.Request.Limits...)
	for _, variable := range environment(evidence.Request.Env) {
		words = append(words, "-e", variable)
	}
	evidence.Command = shellescape.QuoteCommand(slices.Concat(words, []string{b.program.name}, c.Args))
	return evidence
}
