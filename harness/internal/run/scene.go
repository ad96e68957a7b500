package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// keepFor is how long a container that --keep leaves up may run.
const keepFor = time.Hour

// A scene is the containers and parents of one run of a case, on an engine: its Stage.
type scene struct {
	asked   *lab.Case
	site    *site
	clock   *Clock
	helper  *helper
	parents []*parent
	boxes   []*box
	// beneath tells of other work on the machine under a guest.
	beneath func() error

	stop      chan struct{} // ends the parents' readings
	following sync.WaitGroup
}

func (s *site) Stage(_ context.Context, c *lab.Case) (Stage, error) {
	clock := NewClock()
	sc := &scene{asked: c, site: s, clock: clock, helper: &helper{site: s}, beneath: watchBeneath(s.guest), stop: make(chan struct{})}
	for _, p := range c.Parents {
		g := newGauge(p.FileReads())
		g.version = s.Info.Host.Cgroup
		sc.parents = append(sc.parents, &parent{Parent: p, helper: sc.helper, clock: clock, gauge: g})
	}
	for _, asked := range c.Containers {
		b := &box{site: s, clock: clock, helper: sc.helper, asked: asked, timeout: sc.lifetime(c), timed: c.Needs.Alone}
		b.watch.Store(newWatch(asked, clock))
		sc.boxes = append(sc.boxes, b)
	}
	return sc, context.Cause(s.Alive())
}

func (sc *scene) Clock() *Clock          { return sc.clock }
func (sc *scene) Cue(*lab.Step)          {}
func (sc *scene) Host() result.Host      { return sc.site.Host() }
func (sc *scene) Alive() context.Context { return sc.site.Alive() }

// lifetime is how long a container may run. Where there are steps, the case's
// timeout has to end them first: a container's own would look like an outcome.
func (sc *scene) lifetime(c *lab.Case) time.Duration {
	_, grace := sc.site.pace()
	switch {
	case c.Steps == nil:
		return c.Timeout
	case sc.site.pool.Keep:
		return max(keepFor, c.Timeout+grace)
	}
	return c.Timeout + grace
}

// Open makes the parents, and starts the containers that no step starts.
func (sc *scene) Open(ctx context.Context) error {
	c := sc.asked
	every, grace := sc.site.pace()
	if c.NeedsHelper() {
		life := sc.lifetime(c) + time.Duration(2+len(sc.boxes))*grace
		if sc.site.pool.Keep {
			life += keepFor
		}
		if err := sc.helper.start(ctx, life); err != nil {
			return err
		}
	}
	for _, p := range sc.parents {
		if err := p.set(p.Limits); err != nil {
			return fmt.Errorf("the parent %s could not be made: %w", p.Name, err)
		}
		sc.following.Go(func() { p.follow(sc.stop, every) })
	}
	for _, b := range sc.boxes {
		var err error
		if b.program, err = sc.site.program(ctx, b.asked); err != nil {
			return err
		}
		if p := sc.parent(b.asked.Limits.CgroupParent); p != nil {
			b.parent = p.cgroup
		}
		if !b.asked.Held() {
			if err := b.start(ctx); err != nil {
				return err
			}
		}

	}
	return nil
}

