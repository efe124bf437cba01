// Package stall tells how long some work has been stuck, without making the work read a clock.
package stall

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Meter watches operations, which may overlap. The zero value is ready.
type Meter struct {
	begun, ended atomic.Int64

	mu    sync.Mutex
	seen  int64
	since time.Time
}

// Begin marks the start of an operation.
func (m *Meter) Begin() { m.begun.Add(1) }

// End marks its end.
func (m *Meter) End() { m.ended.Add(1) }

// Stalled is for how long its calls have found an operation running and none finished.
func (m *Meter) Stalled() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, ended := time.Now(), m.ended.Load()
	switch {
	case m.begun.Load() == ended:
		m.since = time.Time{}
		return 0
	case ended != m.seen || m.since.IsZero():
		m.seen, m.since = ended, now
	}
	return now.Sub(m.since)
}
