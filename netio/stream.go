package netio

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// streamScratchBytes is small because a stream keeps its read buffer while it is idle.
const streamScratchBytes = 16 << 10

// stream carries a connection over any net.Conn, with a goroutine that blocks in reads and writes.
type stream struct {
	conn    *Conn
	socket  net.Conn
	scratch *[]byte
	woken   chan struct{}
}

func attachStream(conn *Conn, socket net.Conn) (start func()) {
	s := &stream{conn: conn, socket: socket, woken: make(chan struct{}, 1)}
	conn.transport = s
	return func() { go s.run() }
}

func (s *stream) run() {
	s.scratch = s.conn.server.buffers.get(streamScratchBytes)
	err := s.handshake()
	for err == nil {
		if err = s.await(); err == nil {
			err = s.serve()
		}
	}
	for !s.conn.close(err) {
		<-s.woken
	}
}

// await returns once there are new bytes or a wake.
func (s *stream) await() error {
	if !s.conn.wantsInput() {
		<-s.woken
		return nil
	}
	if s.socket.SetReadDeadline(time.Time{}) != nil {
		return errQuiet
	}
	select {
	case <-s.woken:
		return nil
	default:
	}
	n, err := s.socket.Read(s.conn.space(&s.scratch))
	if s.conn.received(n); n == 0 && err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return errQuiet
	}
	return nil
}

func (s *stream) serve() error {
	for c := s.conn; ; {
		err := c.process()
		if err == nil {
			err = c.account()
		}
		if flushErr := c.flush(); err == nil {
			err = flushErr
		}
		if err != nil {
			return err
		}
		if !c.backlog || c.working {
			return c.account()
		}
	}
}

// wake ends a blocked call by giving it a deadline in the past. That fails only if the socket is closed.
func (s *stream) wake(abort bool) {
	select {
	case s.woken <- struct{}{}:
	default:
	}
	if s.conn.hijacked.Load() != nil {
		return
	}
	past := time.Unix(1, 0)
	if _ = s.socket.SetReadDeadline(past); abort {
		_ = s.socket.SetWriteDeadline(past)
	}
}

func (s *stream) detach() (net.Conn, error) { return s.socket, s.socket.SetDeadline(time.Time{}) }

func (s *stream) close() { _ = s.socket.Close() }

func (s *stream) sendBytes(data []byte, _ bool) (int, error) {
	for sent := 0; sent < len(data); { // in pieces, so that the janitor sees a slow reader move
		n, err := s.socket.Write(data[sent:min(len(data), sent+stallBytes)])
		if sent += n; err != nil {
			return sent, errQuiet
		}
		s.conn.bytesOut.Add(int64(n))
	}
	return len(data), nil
}

func (s *stream) sendFile(span disk.Range) (int64, error) { return s.conn.copyFile(span) }
