package peer_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/peer/peertest"
)

// A controller that knows its address, and counts the connections that it takes.
type named struct {
	*peertest.Listener
	box, connections *mailbox
}

func (s *stage) serveNamed(address string) named {
	host, n := s.host(idOf(address), "ours"), named{box: new(mailbox), connections: new(mailbox)}
	host.ControllerAddress = address
	n.Listener = s.network.Serve(s.Context(), address, host, func(ctx context.Context) peer.Services {
		return peer.Services{
			peer.ForControl: func(socket net.Conn) { peer.ServeControl(ctx, actor{stage: s, address: address}, socket) },
			peer.ForRaft: func(socket net.Conn) {
				n.connections.Receive([]byte("one"))
				peer.ServeRaft(ctx, n.box, socket)
			},
		}
	})
	return n
}

func TestControllersAreFoundOnceDNSHasCaughtUp(t *testing.T) {
	play(t, func(s *stage) {
		a, b := s.serveNamed("a"), s.serveNamed("b")
		s.elect("a", "ab")
		s.network.Point("a", b.Listener)
		transport, line := s.transport(), s.client.Line("a")
		defer line.Close()
		isActive := func() bool {
			transport.Send("a", []byte("m"))
			reply, _, err := line.Beat(s.Context(), peer.Heartbeat{})
			must(s.T, err)
			synctest.Wait()
			return reply.Active
		}
		fetched := inBackground(s.fetch)
		if isActive() || a.box.String() != "" || len(fetched) > 0 {
			s.Fatal("the stale name has led to the right controller")
		}

		s.network.Point("a", a.Listener)
		time.Sleep(6 * time.Second)
		if !isActive() || a.box.String() != "m " {
			s.Errorf("heartbeats or raft's messages still go astray; a got %q", a.box.String())
		}
		must(s.T, <-fetched)

		for range 60 {
			time.Sleep(time.Second)
			isActive()
		}
		if a.connections.String() != "one " {
			s.Errorf("the right controller was dialled again: %s", a.connections.String())
		}
	})
}

func TestAControllerServesUnderAnAlias(t *testing.T) {
	play(t, func(s *stage) {
		a, transport := s.serveNamed("a"), s.transport()
		s.network.Point("alias", a.Listener)
		sendFor := func(seconds int, message string) {
			for range seconds {
				transport.Send("alias", []byte(message))
				time.Sleep(time.Second)
			}
		}
		sendFor(1000, "m")
		if dials := strings.Count(a.connections.String(), "one"); dials > 25 {
			s.Errorf("the alias was dialled %d times", dials)
		}

		s.network.Point("alias", nil)
		sendFor(1000, "m")
		if got := strings.Count(a.box.String(), "m"); got != 2000 {
			s.Errorf("%d of 2000 messages arrived, of which half were sent while the name did not resolve", got)
		}

		b := s.serveNamed("b")
		s.network.Point("alias", b.Listener)
		if sendFor(501, "m"); b.box.String() == "" {
			s.Error("the alias is no longer looked up")
		}
	})
}

func TestAnotherBrokerThanTheWantedOneIsRefused(t *testing.T) {
	play(t, func(s *stage) {
		board, _ := s.serveBroker(1)
		_, right := s.serveBroker(2)
		_, wrong := s.serveBroker(3)
		s.network.Point("inner:2", wrong)
		_, callErr := double.Call(s.Context(), board, brokerOf(2), 21)
		_, dialErr := s.host(1, "ours").Dial(s.Context(), 2, "inner:2", peer.ForBrokerCalls)
		for _, err := range []error{callErr, dialErr} {
			if err == nil || !strings.Contains(err.Error(), "inner:2 leads to node 3, not to node 2") {
				s.Errorf("got %v", err)
			}
		}
		s.network.Point("inner:2", right)
		s.expectDouble(board, 2)

		// An idle connection to the address's last owner costs its next one no call.
		s.network.Point("inner:2", wrong)
		heir := brokerOf(2)
		heir.ID = 3
		_, err := double.Call(s.Context(), board, heir, 21)
		must(s.T, err)
	})
}
