package floor

import (
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// A socket blocks in the kernel, so that no poller and no scheduler adds to its cost.
type socket int

// socketPair returns both ends of a loopback TCP connection.
func socketPair() (client, server socket, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = listener.Close() }() // it has done its work
	if client, err = detach(net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))); err != nil {
		return 0, 0, err
	}
	if server, err = detach(listener.AcceptTCP()); err != nil {
		return 0, 0, errors.Join(err, client.Close())
	}
	return client, server, nil
}

// detach takes a connection away from Go's poller.
func detach(conn *net.TCPConn, err error) (socket, error) {
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }() // the copy keeps the connection open
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var copied int
	controlErr := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	return socket(copied), unix.SetNonblock(copied, false)
}

func (s socket) Close() error { return unix.Close(int(s)) }

func (s socket) Read(into []byte) (int, error) {
	count, err := unix.Read(int(s), into)
	if count == 0 {
		return 0, io.EOF
	}
	return progress(count, err)
}

func (s socket) send(bytes []byte, flags int) error {
	for len(bytes) > 0 {
		count, err := progress(unix.SendmsgN(int(s), bytes, nil, nil, flags))
		if err != nil {
			return err
		}
		bytes = bytes[count:]
	}
	return nil
}

func (s socket) sendFile(file int, position int64, bytes int) (err error) {
	for end := position + int64(bytes); position < end && err == nil; {
		_, err = progress(unix.Sendfile(int(s), file, &position, int(end-position)))
	}
	return err
}

// progress treats an interrupted call as one that has moved nothing.
func progress(count int, err error) (int, error) {
	if errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	return max(count, 0), err
}
