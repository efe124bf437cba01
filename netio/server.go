// Package netio moves length-prefixed frames between sockets and sessions, under one memory budget. It knows no
// Kafka message. It is a part of the broker, not a library.
package netio

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// acceptPause is the wait after a failed accept, which usually means that descriptors have run out.
const acceptPause = 50 * time.Millisecond

// Options is what a Server needs.
type Options struct {
	Settings *config.Broker
	// Descriptors is how many file descriptors connections may take, whatever the settings allow.
	Descriptors int
	NewSession  func(*Conn) Session
	// Loops are shared with the node's lines. Without them the server has loops of its own.
	Loops *Loops
	// HandshakeFailed, if it is set, hears of each client that got no TLS session.
	HandshakeFailed func(*Conn, error)
	Logger          *slog.Logger
}

// Server serves the connections of any number of listeners.
type Server struct {
	newSession      func(*Conn) Session
	handshakeFailed func(*Conn, error)
	logger          *slog.Logger
	warnings        warnings
	settings        atomic.Pointer[config.Broker]
	budget          budget
	buffers         bufferPool
	outputs         sync.Pool
	roster          roster
	loops           *Loops
	ownsLoops       bool

	listeners  []net.Listener
	stop       chan struct{}
	background sync.WaitGroup // acceptors and the janitor
	open       sync.WaitGroup // connections
}

// NewServer returns a server that has no listeners yet.
func NewServer(options Options) *Server {
	s := &Server{newSession: options.NewSession, logger: options.Logger, stop: make(chan struct{})}
	if s.handshakeFailed = options.HandshakeFailed; s.handshakeFailed == nil {
		s.handshakeFailed = func(*Conn, error) {}
	}
	if s.loops, s.ownsLoops = options.Loops, options.Loops == nil; s.ownsLoops {
		s.loops = NewLoops(options.Settings)
	}
	s.settings.Store(options.Settings)
	s.budget.init(options.Settings.Network.MemoryBudget)
	s.outputs.New = func() any { return new(Output) }
	s.roster.init(options.Descriptors)
	s.background.Go(s.patrol)
	return s
}

// Reconfigure applies changed limits to connections that arrive from now on.
func (s *Server) Reconfigure(settings *config.Broker) { s.settings.Store(settings) }

// Serve accepts connections from a listener until Close, which also closes it. On Linux, TCP connections go to
// the event loops; any other kind gets a goroutine.
func (s *Server) Serve(name string, listener net.Listener) { s.serve(name, listener, true) }

// ServeStreams is Serve for connections that must never wait behind a busy event loop.
func (s *Server) ServeStreams(name string, listener net.Listener) { s.serve(name, listener, false) }

func (s *Server) serve(name string, listener net.Listener, onLoops bool) {
	s.listeners = append(s.listeners, listener)
	s.background.Go(func() {
		for {
			socket, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				s.logger.Warn("Cannot accept a connection", "listener", name, "error", err)
				time.Sleep(acceptPause)
			default:
				s.admit(name, socket, onLoops)
			}
		}
	})
}

func (s *Server) admit(listener string, socket net.Conn, onLoops bool) {
	conn := &Conn{server: s, listener: listener}
	if address, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		conn.remote = netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port())
	}
	start, err := s.attach(conn, socket, onLoops)
	if err == nil {
		if err = s.roster.enrol(conn, s.settings.Load()); err != nil {
			conn.transport.close()
		}
	}
	if err != nil {
		s.warn("Refused a connection", conn, err)
		return
	}
	s.open.Add(1)
	conn.session = s.newSession(conn)
	start()
}

// attach gives the connection its transport, and returns the function that starts serving it.
func (s *Server) attach(conn *Conn, socket net.Conn, onLoops bool) (start func(), err error) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok || !onLoops {
		return attachStream(conn, socket), nil
	}
	network := &s.settings.Load().Network
	if network.SendBufferBytes > 0 {
		err = tcp.SetWriteBuffer(network.SendBufferBytes)
	}
	if network.ReceiveBufferBytes > 0 && err == nil {
		err = tcp.SetReadBuffer(network.ReceiveBufferBytes)
	}
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	loops, err := s.loops.started()
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	return loops.attach(conn, tcp)
}

// Close stops accepting, closes every connection and waits for their offloaded work.
func (s *Server) Close() error {
	var errs []error
	for _, listener := range s.listeners {
		errs = append(errs, listener.Close())
	}
	close(s.stop)
	s.background.Wait()
	for _, conn := range s.roster.all() {
		conn.evict(errQuiet)
	}
	s.open.Wait()
	if s.ownsLoops {
		errs = append(errs, s.loops.Close())
	}
	return errors.Join(errs...)
}

// Stats is a server's figures at one moment.
type Stats struct {
	Connections               map[string]int // by listener
	Refused                   int64
	MemoryUsed, MemoryAllowed int64
}

// Stats returns the current figures.
func (s *Server) Stats() Stats {
	stats := Stats{MemoryUsed: s.budget.used.Load(), MemoryAllowed: s.budget.limit}
	stats.Connections, stats.Refused = s.roster.counts()
	return stats
}
