package netio

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// errQuiet closes a connection for a reason that is not worth a line in the log.
var errQuiet = net.ErrClosed

// Session is the protocol's side of one connection. Its methods are never called at the same time, and must not
// block. An error closes the connection.
type Session interface {
	// Receive offers the next frame, without its size. The session may leave it for later. A frame that it takes
	// is valid, and the session's to change, until Advance returns and any offloaded work is done.
	Receive(frame []byte) (taken bool, err error)
	// Advance is called after the frames of one read, after Wake, and after offloaded work.
	Advance() error
	// Memory is how many bytes the session keeps between calls.
	Memory() int
	Close()
}

// transport carries a connection: an event loop's socket, or a stream with a goroutine.
type transport interface {
	sink
	// wake has the connection served soon. With abort, a blocked send gives up. Any goroutine may call it.
	wake(abort bool)
	// detach returns a socket for others to use, which the transport then leaves alone.
	detach() (net.Conn, error)
	close()
}

// Conn is one connection: the state machine that all transports share. Only Wake, Afford, Listener, Remote and
// Traffic may be called from outside the session's methods.
type Conn struct {
	server    *Server
	listener  string
	remote    netip.AddrPort
	transport transport
	session   Session

	in  input
	out *Output // nil when all is sent
	// backlog says that frames were left only because the output was full.
	backlog bool

	working  bool
	workDone atomic.Bool
	closed   bool
	evicted  atomic.Pointer[error]
	hijacked atomic.Pointer[net.Conn]

	timer     *time.Timer
	timerAt   time.Time
	restraint restraint

	charged, sessionBytes int
	claim                 claim
	// reservedAt is when the last reservation began, and slow whether it lasted too long.
	reservedAt time.Time
	slow       bool

	// These are for the janitor.
	bytesIn, bytesOut atomic.Int64
	holding           atomic.Uint32
	progress          progress
}

// Listener is the name of the listener that the client came in on.
func (c *Conn) Listener() string { return c.listener }

// Remote is the client's address.
func (c *Conn) Remote() netip.AddrPort { return c.remote }

// Traffic is how many bytes have been read and sent, before any encryption.
func (c *Conn) Traffic() (in, out int64) { return c.bytesIn.Load(), c.bytesOut.Load() }

func (c *Conn) moved() int64 { return c.bytesIn.Load() + c.bytesOut.Load() }

// Stream is the socket of a connection that has a goroutine, as its listener gave it. It is nil on an event loop.
func (c *Conn) Stream() net.Conn {
	if s, ok := c.transport.(*stream); ok {
		return s.socket
	}
	return nil
}

// Wake has the session's Advance called soon.
func (c *Conn) Wake() { c.transport.wake(false) }

// WakeBy has Advance called at the deadline or earlier; a session that is woken early asks again. That leaves
// the timer alone while deadlines move later, as those of a busy consumer's fetches do.
func (c *Conn) WakeBy(now, deadline time.Time) {
	switch {
	case c.timer == nil:
		c.timer = time.AfterFunc(deadline.Sub(now), c.Wake)
	case !c.timerAt.After(now) || deadline.Before(c.timerAt):
		c.timer.Reset(deadline.Sub(now))
	default:
		return
	}
	c.timerAt = deadline
}

// Offload runs work that may block on a goroutine. The session gets no call until it is done, and then Advance.
// The work must leave the Output alone.
func (c *Conn) Offload(work func()) {
	c.working = true
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				c.evict(fmt.Errorf("a bug in the broker: %v\n%s", fault, debug.Stack()))
			}
			c.workDone.Store(true)
			c.Wake()
		}()
		work()
	}()
}

func (c *Conn) evict(reason error) {
	c.evicted.CompareAndSwap(nil, &reason)
	if socket := c.hijacked.Load(); socket != nil {
		_ = (*socket).Close()
	}
	c.transport.wake(true)
}

// process runs the session over the frames that are here.
func (c *Conn) process() error {
	finished := c.working && c.workDone.Swap(false)
	c.working = c.working && !finished
	if reason := c.evicted.Load(); reason != nil {
		return *reason
	}
	if c.restraint.review(); finished {
		if err := c.session.Advance(); err != nil {
			return err
		}
	}
	for first := true; !c.working && (first || c.in.hasFrame()); first = false {
		taken, err := c.offer()
		if !c.working && (first || taken) { // even after a bad frame, the good ones before it are served
			err = errors.Join(err, c.session.Advance())
		}
		if err != nil {
			return err
		}
		if !first && !taken {
			break
		}
	}
	if err := c.checkSize(); err != nil && !c.working {
		return err
	}
	c.stow()
	return nil
}

func (c *Conn) offer() (someTaken bool, err error) {
	for c.backlog = false; !c.working && c.in.hasFrame() && !c.restraint.muted.Load(); someTaken = true {
		if c.backlog = c.out != nil && c.out.full(); c.backlog {
			break
		}
		if err := c.checkSize(); err != nil {
			return someTaken, err
		}
		end := c.in.wanted()
		if taken, err := c.session.Receive(c.in.data[sizeBytes:end:end]); !taken || err != nil {
			return someTaken, err
		}
		c.in.data = c.in.data[end:]
	}
	return someTaken, nil
}

// close closes the socket at once, and the session as soon as its offloaded work is done. Until it reports true,
// the transport calls it again at every wake.
func (c *Conn) close(reason error) (finished bool) {
	if !c.closed {
		c.closed = true
		if evicted := c.evicted.Load(); evicted != nil {
			reason = *evicted
		}
		if !errors.Is(reason, errQuiet) {
			c.server.warn("Closed a connection", c, reason)
		}
		c.transport.close()
		c.dropOutput()
	}
	if c.working && !c.workDone.Load() {
		c.stow()
		return false
	}
	c.session.Close()
	if c.timer != nil {
		c.timer.Stop()
	}
	c.dropRestraint()
	c.dropInput()
	c.server.budget.withdraw(c)
	c.server.budget.charge(int64(-c.charged))
	c.server.roster.remove(c)
	c.server.open.Done()
	return true
}
