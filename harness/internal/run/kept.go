package run

import (
	"context"
	"slices"
	"sync"
)

// kept holds the scenes that --keep has left up.
type kept struct {
	mu     sync.Mutex
	scenes []*scene
}

func (k *kept) add(sc *scene) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scenes = append(k.scenes, sc)
}

// quiet removes those that still run something, for a case that has to run alone.
func (k *kept) quiet(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scenes = slices.DeleteFunc(k.scenes, func(sc *scene) bool {
		busy := slices.ContainsFunc(sc.boxes, (*box).running)
		if busy {
			sc.remove(ctx)
		}
		return busy
	})
}
