package netio

import (
	"errors"
	"io"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/disk"
)

// descriptor is a non-blocking TCP socket that Go's own poller does not know.
type descriptor int

// takeDescriptor closes a connection, and returns a descriptor of its socket.
func takeDescriptor(tcp *net.TCPConn) (descriptor, error) {
	fd := -1
	raw, err := tcp.SyscallConn()
	if err == nil {
		var dupErr error
		err = raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
		err = errors.Join(err, os.NewSyscallError("dup", dupErr))
	}
	_ = tcp.Close()
	return descriptor(fd), err
}

// receive, like send, cannot block, so it need not tell the scheduler about itself.
func (d descriptor) receive(space []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(d),
		uintptr(unsafe.Pointer(unsafe.SliceData(space))), uintptr(len(space)), 0, 0, 0)
	return int(n), errno
}

func (d descriptor) send(data []byte, more bool) (int, error) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if more {
		flags |= unix.MSG_MORE
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(d),
		uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, errQuiet
	}
}

func (d descriptor) sendFile(span disk.Range) (int64, error) {
	switch n, err := unix.Sendfile(int(d), span.File.Fd(), &span.Position, int(span.Length)); {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, nil
	case errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.ETIMEDOUT):
		return 0, errQuiet
	case err != nil:
		return 0, fileError(err)
	case n == 0:
		return 0, fileError(io.EOF)
	default:
		return int64(n), nil
	}
}

// shutDown ends the connection for every descriptor of the socket. It fails only if that has happened already.
func (d descriptor) shutDown() { _ = unix.Shutdown(int(d), unix.SHUT_RDWR) }
