package netio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// patience is how long a test waits for what must happen.
const patience = 30 * time.Second

// A frame's first byte tells the echo session what to do with it.
const (
	echoNow       = 'e'
	echoOffloaded = 'o'
	echoGated     = 'g' // offloaded, and done once the gate is open
	swell         = 's' // keeps much memory, and works until the gate is open
	keep          = 'k' // keeps some memory for good, as a fetch session does
	echoLater     = 'l'
	sendTheFile   = 'f'
	fail          = 'x'
	crash         = 'p'
	hijack        = 'h' // greets, and goes on as a line
	muteBriefly   = 'm'
	muteForLong   = 'M'
	restrictSize  = 'r'
	restrictTime  = 'R'
	unrestrict    = 'u'
	whoAmI        = 'w' // answers with the name in the client's certificate
)

type echo struct {
	rig     *rig
	conn    *Conn
	pending []byte
	due     time.Time
	kept    int
}

func (e *echo) Receive(request []byte) (bool, error) {
	if e.pending != nil {
		return false, nil
	}
	if len(request) == 0 || request[0] == fail {
		return false, errors.New("a bad frame")
	}
	switch request[0] {
	case echoOffloaded:
		e.conn.Offload(func() { e.pending = frame(request) })
	case echoGated:
		e.conn.Offload(func() { <-e.rig.gate; e.pending = frame(request) })
	case swell:
		if err := e.conn.Grow(2 * largeHoldingBytes); err != nil {
			return false, err
		}
		e.conn.Offload(func() { <-e.rig.gate })
	case hijack:
		return true, e.conn.Hijack(e.rig.serveLine)
	case crash:
		e.conn.Offload(func() { panic("on purpose") })
	case echoLater:
		e.pending, e.due = frame(request), time.Now().Add(2*time.Millisecond)
	case sendTheFile:
		file, err := e.rig.file.Pin()
		if err != nil {
			return false, err
		}
		out, size := e.conn.Output(), len(e.rig.content)-1
		out.Bytes = append(binary.BigEndian.AppendUint32(out.Bytes, uint32(size+2)), '<')
		out.AppendFile(&disk.Range{File: file, Position: 1, Length: int64(size)})
		out.Bytes = append(out.Bytes, '>')
	case whoAmI:
		e.pending = frame([]byte("nobody"))
		if state := e.conn.TLS(); state != nil {
			e.pending = frame([]byte(state.PeerCertificates[0].Subject.CommonName))
		}
	case keep:
		e.pending, e.kept = frame(request), 2*freeSessionBytes
	default:
		e.restrain(request[0])
		out := e.conn.Output()
		out.Bytes = append(out.Bytes, frame(request)...)
	}
	return true, nil
}

func (e *echo) Advance() error {
	if now := time.Now(); now.Before(e.due) {
		e.conn.WakeBy(now, e.due)
	} else if e.pending != nil {
		out := e.conn.Output()
		out.Bytes, e.pending = append(out.Bytes, e.pending...), nil
	}
	return nil
}

func (e *echo) Memory() int { return e.kept }
func (*echo) Close()        {}

func frame(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func noise(kind byte, size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{kind, byte(size)}).Read(body)
	body[0] = kind
	return body
}

// streamListener hides that its connections are TCP, as TLS does.
type streamListener struct{ net.Listener }

func (l streamListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return struct{ net.Conn }{conn}, conn.(*net.TCPConn).SetWriteBuffer(socketBytes)
}

// socketBytes keeps the kernel from hiding a client that does not read.
const socketBytes = 128 << 10

// rig is a server of echo sessions with the listeners A and B.
type rig struct {
	*testing.T
	server    *Server
	settings  config.Broker
	addresses map[string]string
	gate      chan struct{}
	// noHandshake gets the errors of the first handshakes that fail.
	noHandshake chan error
	streams     bool
	file        *disk.Handle
	content     []byte
	// lastly runs once the server is closed.
	lastly func()
}

