package netio

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const manyLoops = 16

func startManyLoops(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t, func(network *config.Network) { network.EventLoops = manyLoops })
	r.start()
	return r
}

// byLoop sorts clients by the loop that serves them.
func (r *rig) byLoop(clients []client) map[*loop][]client {
	placed := map[*loop][]client{}
	for _, conn := range r.server.roster.all() {
		if i := slices.IndexFunc(clients, func(c client) bool {
			return c.LocalAddr().String() == conn.remote.String() && c.RemoteAddr().String() == r.addresses[conn.listener]
		}); i >= 0 {
			l := conn.transport.(*socket).loop
			placed[l] = append(placed[l], clients[i])
		}
	}
	return placed
}

func (r *rig) dialMany(count int) (clients []client) {
	for i := range count {
		clients = append(clients, r.dial([]string{"A", "B"}[i%2]))
	}
	for _, c := range clients {
		c.ping()
	}
	return clients
}

func TestConnectionsSpreadEvenlyAndFillTheLoopsThatOthersLeave(t *testing.T) {
	const each = 4
	r := startManyLoops(t)
	wantEven := func(clients []client) {
		t.Helper()
		placed := r.byLoop(clients)
		for i, l := range r.server.loops.group.Load().loops {
			if len(placed[l]) != each {
				t.Fatalf("loop %d has %d connections, want %d", i, len(placed[l]), each)
			}
		}
	}
	clients := r.dialMany(each * manyLoops)
	wantEven(clients)

	placed, loops := r.byLoop(clients), r.server.loops.group.Load().loops
	leaving := slices.Concat(placed[loops[3]], placed[loops[11]][:1])
	for _, c := range leaving {
		r.must(c.Close())
	}
	r.awaitConnections(len(clients) - len(leaving))
	wantEven(slices.Concat(r.dialMany(len(leaving)), clients))
}

func TestLinesGetLoopsOfTheirOwnAndGiveThemBack(t *testing.T) {
	const lines = 4
	r := startManyLoops(t)
	var peers []client
	for range lines {
		peers = append(peers, r.dial("A").becomePeer())
	}
	clients := r.dialMany(2 * manyLoops)
	if used := len(r.byLoop(clients)); used != manyLoops-lines {
		t.Errorf("clients are on %d of %d loops, beside %d lines", used, manyLoops, lines)
	}
	for _, c := range slices.Concat(peers, clients) {
		r.must(c.Close())
	}
	r.awaitConnections(0)
	for i, l := range r.server.loops.group.Load().loops {
		if load := l.load.Load(); load != 0 {
			t.Errorf("loop %d is left with a load of %d", i, load)
		}
	}
}

// stuckSession blocks its loop until a gate is opened, as a write to a hung disk would.
type stuckSession struct{ *echo }

func (s stuckSession) Receive(request []byte) (bool, error) {
	<-s.rig.gate
	return s.echo.Receive(request)
}

func TestALoopThatIsStuckIsReported(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.startServer()
	r.server.newSession = func(conn *Conn) Session { return stuckSession{&echo{rig: r, conn: conn}} }
	r.server.Serve("A", r.listen("A"))
	open := sync.OnceFunc(func() { close(r.gate) })
	defer open()
	r.dial("A").send(frame([]byte("echo")))
	r.eventually("the stall shows", func(Stats) bool { return r.server.loops.Stalled() > 10*time.Millisecond })
	open()
	r.eventually("it is over", func(Stats) bool { return r.server.loops.Stalled() == 0 })
}
