package netio

import (
	"cmp"
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/disk"
)

const hasSendfile = true

// sendfile does not use the standard library's, which moves the file's shared position.
func sendfile(socket *net.TCPConn, span disk.Range) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Write(func(fd uintptr) (done bool) {
		for span.Length > 0 && sendErr == nil {
			switch n, err := unix.Sendfile(int(fd), span.File.Fd(), &span.Position, int(span.Length)); {
			case errors.Is(err, unix.EAGAIN):
				return false
			case errors.Is(err, unix.EINTR):
			case err != nil || n == 0:
				sendErr = cmp.Or(err, fileError(io.EOF))
			default:
				span.Length -= int64(n)
			}
		}
		return true
	})
	return cmp.Or(err, sendErr)
}