// onBothTransports runs a test over event loops and over streams. All memory must be back once the server is closed.
func onBothTransports(t *testing.T, adjust func(*config.Network), test func(*rig)) {
	t.Parallel()
	for _, transport := range []string{"loops", "streams"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, adjust)
			r.streams = transport == "streams"
			r.start()
			test(r)
		})
	}
}

func newRig(t *testing.T, adjust func(*config.Network)) *rig {
	r := &rig{T: t, addresses: map[string]string{}, gate: make(chan struct{}), noHandshake: make(chan error, 10)}
	r.settings.Network = config.Network{
		EventLoops: 2, MemoryBudget: 64 << 20, MaxRequestBytes: 20 << 20, SendBufferBytes: socketBytes,
		MaxConnections: 1000, MaxConnectionsPerIP: 1000,
	}
	if adjust != nil {
		adjust(&r.settings.Network)
	}
	return r
}

// startServer leaves the server without listeners.
func (r *rig) startServer() {
	r.server = NewServer(Options{
		Settings: new(r.settings), Descriptors: 1000, Logger: slog.New(slog.NewTextHandler(r.Output(), nil)),
		NewSession:      func(conn *Conn) Session { return &echo{rig: r, conn: conn} },
		HandshakeFailed: func(_ *Conn, err error) { r.noHandshake <- err },
	})
	r.Cleanup(func() {
		if r.must(r.server.Close()); r.lastly != nil {
			r.lastly()
		}
		b := &r.server.budget
		if used, reserved := b.used.Load(), b.ordinary.reserved.Load()+b.huge.reserved.Load()+b.express.reserved.Load(); used != 0 || reserved != 0 {
			r.Errorf("after Close %d bytes are used and %d reserved", used, reserved)
		}
	})
}

func (r *rig) start() {
	r.startServer()
	for _, name := range []string{"A", "B"} {
		listener := r.listen(name)
		if r.streams {
			listener = streamListener{listener}
		}
		r.server.Serve(name, listener)
	}
}

func (r *rig) listen(name string) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.addresses[name] = listener.Addr().String()
	return listener
}

func (r *rig) makeFile(size int) {
	path := filepath.Join(r.TempDir(), "file")
	r.content = noise(0, size)
	r.must(os.WriteFile(path, r.content, 0o600))
	cache := disk.NewCache(disk.OS{}, 1)
	r.Cleanup(cache.Close)
	r.file = cache.Handle(path)
	r.awaitConnections(0) // takes the roster's lock, which orders these writes before every session
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(what string, holds func(Stats) bool) {
	r.Helper()
	for began := time.Now(); !holds(r.server.Stats()); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			r.Fatalf("never: %s; %+v", what, r.server.Stats())
		}
	}
}

func (r *rig) awaitNoMemory() {
	r.Helper()
	r.eventually("all memory is back", func(s Stats) bool { return s.MemoryUsed == 0 })
}

func (r *rig) awaitConnections(count int) {
	r.Helper()
	r.eventually("connections are counted", func(s Stats) bool { return s.Connections["A"]+s.Connections["B"] == count })
}

type client struct {
	net.Conn
	rig *rig
}

func (r *rig) dial(listener string) client {
	conn, err := net.Dial("tcp", r.addresses[listener])
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.must(errors.Join(conn.SetDeadline(time.Now().Add(patience)), conn.(*net.TCPConn).SetReadBuffer(socketBytes)))
	return client{conn, r}
}

func (c client) send(data []byte) {
	c.rig.Helper()
	_, err := c.Write(data)
	c.rig.must(err)
}

// pour sends in the background, for as long as the server reads.
func (c client) pour(data []byte) { go func() { _, _ = c.Write(data) }() }

func (c client) expect(want []byte) {
	c.rig.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	if c.rig.must(err); !bytes.Equal(got, want) {
		c.rig.Fatalf("got other bytes than the %d expected", len(want))
	}
}

func (c client) ping() client {
	c.rig.Helper()
	c.send(frame([]byte("echo")))
	c.expect(frame([]byte("echo")))
	return c
}

func (c client) expectClosed() {
	c.rig.Helper()
	if n, err := io.Copy(io.Discard, c); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.rig.Fatalf("want a closed connection; read %d bytes, %v", n, err)
	}
}
