package sim

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// bufferBytes is how much may be written and not yet read before a write waits.
const bufferBytes = 64 << 10

// pipe is one direction of a connection.
type pipe struct {
	route
	network        *network
	writer, reader *socket

	inFlight []packet
	arrival  alarm // of the first in flight
	arrived  bytes.Buffer
	finished bool  // the last packet has been sent
	ended    error // and has arrived
}

type packet struct {
	due  time.Time
	data []byte
	end  error
}

func (p *pipe) send(next packet) {
	next.due = time.Now().Add(p.network.transit(p.route))
	p.inFlight = append(p.inFlight, next)
	p.deliver()
}

func (p *pipe) finish(cause error) {
	p.finished = true
	p.send(packet{end: cause})
}

// deliver keeps the order of the packets, whatever their times.
func (p *pipe) deliver() {
	for len(p.inFlight) > 0 && p.network.open(p.route) {
		if due := p.inFlight[0].due; !passed(due) {
			p.arrival.ringBy(due)
			break
		}
		if p.ended == nil {
			p.arrived.Write(p.inFlight[0].data)
			p.ended = p.inFlight[0].end
		}
		p.inFlight = slices.Delete(p.inFlight, 0, 1)
		p.reader.changed.Broadcast()
	}
	if p.writer.closed && p.reader.closed {
		delete(p.network.pipes, p)
	}
}

func (p *pipe) full() bool {
	unread := p.arrived.Len()
	for _, next := range p.inFlight {
		unread += len(next.data)
	}
	return unread >= bufferBytes
}

// socket is one end of a connection. It implements net.Conn.
type socket struct {
	owner         *stack
	local, remote *net.TCPAddr
	in, out       *pipe
	closed        bool
	changed       *sync.Cond

	readDeadline, writeDeadline time.Time
	expiry                      alarm
}

func passed(t time.Time) bool { return !t.IsZero() && !t.After(time.Now()) }

// alarm calls ring under the network's lock. It is never put off, which saves a timer for each message: what it rings
// too early sets it again.
type alarm struct {
	network *network
	ring    func()
	timer   *time.Timer
	at      time.Time // zero while it is not set
}

func (a *alarm) ringBy(t time.Time) {
	if !a.at.IsZero() && !a.at.After(t) {
		return
	}
	if a.at = t; a.timer != nil {
		a.timer.Reset(time.Until(t))
		return
	}
	a.timer = time.AfterFunc(time.Until(t), func() {
		a.network.mu.Lock()
		defer a.network.mu.Unlock()
		a.at = time.Time{}
		a.ring()
	})
}

func socketPair(client, server *stack, address *net.TCPAddr) (dialled, accepted *socket) {
	n := client.network
	source := &net.TCPAddr{IP: net.ParseIP(client.host), Port: 32768 + n.random.IntN(28000)}
	dialled = &socket{owner: client, local: source, remote: address, changed: sync.NewCond(&n.mu)}
	accepted = &socket{owner: server, local: address, remote: source, changed: sync.NewCond(&n.mu)}
	join := func(writer, reader *socket) {
		p := &pipe{route: route{writer.owner.host, reader.owner.host}, network: n, writer: writer, reader: reader}
		p.arrival, reader.expiry = alarm{network: n, ring: p.deliver}, alarm{network: n, ring: reader.watchDeadlines}
		writer.out, reader.in, n.pipes[p] = p, p, struct{}{}
	}
	join(dialled, accepted)
	join(accepted, dialled)
	return dialled, accepted
}

func (s *socket) Read(into []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case passed(s.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case s.in.arrived.Len() > 0:
			if s.in.full() {
				s.in.writer.changed.Broadcast()
			}
			return s.in.arrived.Read(into)
		case s.in.ended != nil:
			return 0, s.in.ended
		}
	}
}

func (s *socket) Write(data []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case passed(s.writeDeadline):
			return 0, os.ErrDeadlineExceeded
		case s.in.ended != nil:
			return 0, syscall.EPIPE
		case !s.out.full():
			s.out.send(packet{data: bytes.Clone(data)})
			return len(data), nil
		}
	}
}

func (s *socket) Close() error {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	s.shut(io.EOF)
	return nil
}

// shut has the other end fail with a cause once it has read what was sent before.
func (s *socket) shut(cause error) {
	if s.closed = true; !s.out.finished {
		s.out.finish(cause)
	}
	s.in.deliver()
	s.readDeadline, s.writeDeadline = time.Time{}, time.Time{}
	s.changed.Broadcast()
}

// watchDeadlines wakes whoever waits if a deadline has passed, and comes back for one that has not.
func (s *socket) watchDeadlines() {
	for _, deadline := range [...]time.Time{s.readDeadline, s.writeDeadline} {
		if passed(deadline) {
			s.changed.Broadcast()
		} else if !deadline.IsZero() {
			s.expiry.ringBy(deadline)
		}
	}
}

func (s *socket) setDeadlines(to time.Time, deadlines ...*time.Time) error {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	for _, deadline := range deadlines {
		*deadline = to
	}
	s.watchDeadlines()
	return nil
}

func (s *socket) SetDeadline(t time.Time) error {
	return s.setDeadlines(t, &s.readDeadline, &s.writeDeadline)
}
func (s *socket) SetReadDeadline(t time.Time) error  { return s.setDeadlines(t, &s.readDeadline) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.setDeadlines(t, &s.writeDeadline) }
func (s *socket) LocalAddr() net.Addr                { return s.local }
func (s *socket) RemoteAddr() net.Addr               { return s.remote }
