package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
)

// Cleaned counts what Clean removed.
type Cleaned struct {
	Runs       int `json:"runs"`
	Containers int `json:"containers"`
	Images     int `json:"images"`
}

// Clean removes what runs that have ended left behind, here and in the user's
// engines, and the harness's images too if asked. It starts no engine.
func Clean(ctx context.Context, c *cache.Cache, images bool) (Cleaned, error) {
	var cleaned Cleaned
	var errs []error
	for _, name := range engine.Names {
		e, err := engine.Find(ctx, name, nil)
		if errors.As(err, new(engine.NamedError)) {
			errs = append(errs, err)
		}
		if err != nil {
			continue
		}
		n, err := removeLabelled(ctx, e, session.RunLabel, func(found engine.Listed) bool {
			return abandoned(c, found.Labels) && !inheritsLabel(ctx, e, found)
		})
		cleaned.Containers, errs = cleaned.Containers+n, append(errs, err)
		if images {
			n, err := e.RemoveOwnImages(ctx)
			cleaned.Images, errs = cleaned.Images+n, append(errs, err)
		}
		e.Close()
	}
	leftovers, err := session.Stale(c)
	for _, sess := range leftovers {
		if err := session.Teardown(ctx, sess); err != nil {
			errs = append(errs, err)
		} else {
			cleaned.Runs++
		}
	}
	return cleaned, errors.Join(append(errs, err)...)
}

// abandoned reports whether a container's run has ended. That cannot be known for a run of another user or machine, so
// there the container's deadline decides.
func abandoned(c *cache.Cache, labels map[string]string) bool {
	if labels[session.OwnerLabel] == session.Owner(c) {
		return session.Ended(c, labels[session.RunLabel])
	}
	deadline, err := time.Parse(time.RFC3339, labels[session.DeadlineLabel])
	return err == nil && time.Since(deadline) > 10*time.Minute
}

// removeLabelled removes the chosen containers among those with a label, and returns how many it removed.
func removeLabelled(ctx context.Context, e *engine.Engine, label string, chosen func(engine.Listed) bool) (int, error) {
	containers, err := e.ListByLabel(ctx, label)
	// Load generators are removed first, and cgroup helpers last.
	order := func(c engine.Listed) int {
		return len(c.Labels[session.HelperLabel]) - len(c.Labels[session.LoadgenLabel])
	}
	slices.SortFunc(containers, func(a, b engine.Listed) int { return order(a) - order(b) })
	removed := 0
	for _, c := range containers {
		if !chosen(c) {
			continue
		}
		if c.Labels[session.HelperLabel] != "" {
			StopHelper(ctx, c.Container, e.Timeout)
		}
		if removeErr := c.Remove(ctx); removeErr != nil {
			err = errors.Join(err, fmt.Errorf("%s could not remove the container %.12s: %w", e.Name(), c.ID, removeErr))
		} else {
			removed++
		}
	}
	return removed, err
}

// StopHelper tells a cgroup helper to remove its cgroups and exit. A cgroup helper that has already
// exited has removed them.
func StopHelper(ctx context.Context, helper *engine.Container, timeout time.Duration) {
	ctx = context.WithoutCancel(ctx)
	if helper.Signal(ctx, "TERM") == nil {
		_, _ = helper.WaitFor(ctx, timeout, engine.HasEnded) // it is removed by force next
	}
}

// inheritsLabel reports whether a container may have got the run label from its image. The user's own containers
// do if they come from a docker commit of one of ours.
func inheritsLabel(ctx context.Context, e *engine.Engine, found engine.Listed) bool {
	img, err := e.Image(ctx, found.ImageID)
	return err != nil || img.Labels[session.RunLabel] == found.Labels[session.RunLabel]
}
