package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// An UnknownError says that a name fits no container, or fits one on each engine.
type UnknownError struct{ error }

// Find returns the containers with these names or, without names, all that are running.
func Find(ctx context.Context, engines []*engine.Engine, names []string) ([]*Target, error) {
	if len(names) == 0 {
		return findRunning(ctx, engines)
	}
	var targets []*Target
	for _, name := range names {
		target, err := findNamed(ctx, engines, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(targets, func(other *Target) bool { return other.ID == target.ID }) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

func findNamed(ctx context.Context, engines []*engine.Engine, name string) (*Target, error) {
	var found []*Target
	var searched []string
	for _, e := range engines {
		searched = append(searched, e.Name())
		switch container, err := e.Describe(ctx, name); {
		case err == nil:
			found = append(found, &Target{Existing: container, engine: e})
		case !errors.Is(err, engine.ErrNoContainer):
			return nil, err
		}
	}
	switch len(found) {
	case 0:
		return nil, UnknownError{fmt.Errorf("there is no container %q on %s; see %s ps --all",
			name, strings.Join(searched, " or "), searched[0])}
	case 1:
		return found[0], nil
	}
	return nil, UnknownError{fmt.Errorf("%s each have a container %q; choose one with --engine",
		render.List(searched), name)}
}

func findRunning(ctx context.Context, engines []*engine.Engine) ([]*Target, error) {
	var targets []*Target
	for _, e := range engines {
		ids, err := e.ListRunning(ctx, session.ReaderLabel)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			switch container, err := e.Describe(ctx, id); {
			case err == nil:
				targets = append(targets, &Target{Existing: container, engine: e})
			case !errors.Is(err, engine.ErrNoContainer): // it may have just been removed
				return nil, err
			}
		}
	}
	if targets == nil {
		return nil, errors.New("no container is running; name one that has ended to see what its engine knows")
	}
	slices.SortStableFunc(targets, func(a, b *Target) int { return strings.Compare(a.Name, b.Name) })
	return targets, nil
}
