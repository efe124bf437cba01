package netio

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/disk"
)

// inboxKeepBytes is the largest read buffer that a line keeps once it is empty.
const inboxKeepBytes = 4 << 20

// ErrWouldBlock is how a Take on an event loop asks to be called again where it may wait.
var ErrWouldBlock = errors.New("the work has to wait")

// Take is given all that has arrived on a line and is not used yet. It returns how much of that it has used, and how
// many bytes from there on it needs to go further.
type Take func(data []byte, mayBlock bool) (used, wanted int, err error)

// A Line is a socket between nodes. On an event loop, all that need not wait is done there, which spares every
// message a hand-over between threads; the rest is left to goroutines.
type Line interface {
	// Pump feeds a Take until that or the socket fails.
	Pump(readBytes int, take Take) error
	// Send empties an output, and reports whether it has. Calls must not overlap.
	Send(out *Output, mayBlock bool) (done bool, err error)
	// Wake has the line's turn called soon on its loop, and reports false if it is on none. It never blocks.
	Wake() bool
	// Abort makes Pump and Send fail with a cause. Any goroutine may call it, at any time.
	Abort(cause error)
	// Close comes after Pump and Send have returned. No turn is called after it.
	Close()
}

// NewLine takes over a socket. It is put on a loop if there are any and it is plain TCP; turn may be nil.
func NewLine(loops *Loops, socket net.Conn, turn func()) (Line, error) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok || loops == nil {
		return &streamLine{socket: socket}, nil
	}
	group, err := loops.started()
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	return group.adopt(tcp, turn)
}

// inbox is the bytes that a line has read and its Take has not used.
type inbox struct {
	take              Take
	readBytes, wanted int
	data, buffer      []byte
}

// space returns where to read to. The buffer grows only as bytes arrive, whatever size a message claims.
func (b *inbox) space() []byte {
	if len(b.data) == 0 {
		if len(b.buffer) > inboxKeepBytes {
			b.buffer = nil
		}
		b.data = b.buffer[:0]
	}
	size := max(b.readBytes, min(b.wanted, max(2*len(b.data), len(b.buffer))))
	if cap(b.data) < size {
		if len(b.buffer) < size {
			b.buffer = make([]byte, size)
		}
		b.data = b.buffer[:copy(b.buffer, b.data)]
	}
	return b.data[len(b.data):size]
}

func (b *inbox) offer(arrived int, mayBlock bool) error {
	b.data = b.data[:len(b.data)+arrived]
	used, wanted, err := b.take(b.data, mayBlock)
	b.data, b.wanted = b.data[used:], wanted
	return err
}

// abortion is why a line was given up.
type abortion struct{ cause atomic.Pointer[error] }

func (a *abortion) note(cause error) { a.cause.CompareAndSwap(nil, &cause) }

// explain prefers the cause to the error that it has led to.
func (a *abortion) explain(err error) error {
	if cause := a.cause.Load(); cause != nil && err != nil {
		return cmp.Or(*cause, err)
	}
	return err
}

// streamLine blocks in its reads and writes.
type streamLine struct {
	abortion
	socket net.Conn
	copied []byte
}

func (s *streamLine) Pump(readBytes int, take Take) error {
	in := inbox{take: take, readBytes: readBytes}
	for {
		n, err := s.socket.Read(in.space())
		if n > 0 {
			err = cmp.Or(in.offer(n, true), err)
		}
		if err != nil {
			return s.explain(err)
		}
	}
}

func (s *streamLine) Send(out *Output, _ bool) (done bool, err error) {
	if done, err = out.sendTo(s); done {
		out.Reset()
	}
	return done, s.explain(err)
}

func (s *streamLine) sendBytes(data []byte, _ bool) (int, error) { return s.socket.Write(data) }

func (s *streamLine) sendFile(span disk.Range) (int64, error) {
	size := int(min(scratchBytes, span.Length))
	s.copied = slices.Grow(s.copied[:0], size)[:size]
	return copyFile(s.copied, span, s.socket.Write)
}

func (*streamLine) Wake() bool { return false }

func (s *streamLine) Abort(cause error) {
	s.note(cause)
	s.Close()
}

func (s *streamLine) Close() { _ = s.socket.Close() }
