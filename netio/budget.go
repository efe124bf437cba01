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

	mu       sync.Mutex
	reserved int64
	queue    []*Conn // waiting for a reservation, first come first served
	paused   map[*Conn]struct{}
}

// claim is a connection's request for a reservation. It is guarded by budget.mu.
type claim struct {
	bytes   int64
	granted bool
}

func (b *budget) exhausted() bool { return b.used.Load() >= b.limit }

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
	b.mu.Lock()
	defer b.mu.Unlock()
	if conn.claim.bytes == 0 {
		conn.claim.bytes = bytes
		b.queue = append(b.queue, conn)
		b.shareOutLocked(conn)
	}
	return conn.claim.granted
}

// withdraw gives back a connection's reservation, and ends its waits.
func (b *budget) withdraw(conn *Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if conn.claim.granted {
		b.reserved -= conn.claim.bytes
		b.used.Add(-conn.claim.bytes)
	} else if i := slices.Index(b.queue, conn); i >= 0 {
		b.queue = slices.Delete(b.queue, i, i+1)
	}
	conn.claim = claim{}
	delete(b.paused, conn)
	b.shareOutLocked(nil)
}

// shareOutLocked wakes whoever can go on, except the caller. Large frames leave a quarter of the budget to small
// ones, and one of them is always allowed, whatever its size, so that the queue cannot jam.
func (b *budget) shareOutLocked(caller *Conn) {
	b.waiting.Store(true) // before used is read, so that a concurrent charge is either seen or comes here
	for len(b.queue) > 0 {
		conn := b.queue[0]
		bytes := conn.claim.bytes
		if b.reserved > 0 && (b.reserved+bytes > b.limit/4*3 || b.used.Load()+bytes > b.limit) {
			break
		}
		b.queue = slices.Delete(b.queue, 0, 1)
		b.reserved += bytes
		b.used.Add(bytes)
		if conn.claim.granted = true; conn != caller {
			conn.Wake()
		}
	}
	if !b.exhausted() {
		for conn := range b.paused {
			conn.Wake()
		}
		b.paused = nil
	}
	b.waiting.Store(len(b.queue)+len(b.paused) > 0)
}
