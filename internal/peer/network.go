package peer

import (
	"context"
	"net"
)

// Network is the seam between a node and its sockets, so that tests can put a faulty network behind it.
type Network interface {
	Listen(address string) (net.Listener, error)
	// Dial fails with syscall.ECONNREFUSED if the host is up and nothing listens at the address.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// TCP is the real network.
type TCP struct{}

// Listen implements Network.
func (TCP) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// Dial implements Network.
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
