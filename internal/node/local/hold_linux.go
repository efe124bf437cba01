package local

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// holdFreePort binds a socket that never listens. A listener that names its port may come and go beside it, but the
// kernel gives the port to nobody who asks for a free one, and refuses connections while nothing listens.
func holdFreePort() (port int, hold io.Closer, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, fmt.Errorf("reserving a port: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "reserved port")
	// The option comes second, so that the port is one that nobody has.
	bindErr := errors.Join(
		unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
	)
	address, err := unix.Getsockname(fd)
	if err := errors.Join(bindErr, err); err != nil {
		return 0, nil, fmt.Errorf("reserving a port: %w", errors.Join(err, socket.Close()))
	}
	return address.(*unix.SockaddrInet4).Port, socket, nil
}
