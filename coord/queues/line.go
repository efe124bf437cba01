package queues

import (
	"slices"
	"sync"
)

// line is the fetches that wait for a queue. Only the first is woken for new records, and as it leaves it wakes the
// next if some are left. Its lock comes after a partition's.
type line struct {
	mu      sync.Mutex
	fetches []*Fetch
}

func (l *line) join(f *Fetch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.fetches, f) {
		l.fetches = append(l.fetches, f)
	}
}

func (l *line) leave(f *Fetch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fetches = slices.DeleteFunc(l.fetches, func(other *Fetch) bool { return other == f })
}

func (l *line) wakeFirst() { l.wake(1) }

func (l *line) wakeAll() { l.wake(-1) }

func (l *line) wake(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if count < 0 || count > len(l.fetches) {
		count = len(l.fetches)
	}
	for _, f := range l.fetches[:count] {
		f.client.wake()
	}
	l.fetches = slices.Delete(l.fetches, 0, count)
}
