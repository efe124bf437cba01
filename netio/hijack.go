package netio

import (
	"errors"
	"net"
)

// Hijack gives the socket to a function, on a goroutine of its own, and closes the connection once that returns. It
// is for peers, which have their own protocols and limits: from here on the connection is outside the memory budget
// and the idle timeout. The client must have sent nothing past the current frame.
func (c *Conn) Hijack(serve func(net.Conn)) error {
	if c.out != nil || len(c.in.data) > c.in.wanted() {
		return errors.New("a peer did not wait for the answer to its hello")
	}
	socket, err := c.transport.detach()
	if err != nil {
		return err
	}
	c.hijacked.Store(&socket)
	c.Offload(func() {
		defer c.evict(errQuiet)
		if c.evicted.Load() == nil {
			serve(socket)
		}
	})
	return nil
}

// Expel closes a hijacked connection, and logs why. Any goroutine may call it.
func (c *Conn) Expel(reason error) { c.evict(reason) }
