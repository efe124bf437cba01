package netio

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	handshakeTime = 10 * time.Second
	// recordBytes is the most that one TLS record carries, and gatherBytes how much of them shares a system call.
	recordBytes = 16 << 10
	gatherBytes = 128 << 10
)

// Secure puts TLS on a listener, for Serve or ServeStreams. Its connections get a goroutine each.
func Secure(listener net.Listener, config *tls.Config) net.Listener {
	return &secureListener{Listener: listener, config: config}
}

type secureListener struct {
	net.Listener
	config  *tls.Config
	buffers bufferPool
}

func (l *secureListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	below := &gatherer{Conn: socket, buffers: &l.buffers}
	return &secureSocket{tls.Server(below, l.config), below}, nil
}

// secureSocket sends the records of one Write together, where crypto/tls would make a system call for each.
// Writes must not overlap.
type secureSocket struct {
	*tls.Conn
	below *gatherer
}

func (s *secureSocket) Write(data []byte) (sent int, err error) {
	if len(data) <= recordBytes {
		return s.Conn.Write(data)
	}
	for sent < len(data) && err == nil {
		var n int
		s.below.hold()
		n, err = s.Conn.Write(data[sent:min(len(data), sent+gatherBytes)])
		if err = errors.Join(err, s.below.release()); err == nil {
			sent += n
		}
	}
	return sent, err
}

// Close sends no closing alert, which could wait for a client that does not read. Frames say where they end.
func (s *secureSocket) Close() error { return s.below.Close() }

// gatherer has a lock because crypto/tls also writes from Read, to answer a change of keys.
type gatherer struct {
	net.Conn
	buffers *bufferPool

	mu     sync.Mutex
	buffer *[]byte
	held   []byte
}

func (g *gatherer) hold() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.buffer = g.buffers.get(2 * gatherBytes)
	g.held = (*g.buffer)[:0]
}

func (g *gatherer) Write(records []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.buffer == nil {
		return g.Conn.Write(records)
	}
	g.held = append(g.held, records...)
	return len(records), nil
}

func (g *gatherer) release() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, err := g.Conn.Write(g.held)
	g.buffers.put(g.buffer)
	g.buffer, g.held = nil, nil
	return err
}

// TLS is the outcome of the handshake, or nil without TLS. It is known from the first frame on.
func (c *Conn) TLS() *tls.ConnectionState {
	if s, ok := c.transport.(*stream); ok {
		if secure, ok := s.socket.(*secureSocket); ok {
			return new(secure.ConnectionState())
		}
	}
	return nil
}

// handshake is not left to the first read, which would wait for ever.
func (s *stream) handshake() error {
	secure, ok := s.socket.(*secureSocket)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTime)
	defer cancel()
	switch err := secure.HandshakeContext(ctx); {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET): // a probe of the port
		return errQuiet
	default:
		if s.conn.evicted.Load() == nil {
			s.conn.server.handshakeFailed(s.conn, err)
		}
		return fmt.Errorf("the TLS handshake failed: %w", err)
	}
}
