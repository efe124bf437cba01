package netio

import (
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// largeHoldingBytes is more than an ordinary reply or fetch session takes.
	largeHoldingBytes = 1 << 20
	// hugeFrameBytes is above what producers send at their default settings.
	hugeFrameBytes = 4 << 20
)

// budget is the memory that all connections share. Bytes that are already here are charged without asking, and
// reading stops while that has used it up. A large frame is reserved before it is read.
type budget struct {
	limit   int64
	used    atomic.Int64
	waiting atomic.Bool

	mu sync.Mutex
	// Ordinary and huge frames have a share each, so that neither kind waits for the other. The express share is for
	// the ordinary frames of proven clients, which so never wait for slow or stalled strangers.
	ordinary, huge, express share
	paused                  map[*Conn]struct{}
}

func (b *budget) init(limit int64) {
	b.limit, b.ordinary.limit, b.huge.limit, b.express.limit = limit, limit/2, limit/4, limit/8
}

// share is the reservations of one kind of frame. The longest waiting and the latest to come take turns: nobody waits
// for ever, and a healthy client need not wait for a crowd of stalled ones to be closed first.
type share struct {
	limit       int64
	reserved    atomic.Int64
	queue       []*Conn
	latestsTurn bool
}

// claim is a connection's request for a reservation.
type claim struct {
	bytes int64
	// queuedIn is nil if the claim was granted at once, which takes no lock. Otherwise budget.mu guards grantedFrom.
	queuedIn, grantedFrom *share
}

func (b *budget) exhausted() bool { return b.used.Load() >= b.limit }

// overdrawn reports whether a connection may not hold some bytes beside those of the others. One that holds little is
// allowed further past the limit.
func (b *budget) overdrawn(others, held int64) bool {
	return others > 2*b.limit || held > largeHoldingBytes && others > b.limit && others+held > b.limit+b.limit/2
}

// needs reports whether what a connection holds would help someone who goes without. A frame that only waits for room
// in its share gains nothing from any memory but a reservation.
func (b *budget) needs(held holding) bool {
	return b.exhausted() || b.waiting.Load() && (held == holdsReservation || b.used.Load() > b.limit-b.limit/8)
}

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
	claim := &conn.claim
	if claim.bytes > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		return claim.grantedFrom != nil
	}
	s := &b.ordinary
	if claim.bytes = bytes; bytes > hugeFrameBytes {
		s = &b.huge
	}
	if !b.waiting.Load() && b.take(s, claim) {
		return true
	}
	if s == &b.ordinary && conn.isProven() {
		s = &b.express
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	claim.queuedIn, s.queue = s, append(s.queue, conn)
	b.shareOutLocked(conn)
	return claim.grantedFrom != nil
}

// withdraw gives back a connection's reservation, and ends its waits.
func (b *budget) withdraw(conn *Conn) {
	if granted := &conn.claim; granted.queuedIn == nil && granted.grantedFrom != nil {
		granted.grantedFrom.reserved.Add(-granted.bytes)
		b.charge(-granted.bytes)
		conn.claim = claim{}
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := conn.claim.grantedFrom; s != nil {
		s.reserved.Add(-conn.claim.bytes)
		b.used.Add(-conn.claim.bytes)
	} else if s := conn.claim.queuedIn; s != nil {
		s.queue = slices.DeleteFunc(s.queue, func(queued *Conn) bool { return queued == conn })
	}
	conn.claim = claim{}
	delete(b.paused, conn)
	b.shareOutLocked(nil)
}

// shareOutLocked wakes whoever can go on, except the caller.
func (b *budget) shareOutLocked(caller *Conn) {
	b.waiting.Store(true) // before used is read, so that a concurrent charge is either seen or comes here
	b.grantLocked(&b.ordinary, caller)
	b.grantLocked(&b.express, caller)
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
	return len(b.ordinary.queue) + len(b.express.queue) + len(b.huge.queue) + len(b.paused)
}

// take always allows one frame, whatever its size, so that the queue cannot jam.
func (b *budget) take(s *share, claim *claim) bool {
	for {
		reserved := s.reserved.Load()
		if reserved > 0 && (reserved+claim.bytes > s.limit || b.used.Load()+claim.bytes > b.limit) {
			return false
		}
		if s.reserved.CompareAndSwap(reserved, reserved+claim.bytes) {
			b.used.Add(claim.bytes)
			claim.grantedFrom = s
			return true
		}
	}
}

func (b *budget) grantLocked(s *share, caller *Conn) {
	// Proven clients leave their own share for when the ordinary one is full or wanted.
	borrows := s == &b.express && len(b.ordinary.queue) == 0
	for len(s.queue) > 0 {
		next := 0
		if s.latestsTurn {
			next = len(s.queue) - 1
		}
		conn := s.queue[next]
		if granted := borrows && b.take(&b.ordinary, &conn.claim) || b.take(s, &conn.claim); !granted {
			return
		}
		s.queue, s.latestsTurn = slices.Delete(s.queue, next, next+1), !s.latestsTurn
		if conn != caller {
			conn.Wake()
		}
	}
}
