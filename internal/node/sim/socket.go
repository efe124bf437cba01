package sim

import (
	"bytes"
	"io"
	"net"
	"os"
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
	transit := p.network.transit(p.route)
	next.due = time.Now().Add(transit)
	if p.inFlight = append(p.inFlight, next); transit == 0 {
		p.deliver()
		return
	}
	time.AfterFunc(transit, func() {
		p.network.mu.Lock()
		defer p.network.mu.Unlock()
		p.deliver()
	})
}

func (p *pipe) finish(cause error) {
	p.finished = true
	p.send(packet{end: cause})
}

// deliver keeps the order of the packets, whatever their times.
func (p *pipe) deliver() {
	for len(p.inFlight) > 0 && !p.inFlight[0].due.After(time.Now()) && p.network.open(p.route) {
		if p.ended == nil {
			p.arrived.Write(p.inFlight[0].data)
			p.ended = p.inFlight[0].end
		}
		p.inFlight = p.inFlight[1:]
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

	readDeadline, writeDeadline deadline
}

type deadline struct {
	at    time.Time
	alarm *time.Timer
}

func (d *deadline) passed() bool { return !d.at.IsZero() && !d.at.After(time.Now()) }

func socketPair(client, server *stack, address *net.TCPAddr) (dialled, accepted *socket) {
	n := client.network
	source := &net.TCPAddr{IP: net.ParseIP(client.host), Port: 32768 + n.random.IntN(28000)}
	dialled = &socket{owner: client, local: source, remote: address, changed: sync.NewCond(&n.mu)}
	accepted = &socket{owner: server, local: address, remote: source, changed: sync.NewCond(&n.mu)}
	join := func(writer, reader *socket) {
		p := &pipe{route: route{writer.owner.host, reader.owner.host}, network: n, writer: writer, reader: reader}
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
		case s.readDeadline.passed():
			return 0, os.ErrDeadlineExceeded
		case s.in.arrived.Len() > 0:
			s.in.writer.changed.Broadcast()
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
		case s.writeDeadline.passed():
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
	s.move(&s.readDeadline, time.Time{})
	s.move(&s.writeDeadline, time.Time{})
	s.changed.Broadcast()
}

func (s *socket) move(d *deadline, to time.Time) {
	if d.at = to; d.alarm != nil {
		d.alarm.Stop()
	}
	switch {
	case to.IsZero():
	case d.passed():
		s.changed.Broadcast()
	default:
		d.alarm = time.AfterFunc(time.Until(to), func() {
			s.changed.L.Lock()
			defer s.changed.L.Unlock()
			s.changed.Broadcast()
		})
	}
}

func (s *socket) setDeadlines(to time.Time, deadlines ...*deadline) error {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	for _, d := range deadlines {
		s.move(d, to)
	}
	return nil
}

func (s *socket) SetDeadline(t time.Time) error {
	return s.setDeadlines(t, &s.readDeadline, &s.writeDeadline)
}
func (s *socket) SetReadDeadline(t time.Time) error  { return s.setDeadlines(t, &s.readDeadline) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.setDeadlines(t, &s.writeDeadline) }
func (s *socket) LocalAddr() net.Addr                { return s.local }
func (s *socket) RemoteAddr() net.Addr               { return s.remote }
