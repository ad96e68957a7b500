// Package lookup finds the containers and pods that a user names, for why and watch.
package lookup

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

// A NameError says that a name fits nothing, or is ambiguous.
type NameError struct {
	error
	// IsUnknown is set if the name fits nothing.
	IsUnknown bool
}

// Unknown returns the error for a name that fits nothing.
func Unknown(format string, args ...any) NameError {
	return NameError{fmt.Errorf(format, args...), true}
}

// A Container is one that an engine has.
type Container struct {
	engine.Existing
	Engine *engine.Engine
}

// A Selection is the containers that some names stand for.
type Selection struct {
	Containers []Container
	// Projects holds the names that stand for Compose projects or services, whose containers come and go.
	Projects []Project
}

func (s *Selection) add(found ...Container) {
	for _, c := range found {
		if !slices.ContainsFunc(s.Containers, func(other Container) bool { return other.ID == c.ID }) {
			s.Containers = append(s.Containers, c)
		}
	}
}

// Named looks up each name as a container, and then as a Compose file, project or service.
func Named(ctx context.Context, engines []*engine.Engine, names ...string) (Selection, error) {
	var s Selection
	for _, name := range names {
		found, err := describeOnEach(ctx, engines, name)
		if err != nil {
			return s, err
		}
		if found == nil {
			project, err := findProject(ctx, engines, name)
			if err != nil {
				return s, err
			}
			s.Projects = append(s.Projects, project)
			if found, err = project.Containers(ctx, nil); err != nil {
				return s, err
			}
		}
		s.add(found...)
	}
	return s, nil
}

func describeOnEach(ctx context.Context, engines []*engine.Engine, name string) ([]Container, error) {
	if strings.ContainsAny(name, "#") || strings.Contains(strings.TrimPrefix(name, "/"), "/") {
		return nil, nil
	}
	var found []Container
	for _, e := range engines {
		switch container, err := e.Describe(ctx, name); {
		case err == nil:
			found = append(found, Container{container, e})
		case !errors.Is(err, engine.ErrNoContainer):
			return nil, err
		}
	}
	if len(found) > 1 {
		return nil, NameError{error: fmt.Errorf("%s each have a container %q; choose one with --engine",
			render.List(namesOf(engines)), name)}
	}
	return found, nil
}

func namesOf(engines []*engine.Engine) []string {
	var names []string
	for _, e := range engines {
		names = append(names, e.Name())
	}
	return names
}

// All returns the containers of some engines in the order of their names. Those that have ended are left out, unless
// withEnded is set.
func All(ctx context.Context, engines []*engine.Engine, withEnded bool) ([]Container, error) {
	var all []Container
	for _, e := range engines {
		found, err := describeWhere(ctx, e, func(c engine.Summary) bool {
			return (c.IsAlive || withEnded) && c.Labels[session.ReaderLabel] == ""
		})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.SortStableFunc(all, byName)
	return all, nil
}

func byName(a, b Container) int { return strings.Compare(a.Name, b.Name) }

func describeWhere(ctx context.Context, e *engine.Engine, wanted func(engine.Summary) bool) ([]Container, error) {
	listed, err := e.List(ctx)
	var found []Container
	for _, item := range listed {
		if !wanted(item) {
			continue
		}
		switch container, err := e.Describe(ctx, item.ID); {
		case err == nil:
			found = append(found, Container{container, e})
		case !errors.Is(err, engine.ErrNoContainer): // it may have just been removed
			return nil, err
		}
	}
	slices.SortFunc(found, byName)
	return found, err
}
