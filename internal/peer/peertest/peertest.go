// Package peertest connects the hosts of a test in memory, and lets it freeze or kill them.
package peertest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// Network implements peer.Network for hosts that are served by Serve. The zero value is ready.
type Network struct {
	listeners sync.Map // of *Listener, by address
}

// Listener stands in for a node's listener, which passes hellos to its host.
type Listener struct {
	host     *peer.Host
	services peer.Services
	alive    context.Context
	kill     context.CancelFunc

	mu     sync.Mutex
	thawed chan struct{} // nil unless frozen
}

// Serve accepts connections at an address until the context ends or the listener is killed. The services are built
// with a context that ends then.
func (n *Network) Serve(
	ctx context.Context, address string, host *peer.Host, services func(context.Context) peer.Services,
) *Listener {
	l := &Listener{host: host}
	l.alive, l.kill = context.WithCancel(ctx)
	l.services = services(l.alive)
	n.listeners.Store(address, l)
	return l
}

// Point makes new connections to an address reach a listener, or with nil fail, as DNS does. Those that are open stay.
func (n *Network) Point(address string, to *Listener) { n.listeners.Store(address, to) }

// Listen fails, since Serve takes its place.
func (*Network) Listen(string) (net.Listener, error) { return nil, errors.ErrUnsupported }

// Dial implements peer.Network.
func (n *Network) Dial(_ context.Context, address string) (net.Conn, error) {
	found, _ := n.listeners.Load(address)
	l, _ := found.(*Listener)
	if l == nil || l.alive.Err() != nil {
		return nil, fmt.Errorf("dial %s: %w", address, syscall.ECONNREFUSED)
	}
	near, far := net.Pipe()
	go l.serve(frozenConn{far, l})
	return near, nil
}

func (l *Listener) serve(socket net.Conn) {
	hangUp := func() { _ = socket.Close() } // a pipe's Close cannot fail
	defer hangUp()
	defer context.AfterFunc(l.alive, hangUp)()
	var size uint32
	if binary.Read(socket, binary.BigEndian, &size) != nil {
		return
	}
	frame, err := io.ReadAll(io.LimitReader(socket, int64(size)))
	header, hello, headerErr := wire.ReadHeader(frame)
	if err == nil && headerErr == nil && header.Key == peer.HelloKey {
		l.host.Accept(l.services, header.CorrelationID, hello, socket)
	}
}

// Kill resets the listener's connections and refuses new ones.
func (l *Listener) Kill() { l.kill() }

// Freeze lets nothing in or out, and leaves the connections open.
func (l *Listener) Freeze() (thaw func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	thawed := make(chan struct{})
	l.thawed = thawed
	return func() { close(thawed) }
}

func (l *Listener) awaitThaw() {
	l.mu.Lock()
	thawed := l.thawed
	l.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-l.alive.Done():
		}
	}
}

type frozenConn struct {
	net.Conn
	listener *Listener
}

func (c frozenConn) Read(into []byte) (int, error) {
	defer c.listener.awaitThaw()
	return c.Conn.Read(into)
}

func (c frozenConn) Write(data []byte) (int, error) {
	c.listener.awaitThaw()
	return c.Conn.Write(data)
}
