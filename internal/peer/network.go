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

// A Securer takes a new connection through TLS and a login, as far as its listener asks for them.
type Securer interface {
	// Secure bounds its own waits. After an error the caller closes the socket.
	Secure(ctx context.Context, socket net.Conn, address string) (net.Conn, error)
}

// securityRefusal is an error of a Securer, or of its connection, that names something an operator must change.
type securityRefusal interface {
	error
	Refusal()
}

// Unsecured is the Securer of PLAINTEXT listeners.
type Unsecured struct{}

// Secure implements Securer.
func (Unsecured) Secure(_ context.Context, socket net.Conn, _ string) (net.Conn, error) {
	return socket, nil
}
