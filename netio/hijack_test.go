package netio

import (
	"net"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const greeting = "welcome"

func (c client) becomePeer() client {
	c.rig.Helper()
	c.send(frame([]byte{hijack}))
	c.expect([]byte(greeting))
	return c
}

func TestAPeerOutlastsTheIdleTimeoutButNotTheServer(t *testing.T) {
	onBothTransports(t, func(network *config.Network) { network.IdleTimeout = time.Millisecond }, func(r *rig) {
		conn, err := net.Dial("tcp", r.addresses["A"])
		r.must(err)
		r.must(conn.SetDeadline(time.Now().Add(patience)))
		peer := client{conn, r}.becomePeer()
		r.dial("A").expectClosed()
		peer.ping()
		r.lastly = func() {
			peer.expectClosed()
			r.must(peer.Close())
		}
	})
}

func TestAPeerMustWaitForTheAnswerToItsHello(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		c := r.dial("A")
		c.send(append(frame([]byte{hijack}), "early"...))
		c.expectClosed()
	})
}

func TestServeStreamsKeepsOffTheEventLoops(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.server.ServeStreams("C", r.listen("C"))
		r.dial("C").ping()
		if r.server.loops.group.Load() != nil {
			r.Error("the event loops were started")
		}
	})
}
