package netio

import (
	"errors"
	"net"

	"github.com/klamm-io/klamm/internal/disk"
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

// SendFile sends a range to a hijacked socket, by sendfile where there is one. It waits for the socket and the disk.
func SendFile(socket net.Conn, span disk.Range) error {
	if tcp, ok := socket.(*net.TCPConn); ok && span.File.Fd() >= 0 && hasSendfile {
		return sendfile(tcp, span)
	}
	buffer := make([]byte, min(scratchBytes, span.Length))
	_, err := copyFile(buffer, span, socket.Write)
	return err
}
