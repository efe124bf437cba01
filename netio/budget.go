package netio

import (
	"slices"
	"sync"
	"sync/atomic"
)

// budget is the memory that all connections share. Bytes that are already here are charged without asking, and
// reading stops while that has used it up. A large frame is reserved before it is read.
type budget struct {
	limit   int64
	used    atomic.Int64
	waiting atomic.Bool

	mu sync.Mutex
	// Ordinary frames may reserve half of the budget and huge ones a quarter, so that neither kind waits for the other.
	ordinary, huge share
	paused         map[*Conn]struct{}
}

// largeHoldingBytes is more than an ordinary reply or fetch session takes.
const largeHoldingBytes = 1 << 20

// hugeFrameBytes is above what producers send at their default settings.
const hugeFrameBytes = 4 << 20

// share is the reservations of one kind of frame. The longest waiting and the latest to come take turns: nobody waits
// for ever, and a healthy client need not wait for a crowd of stalled ones to be closed first.
type share struct {
	reserved    atomic.Int64
	queue       []*Conn
	latestsTurn bool
}

func (b *budget) shareOf(conn *Conn) *share {
	if conn.claim.bytes > hugeFrameBytes {
		return &b.huge
	}
	return &b.ordinary
}

// claim is a connection's request for a reservation.
type claim struct {
	bytes int64
	// direct says that it was granted without queueing, which takes no lock.
	direct  bool
	granted bool // in the queue, and guarded by budget.mu
}

func (b *budget) exhausted() bool { return b.used.Load() >= b.limit }

// overdrawn reports whether a connection may not hold some bytes beside those of the others. One that holds little is
// allowed further past the limit.
func (b *budget) overdrawn(others, held int64) bool {
	return others > 2*b.limit || held > largeHoldingBytes && others > b.limit && others+held > b.limit+b.limit/2
}

// short reports whether someone is going without.
func (b *budget) short() bool { return b.waiting.Load() || b.exhausted() }

// charge counts memory as taken or, if negative, as given back.
func (b *budget) charge(bytes int64) {
	b.used.Add(bytes)
	if bytes < 0 && b.waiting.Load() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.shareOutLocked(nil)
	}
}

// mayRead reports whether a connection may start on a new frame. If not, it is woken once it may.
func (b *budget) mayRead(conn *Conn) bool {
	if !b.exhausted() {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paused == nil {
		b.paused = map[*Conn]struct{}{}
	}
	b.paused[conn] = struct{}{}
	b.shareOutLocked(nil)
	return false
}

// reserve reports whether a connection has been granted the bytes. If not, it is woken once it has.
func (b *budget) reserve(conn *Conn, bytes int64) bool {
	first := conn.claim.bytes == 0
	if first {
		conn.claim.bytes = bytes
		conn.claim.direct = !b.waiting.Load() && b.take(b.shareOf(conn), bytes)
	}
	if conn.claim.direct {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if first {
		b.shareOf(conn).queue = append(b.shareOf(conn).queue, conn)
		b.shareOutLocked(conn)
	}
	return conn.claim.granted
}

// withdraw gives back a connection's reservation, and ends its waits.
func (b *budget) withdraw(conn *Conn) {
	if bytes := conn.claim.bytes; conn.claim.direct {
		b.shareOf(conn).reserved.Add(-bytes)
		conn.claim = claim{}
		b.charge(-bytes)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.shareOf(conn); conn.claim.granted {
		s.reserved.Add(-conn.claim.bytes)
		b.used.Add(-conn.claim.bytes)
	} else if i := slices.Index(s.queue, conn); i >= 0 {
		s.queue = slices.Delete(s.queue, i, i+1)
	}
	conn.claim = claim{}
	delete(b.paused, conn)
	b.shareOutLocked(nil)
}

// shareOutLocked wakes whoever can go on, except the caller.
func (b *budget) shareOutLocked(caller *Conn) {
	b.waiting.Store(true) // before used is read, so that a concurrent charge is either seen or comes here
	b.grantLocked(&b.ordinary, caller)
	b.grantLocked(&b.huge, caller)
	if !b.exhausted() {
		for conn := range b.paused {
			conn.Wake()
		}
		b.paused = nil
	}
	b.waiting.Store(b.waitersLocked() > 0)
}

func (b *budget) waitersLocked() int {
	return len(b.ordinary.queue) + len(b.huge.queue) + len(b.paused)
}

// take always allows one frame, whatever its size, so that the queue cannot jam.
func (b *budget) take(s *share, bytes int64) bool {
	limit := b.limit / 2
	if s == &b.huge {
		limit = b.limit / 4
	}
	for {
		reserved := s.reserved.Load()
		if reserved > 0 && (reserved+bytes > limit || b.used.Load()+bytes > b.limit) {
			return false
		}
		if s.reserved.CompareAndSwap(reserved, reserved+bytes) {
			b.used.Add(bytes)
			return true
		}
	}
}

func (b *budget) grantLocked(s *share, caller *Conn) {
	for len(s.queue) > 0 {
		next := 0
		if s.latestsTurn {
			next = len(s.queue) - 1
		}
		conn := s.queue[next]
		if !b.take(s, conn.claim.bytes) {
			return
		}
		s.queue, s.latestsTurn = slices.Delete(s.queue, next, next+1), !s.latestsTurn
		if conn.claim.granted = true; conn != caller {
			conn.Wake()
		}
	}
}
