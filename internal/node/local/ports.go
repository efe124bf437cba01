package local

import (
	"errors"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/klamm-io/klamm/internal/peer"
)

// reservations is TCP with some ports bound ahead, since each node's settings name the ports of all.
type reservations struct {
	peer.TCP
	holds     []io.Closer
	unclaimed sync.Map // of net.Listener, by address
}

// reserve takes a free port, if port is 0, and keeps it from others even while its node is stopped.
func (r *reservations) reserve(port int) (address string, err error) {
	if port == 0 {
		var hold io.Closer
		if port, hold, err = holdFreePort(); err != nil {
			return "", err
		}
		r.holds = append(r.holds, hold)
	}
	listener, err := r.TCP.Listen(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return "", err
	}
	r.unclaimed.Store(listener.Addr().String(), listener)
	return listener.Addr().String(), nil
}

func (r *reservations) release() (err error) {
	for _, listener := range r.unclaimed.Range {
		err = errors.Join(err, listener.(net.Listener).Close())
	}
	for _, hold := range r.holds {
		err = errors.Join(err, hold.Close())
	}
	r.unclaimed.Clear()
	r.holds = nil
	return err
}

func (r *reservations) Listen(address string) (net.Listener, error) {
	if listener, ok := r.unclaimed.LoadAndDelete(address); ok {
		return listener.(net.Listener), nil
	}
	return r.TCP.Listen(address)
}
