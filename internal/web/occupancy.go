package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxConnections = 128
	// maxKeptConnections leaves room for probes and scrapes, however many browsers poll the console.
	maxKeptConnections = maxConnections / 2
	// While others wait for a place, a connection has this long to send a request, and to be done with it.
	requestGrace = 250 * time.Millisecond
	replyGrace   = 3 * time.Second
)

// occupancy holds the listener to maxConnections, and keeps slow and silent clients from locking out a probe.
type occupancy struct {
	mu     sync.Mutex
	places map[net.Conn]place
}

type place struct {
	since  time.Time
	served bool // its request has arrived
}

// note follows a connection's state. For a new one it returns once there is a place, and nothing is accepted meanwhile.
func (o *occupancy) note(socket net.Conn, state http.ConnState) {
	for state == http.StateNew && !o.makeRoom(time.Now()) {
		time.Sleep(requestGrace / 25)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, placed := o.places[socket]; state == http.StateClosed {
		delete(o.places, socket)
	} else if placed || state == http.StateNew {
		o.places[socket] = place{time.Now(), state == http.StateActive}
	}
}

// makeRoom reports whether there is a place, and otherwise sends away connections that are past their grace. One with a
// request goes only if most have one, so that a crowd of silent clients does not end a long profile.
func (o *occupancy) makeRoom(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.places) < maxConnections {
		return true
	}
	var oldest net.Conn
	served := 0
	for socket, p := range o.places {
		if p.served {
			if served++; oldest == nil || p.since.Before(o.places[oldest].since) {
				oldest = socket
			}
		} else if now.Sub(p.since) >= requestGrace {
			stopReading(beneathTLS(socket))
		}
	}
	if served <= maxKeptConnections || now.Sub(o.places[oldest].since) < replyGrace {
		return false
	}
	delete(o.places, oldest)
	_ = beneathTLS(oldest).Close() // it may have been closed already
	return true
}

// beneathTLS spares a close the alert, which could wait for the client.
func beneathTLS(socket net.Conn) net.Conn {
	if encrypted, ok := socket.(*tls.Conn); ok {
		return encrypted.NetConn()
	}
	return socket
}

// stopReading ends a connection, but still serves a request that a busy node has yet to look at.
func stopReading(socket net.Conn) {
	if tcp, ok := socket.(interface{ CloseRead() error }); !ok || tcp.CloseRead() != nil {
		_ = socket.Close() // it may have been closed already
	}
}

func (o *occupancy) crowded() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.places) > maxKeptConnections
}
