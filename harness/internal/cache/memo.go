package cache

import "sync"

// A Memo does a piece of work once for each key in the life of a process, and
// remembers a failure as well. The zero Memo is ready for use.
type Memo[K comparable, V any] struct {
	mu    sync.Mutex
	works map[K]func() (V, error)
}

// Do returns what work gave the first time that it was called for key.
func (m *Memo[K, V]) Do(key K, work func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.works == nil {
		m.works = map[K]func() (V, error){}
	}
	if m.works[key] == nil {
		m.works[key] = sync.OnceValues(work)
	}
	once := m.works[key]
	m.mu.Unlock()
	return once()
}

// Forget makes the next Do for key work again.
func (m *Memo[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.works, key)
}
