package netio

import (
	"net"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

const greeting = "welcome"

func (r *rig) servePeer(socket net.Conn) {
	_, err := socket.Write([]byte(greeting))
	next := make([]byte, 1)
	for err == nil && next[0] != sendTheFile {
		if _, err = socket.Read(next); err == nil {
			_, err = socket.Write(next)
		}
	}
	if err != nil {
		return
	}
	file, err := r.file.Pin()
	if err != nil {
		r.Error(err)
		return
	}
	defer file.Release()
	if err := SendFile(socket, disk.Range{File: file, Position: 1, Length: int64(len(r.content) - 1)}); err != nil {
		r.Error(err)
	}
	if SendFile(socket, disk.Range{File: file, Position: int64(len(r.content)), Length: 1}) == nil {
		r.Error("a range past the end of the file was sent")
	}
}

func (c client) becomePeer() client {
	c.rig.Helper()
	c.send(frame([]byte{hijack}))
	c.expect([]byte(greeting))
	return c
}

func TestAHijackedSocketCarriesBareBytesAndFiles(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.makeFile(8 * socketBytes)
		peer := r.dial("A").ping().becomePeer()
		r.awaitNoMemory()
		r.dial("A").ping()
		peer.send([]byte("abcf"))
		peer.expect(append([]byte("abcf"), r.content[1:]...))
		peer.expectClosed()
		r.awaitConnections(1)
	})
}

func TestAPeerOutlastsTheIdleTimeoutButNotTheServer(t *testing.T) {
	onBothTransports(t, func(network *config.Network) { network.IdleTimeout = time.Millisecond }, func(r *rig) {
		conn, err := net.Dial("tcp", r.addresses["A"])
		r.must(err)
		r.must(conn.SetDeadline(time.Now().Add(patience)))
		peer := client{conn, r}.becomePeer()
		r.dial("A").expectClosed()
		peer.send([]byte("a"))
		peer.expect([]byte("a"))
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
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		r.must(err)
		r.addresses["C"] = listener.Addr().String()
		r.server.ServeStreams("C", listener)
		r.dial("C").ping().becomePeer()
		if r.server.loops.Load() != nil {
			r.Error("the event loops were started")
		}
	})
}
