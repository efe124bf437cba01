package netio

import (
	"errors"
	"time"
)

const (
	patrolInterval = 500 * time.Millisecond
	// A connection that holds memory which others wait for must move stallBytes in every stallTime.
	stallTime  = 3 * time.Second
	stallBytes = 64 << 10
)

var errHoarding = errors.New("it holds memory without sending or reading, and klamm.memory.budget.bytes is used up")

// holding is what a connection holds that only its client can free.
type holding = uint32

const (
	holdsNothing holding = iota
	holdsMemory
	holdsReservation
)

// progress is what the janitor remembers of a connection.
type progress struct {
	moved, movedAtMark int64
	active, mark       time.Time
}

// patrol closes idle connections, and stalled ones whose memory is needed.
func (s *Server) patrol() {
	ticker := time.NewTicker(patrolInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case now := <-ticker.C:
			idleTimeout := s.settings.Load().Network.IdleTimeout
			for _, conn := range s.roster.all() {
				conn.inspect(now, idleTimeout)
			}
		}
	}
}

func (c *Conn) inspect(now time.Time, idleTimeout time.Duration) {
	seen, moved, held := &c.progress, c.moved(), c.holding.Load()
	needed := c.server.budget.needs(held)
	if moved != seen.moved || seen.active.IsZero() {
		seen.moved, seen.active = moved, now
	}
	if held == holdsNothing || moved-seen.movedAtMark >= stallBytes || seen.mark.IsZero() {
		seen.movedAtMark, seen.mark = moved, now
	}
	switch {
	case c.hijacked.Load() != nil:
	case c.restraint.muted.Load() && !needed:
		seen.active = now
	case idleTimeout > 0 && now.Sub(seen.active) >= idleTimeout:
		c.evict(errQuiet)
	case needed && now.Sub(seen.mark) >= stallTime:
		c.evict(errHoarding)
	}
}
