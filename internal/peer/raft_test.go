package peer_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/peer/peertest"
)

// A mailbox is a raft node that keeps what it receives, and answers a question with itself.
type mailbox struct{ journal }

func (m *mailbox) Receive(message []byte) { fmt.Fprintf(m, "%s ", message) }

func (*mailbox) Answer(_ context.Context, message []byte) ([]byte, error) {
	if len(message) == 0 {
		return nil, errors.New("an empty question")
	}
	return message, nil
}

func (s *stage) serveMailbox(address string) (*mailbox, *peertest.Listener) {
	box := new(mailbox)
	return box, s.network.Serve(s.Context(), address, s.host(1, "ours"), func(ctx context.Context) peer.Services {
		return peer.Services{peer.ForRaft: func(socket net.Conn) { peer.ServeRaft(ctx, box, socket) }}
	})
}

func (s *stage) transport() *peer.RaftTransport {
	transport := peer.NewRaftTransport(s.host(2, "ours"))
	s.Cleanup(transport.Close)
	return transport
}

func TestRaftMessagesArriveInOrderWhileAnotherAddressIsFrozen(t *testing.T) {
	play(t, func(s *stage) {
		transport := s.transport()
		box, _ := s.serveMailbox("x")
		stuck, listener := s.serveMailbox("y")
		thaw := listener.Freeze()
		var want strings.Builder
		for i := range 5000 {
			message := fmt.Sprint(i)
			if i == 7 {
				message = strings.Repeat("large", 100_000)
			}
			transport.Send("y", []byte("m"))
			transport.Send("x", []byte(message))
			want.WriteString(message + " ")
			synctest.Wait()
		}
		thaw()
		synctest.Wait()
		if kept := strings.Count(stuck.String(), "m"); box.String() != want.String() || kept != 4096 {
			t.Errorf("x got %d of %d bytes, and the queue of y kept %d messages", len(box.String()), want.Len(), kept)
		}
	})
}

func TestTheRaftTransportDialsAgainAfterSilenceRefusalAndRest(t *testing.T) {
	play(t, func(s *stage) {
		transport := s.transport()
		for name, fault := range map[string]func(*peertest.Listener){
			"silence": func(l *peertest.Listener) { l.Freeze() },
			"refusal": (*peertest.Listener).Kill,
			"rest":    func(l *peertest.Listener) { time.Sleep(time.Hour) },
		} {
			_, listener := s.serveMailbox(name)
			transport.Send(name, []byte("before"))
			synctest.Wait()
			fault(listener)
			box, _ := s.serveMailbox(name)
			for range 32 {
				transport.Send(name, []byte("after"))
				time.Sleep(100 * time.Millisecond)
			}
			if !strings.Contains(box.String(), "after") {
				t.Errorf("nothing arrived after %s", name)
			}
		}
	})
}

func TestAQuestionGetsItsAnswerOrTheReason(t *testing.T) {
	play(t, func(s *stage) {
		transport := s.transport()
		_, listener := s.serveMailbox("x")
		if answer, err := transport.Ask(s.Context(), "x", []byte("\xff?")); string(answer) != "\xff?" {
			t.Errorf("got %q, %v", answer, err)
		}
		if _, err := transport.Ask(s.Context(), "x", nil); fmt.Sprint(err) != "an empty question" {
			t.Errorf("got %v, want the node's error", err)
		}
		if _, err := transport.Ask(s.Context(), "nowhere", nil); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v, want a refused connection", err)
		}
		listener.Freeze()
		began := time.Now()
		if _, err := transport.Ask(s.within(time.Second), "x", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the end of the context", err)
		}
		s.expectTime(began, time.Second)
	})
}
