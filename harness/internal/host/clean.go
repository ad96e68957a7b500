package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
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
		e, err := engine.Find(ctx, name)
		if errors.Is(err, engine.ErrNamed) {
			errs = append(errs, err)
		}
		if err != nil {
			continue
		}
		n, err := removeLabelled(ctx, e, runLabel, func(labels map[string]string) bool { return abandoned(c, labels) })
		cleaned.Containers, errs = cleaned.Containers+n, append(errs, err)
		if images {
			n, err := e.RemoveBuilt(ctx)
			cleaned.Images, errs = cleaned.Images+n, append(errs, err)
		}
		e.Close()
	}
	leftovers, err := c.Leftovers()
	for _, session := range leftovers {
		cleaned.Runs, errs = cleaned.Runs+1, append(errs, engine.Dismantle(ctx, session))
	}
	return cleaned, errors.Join(append(errs, err)...)
}

// abandoned reports whether no run will come back for a container. Whether a
// run of another user or machine lives cannot be known, so its deadline decides.
func abandoned(c *cache.Cache, labels map[string]string) bool {
	if labels[ownerLabel] == c.Owner() {
		return !c.Alive(labels[runLabel])
	}
	deadline, err := time.Parse(time.RFC3339, labels[deadlineLabel])
	return err == nil && time.Since(deadline) > 10*time.Minute
}

func removeLabelled(ctx context.Context, e *engine.Engine, label string, chosen func(labels map[string]string) bool) (removed int, err error) {
	containers, err := e.Labelled(ctx, label)
	// Senders go first, and helpers last.
	turn := func(c *engine.Container) int {
		return len(containers[c][HelperLabel]) - len(containers[c][SenderLabel])
	}
	for _, container := range slices.SortedFunc(maps.Keys(containers), func(a, b *engine.Container) int { return turn(a) - turn(b) }) {
		if !chosen(containers[container]) {
			continue
		}
		if containers[container][HelperLabel] != "" {
			Dismiss(ctx, container, e.Patience)
		}
		removed, err = removed+1, errors.Join(err, container.Remove(ctx))
	}
	return removed, err
}

// Dismiss has a helper remove its cgroups and end. One that has ended has done so.
func Dismiss(ctx context.Context, helper *engine.Container, patience time.Duration) {
	ctx = context.WithoutCancel(ctx)
	if helper.Signal(ctx, "TERM") == nil {
		_, _ = helper.Await(ctx, patience, engine.HasEnded) // it is removed by force next
	}
}
