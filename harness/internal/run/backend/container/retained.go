package container

import (
	"context"
	"slices"
	"sync"
)

// Retained holds the sandboxes that --keep has left up. The zero Retained is empty.
type Retained struct {
	mu        sync.Mutex
	sandboxes []*sandbox
}

func (r *Retained) add(s *sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandboxes = append(r.sandboxes, s)
}

// RemoveRunning removes the sandboxes in which a container still runs, to make way for a case that must run alone.
func (r *Retained) RemoveRunning(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var idle []*sandbox
	for _, s := range r.sandboxes {
		if slices.ContainsFunc(s.containers, (*container).running) {
			s.remove(ctx)
		} else {
			idle = append(idle, s)
		}
	}
	r.sandboxes = idle
}
