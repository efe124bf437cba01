package replica

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing/synctest"
)

// network is a broker's side of the streams. Its gates hold up those that it has dialled as a follower.
type network struct {
	in, out gate
	serving sync.WaitGroup
	// swallows has the next connection lead nowhere.
	swallows atomic.Bool
}

// gate delays whatever passes it while it is shut, even past the close of the connection.
type gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while it is open
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// trickle lets through only what is waiting at a shut gate.
func (g *gate) trickle() {
	g.mu.Lock()
	close(g.opened)
	g.opened = make(chan struct{})
	g.mu.Unlock()
	synctest.Wait()
}

func (g *gate) pass() {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		<-opened
	}
}

// cut stops a broker from following.
func (n *network) cut() {
	n.in.shut()
	n.out.shut()
}

func (n *network) heal() {
	n.in.open()
	n.out.open()
	synctest.Wait()
}

type gatedConn struct {
	net.Conn
	*network
}

func (c gatedConn) Read(into []byte) (int, error) {
	defer c.in.pass()
	return c.Conn.Read(into)
}

func (c gatedConn) Write(data []byte) (int, error) {
	c.out.pass()
	return c.Conn.Write(data)
}

// idAt relies on a broker's port being its id.
func idAt(address string) int32 { return int32(address[len(address)-1] - '0') }

func (b *broker) dial(_ context.Context, _ int32, address string) (net.Conn, error) {
	b.rig.mu.Lock()
	defer b.rig.mu.Unlock()
	leader := b.rig.brokers[idAt(address)]
	if leader.down {
		return nil, syscall.ECONNREFUSED
	}
	if b.swallows.Swap(false) {
		near, _ := net.Pipe()
		return near, nil
	}
	return gatedConn{leader.connect(), &b.network}, nil
}

// connect returns a follower's end of a new stream from the broker.
func (b *broker) connect() net.Conn {
	near, far := net.Pipe()
	b.serving.Go(func() {
		defer context.AfterFunc(b.stopping, func() { _ = far.Close() })()
		b.ServeFollower(far)
	})
	return near
}

// replay is a connection that reads given bytes, and takes any that are written.
type replay struct {
	net.Conn
	from io.Reader
}

func (r replay) Read(into []byte) (int, error) { return r.from.Read(into) }

func (replay) Write(data []byte) (int, error) { return len(data), nil }