func (sc *scene) Await(ctx context.Context) error {
	for _, b := range sc.boxes {
		if err := b.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the scene or, for --keep, lets go of it.
func (sc *scene) Close(ctx context.Context) {
	close(sc.stop)
	sc.following.Wait()
	if sc.site.pool.Keep {
		sc.site.kept.add(sc)
	} else {
		sc.remove(ctx)
	}
}

func (sc *scene) remove(ctx context.Context) {
	var removing sync.WaitGroup
	for _, b := range sc.boxes {
		removing.Go(func() { b.remove(ctx) })
	}
	removing.Wait()
	sc.helper.close(ctx)
}

func (sc *scene) box(name string) *box {
	if i := slices.IndexFunc(sc.boxes, func(b *box) bool { return b.asked.Name() == name }); i >= 0 {
		return sc.boxes[i]
	}
	return nil
}

func (sc *scene) parent(name string) *parent {
	if i := slices.IndexFunc(sc.parents, func(p *parent) bool { return p.Name == name }); i >= 0 {
		return sc.parents[i]
	}
	return nil
}

func (sc *scene) Act(ctx context.Context, step *lab.Step) (_ Deed, err error) {
	b := sc.box(step.Target)
	switch step.Verb {
	case lab.Start:
		if err = b.start(ctx); err == nil && b.watch.Load().refusal() != "" {
			err = refusal(b.watch.Load().refusal())
			b.watch.Load().markIntended()
		}
	case lab.Stop:
		err = b.stop(ctx)
	case lab.Exec:
		return b.exec(ctx, step.Args)
	case lab.Get, lab.Load:
		return b.request(ctx, step)
	case lab.Update:
		for _, change := range step.Changes {
			if p := sc.parent(change.Target); err == nil && p != nil {
				err = p.set(change.Limits)
			} else if err == nil {
				err = sc.box(change.Target).update(ctx, change.Limits)
			}
		}
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return Did(false, string(refused)), nil
	}
	return Did(true, ""), err
}

func (sc *scene) Refresh(ctx context.Context) error {
	var group errgroup.Group
	for _, b := range sc.boxes {
		group.Go(func() error { return b.refresh(ctx) })
	}
	for _, p := range sc.parents {
		group.Go(p.read)
	}
	return group.Wait()
}

// Look names each value after its container or parent. Those of a lone container
// have their bare names too, and so has a version of Go that all agree on.
func (sc *scene) Look() (metric.Values, error) {
	values := metric.Values{}
	versions := map[metric.Value]bool{}
	var err error
	for _, b := range sc.boxes {
		own := b.values()
		for name, v := range own {
			values[b.asked.Name()+"."+name] = v
		}
		if len(sc.boxes) == 1 {
			maps.Copy(values, own)
		}
		versions[own["go_version"]], err = true, errors.Join(err, b.watch.Load().failure())
	}
	for version := range versions {
		if len(versions) == 1 && !version.IsZero() {
			values["go_version"] = version
		}
	}
	for _, p := range sc.parents {
		for name, v := range p.values() {
			values[p.Name+"."+name] = v
		}
	}
	return values, err
}

func (sc *scene) Stale(name string, since time.Duration) bool {
	every, _ := sc.site.pace()
	owner, rest, _ := strings.Cut(name, ".")
	if b := sc.box(owner); b != nil {
		return b.watch.Load().stale(rest, since, 4*every)
	}
	return len(sc.boxes) == 1 && sc.boxes[0].watch.Load().stale(name, since, 4*every)
}

func (sc *scene) Doubt(ctx context.Context, _ []result.Check, err error) error {
	switch {
	case err != nil:
		return sc.site.Diagnose(ctx, err)
	case sc.asked.Needs.Alone:
		return cmp.Or(tooBusy(sc.boxes), sc.beneath())
	}
	return nil
}

// Record keeps no output among the values, as it has that once for each container,
// and a lone container's values under their bare names only.
func (sc *scene) Record(record *result.Record, values metric.Values) {
	maps.DeleteFunc(values, func(name string, _ metric.Value) bool {
		path := strings.Split(name, ".")
		last := path[len(path)-1]
		return last == "stdout" || last == "stderr" || len(sc.boxes) == 1 && slices.Contains(path[:min(2, len(path)-1)], sc.boxes[0].asked.Name())
	})
	record.Observed = values
	for _, b := range sc.boxes {
		record.Containers = append(record.Containers, b.evidence())
	}
	for _, p := range sc.parents {
		record.Containers = append(record.Containers, p.evidence())
	}
}

func (sc *scene) Statuses() []Status {
	statuses := make([]Status, len(sc.boxes))
	for i, b := range sc.boxes {
		statuses[i] = b.watch.Load().status()
	}
	return statuses
}
