package peer_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/peer"
)

func TestAnotherClustersNodeIsRefusedAndBothSidesSayWhyOnce(t *testing.T) {
	play(t, func(s *stage) {
		stranger := s.host(7, "theirs")
		for range 3 {
			_, err := stranger.Dial(s.Context(), peer.NoNode, "a", peer.ForControl)
			s.expectError(err, kerr.InconsistentClusterID, `Node 7 belongs to cluster "theirs", and node 1 to cluster "ours"`)
		}
		log := s.log.String()
		if strings.Count(log, "Refused another node") != 1 || strings.Count(log, "Another node refused this one") != 1 ||
			strings.Count(log, "Node 7 belongs") != 2 {
			t.Errorf("the logs are:\n%s", log)
		}
	})
}

func TestABlankNodeIsLetIn(t *testing.T) {
	play(t, func(s *stage) {
		socket, err := s.host(7, "").Dial(s.Context(), peer.NoNode, "a", peer.ForControl)
		must(s.T, err)
		must(s.T, socket.Close())
	})
}

func TestTheWrongListenerSaysWhichIsRight(t *testing.T) {
	play(t, func(s *stage) {
		_, err := s.host(7, "ours").Dial(s.Context(), peer.NoNode, "a", peer.ForReplication)
		s.expectError(err, kerr.MismatchedEndpointType, "inter.broker.listener.name")
	})
}

func TestOnlyMostControllersCanSayThatANodeIsInTheWrongCluster(t *testing.T) {
	play(t, func(s *stage) {
		all := []string{"a", "b", "c"}
		s.start("a", "theirs")
		must(s.T, s.host(7, "ours").CheckCluster(s.Context(), all))

		s.listeners["b"].Kill()
		verdict := inBackground(func() error { return s.host(7, "theirs").CheckCluster(s.Context(), all) })
		if time.Sleep(time.Minute); len(verdict) > 0 {
			t.Fatalf("one against one gave the verdict %v", <-verdict)
		}
		s.start("b", "ours")
		s.expectError(<-verdict, kerr.InconsistentClusterID, "theirs")
	})
}

func frame(payload string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

// converse gives a host a hello and more bytes, and returns all that it says.
func converse(t *testing.T, services func(context.Context) peer.Services, hello string, rest []byte) (said string) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			(&stage{T: t}).host(1, "ours").Accept(services(t.Context()), 7, []byte(hello), far)
			_ = far.Close()
		}()
		go func() { _, _ = near.Write(rest) }() // the host may hang up first
		all, err := io.ReadAll(near)
		must(t, err)
		said = string(all)
	})
	return said
}

func bothServices(ctx context.Context) peer.Services {
	return peer.Services{
		peer.ForControl: func(socket net.Conn) { peer.ServeControl(ctx, &recorder{}, socket) },
		peer.ForRaft:    func(socket net.Conn) { peer.ServeRaft(ctx, &mailbox{}, socket) },
	}
}

const controlHello = `{"oldest":1,"newest":1,"purpose":"control"}`

func TestBadMessagesGetTheirReasonOrEndTheConnection(t *testing.T) {
	valid := frame(`{"method":"Identify","args":{}}`)
	for _, c := range []struct {
		hello      string
		rest       []byte
		want, lack string
	}{
		{`{"oldest":1,"newest":5,"purpose":"control","later":1}`, valid, `"version":1`, "refusal"},
		{`{"oldest":2,"newest":3,"purpose":"control"}`, valid, "speaks versions 2 to 3", "result"},
		{`GET /`, valid, "The hello is not JSON", "result"},
		{controlHello + strings.Repeat(" ", 5000), valid, "at most 4096 bytes", "result"},
		{controlHello, frame(`{"method":"Later"}`), `has no call \"Later\"`, "result"},
		{controlHello, frame(`{"method":"Heartbeat","args":[]}`), "arguments of Heartbeat cannot be read", "result"},
		{controlHello, frame(`[`), "The call cannot be read", "result"},
		{controlHello, append([]byte{0x20, 0, 0, 1}, valid...), `"version":1`, "result"},
	} {
		if said := converse(t, bothServices, c.hello, c.rest); !strings.Contains(said, c.want) || strings.Contains(said, c.lack) {
			t.Errorf("%.60s, %q: want %q and no %q in %q", c.hello, c.rest, c.want, c.lack, said)
		}
	}
}

func FuzzEveryHelloIsAnsweredAndEveryConnectionEnds(f *testing.F) {
	f.Add(controlHello, frame(`{"method":"CreateTopics","timeoutMs":5,"args":{"Items":[{"Name":"a"}]}}`))
	f.Add(`{"oldest":1,"newest":1,"purpose":"raft"}`, append(frame("mhello"), frame("qwho")...))
	f.Fuzz(func(t *testing.T, hello string, rest []byte) {
		if said := converse(t, bothServices, hello, rest); !strings.Contains(said, "\x00\x00\x00\x07{\"version\":") {
			t.Errorf("the host said %q", said)
		}
	})
}
