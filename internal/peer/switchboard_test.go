package peer_test

import (
	"context"
	"log/slog"
	"net"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/peer/peertest"
)

const (
	double peer.BrokerMethod[int, int] = "Double"
	linger peer.BrokerMethod[int, int] = "Linger"
)

func doubled(_ context.Context, n int) (int, error) { return 2 * n, nil }

func brokerOf(id int32) *meta.Broker {
	return &meta.Broker{ID: id, PeerListener: "INNER", Endpoints: []meta.Endpoint{
		{Listener: "OUTER", Host: "outer", Port: id}, {Listener: "INNER", Host: "inner", Port: id},
	}}
}

func (s *stage) serveBroker(id int32) (*peer.Switchboard, *peertest.Listener) {
	host := s.host(id, "ours")
	board := peer.NewSwitchboard(host)
	s.Cleanup(board.Close)
	double.Handle(board, doubled)
	return board, s.network.Serve(s.Context(), brokerOf(id).Endpoints[1].Address(), host,
		func(ctx context.Context) peer.Services {
			return peer.Services{peer.ForBrokerCalls: func(socket net.Conn) { board.Serve(ctx, socket) }}
		})
}

func (s *stage) expectDouble(from *peer.Switchboard, to int32) {
	s.Helper()
	if got, err := double.Call(s.within(time.Second), from, brokerOf(to), 21); got != 42 {
		s.Errorf("broker %d answered %d (%v)", to, got, err)
	}
}

func TestABrokerCallsItselfWithoutASocket(t *testing.T) {
	play(t, func(s *stage) {
		board, listener := s.serveBroker(1)
		listener.Kill()
		s.expectDouble(board, 1)
	})
}

func TestABrokerIsCalledOnTheListenerThatTheCallerPicks(t *testing.T) {
	play(t, func(s *stage) {
		board, _ := s.serveBroker(1)
		s.serveBroker(2)
		board.PickListener = func(string) string { return "INNER" }
		moved := brokerOf(2)
		moved.PeerListener = "OUTER"
		if got, err := double.Call(s.within(time.Second), board, moved, 21); got != 42 {
			s.Errorf("got %d (%v)", got, err)
		}
	})
}

func TestABrokerCallSaysWhyItFailed(t *testing.T) {
	play(t, func(s *stage) {
		board, _ := s.serveBroker(1)
		_, frozen := s.serveBroker(2)
		for _, to := range []int32{1, 2} {
			_, err := linger.Call(s.Context(), board, brokerOf(to), 0)
			s.expectError(err, kerr.UnsupportedVersion)
		}
		defer frozen.Freeze()()
		for to, want := range map[*meta.Broker]*kerr.Error{
			nil: kerr.BrokerNotAvailable, brokerOf(2): kerr.NetworkException, brokerOf(3): kerr.NetworkException,
			{ID: 4}: kerr.NetworkException,
		} {
			_, err := double.Call(s.Context(), board, to, 0)
			s.expectError(err, want)
		}
	})
}

func TestTheFirstCallToARestartedBrokerSucceeds(t *testing.T) {
	play(t, func(s *stage) {
		board, _ := s.serveBroker(1)
		_, listener := s.serveBroker(2)
		s.expectDouble(board, 2)
		listener.Kill()
		s.serveBroker(2)
		s.expectDouble(board, 2)
	})
}

func TestHeldCallsAreBoundedAndStarveNoOtherMethod(t *testing.T) {
	play(t, func(s *stage) {
		board, _ := s.serveBroker(1)
		other, _ := s.serveBroker(2)
		var taken atomic.Int32
		released := make(chan struct{})
		linger.Handle(other, func(context.Context, int) (int, error) {
			taken.Add(1)
			<-released
			return 0, nil
		})
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				if _, err := linger.Call(s.Context(), board, brokerOf(2), 0); err != nil {
					s.Error(err)
				}
			})
		}
		if synctest.Wait(); taken.Load() != 64 {
			s.Errorf("%d calls are under way", taken.Load())
		}
		s.expectDouble(board, 2)
		close(released)
		calls.Wait()
	})
}

func callWithExamples[Args, Result any](s *stage, m peer.BrokerMethod[Args, Result], from, to *peer.Switchboard) {
	m.Handle(to, func(_ context.Context, args Args) (Result, error) {
		if !reflect.DeepEqual(args, example[Args]()) {
			s.Errorf("%s got %+v", m, args)
		}
		return example[Result](), nil
	})
	got, err := m.Call(s.within(time.Minute), from, brokerOf(2), example[Args]())
	if !reflect.DeepEqual(got, example[Result]()) {
		s.Errorf("%s answered %+v (%v)", m, got, err)
	}
}

func TestTheMessagesOfTransactionsAreFrozen(t *testing.T) {
	var seen journal
	play(t, func(s *stage) {
		to, _ := s.serveBroker(2)
		from := peer.NewSwitchboard(peer.NewHost(tap{&s.network, &seen}, 1, slog.New(slog.DiscardHandler)))
		defer from.Close()
		callWithExamples(s, peer.Enlist, from, to)
		callWithExamples(s, peer.WriteMarkers, from, to)
	})
	const path = "testdata/transactions.txt"
	if *rewrite {
		must(t, os.WriteFile(path, []byte(seen.String()), 0o644))
	}
	want, err := os.ReadFile(path)
	if must(t, err); seen.String() != string(want) {
		t.Errorf("the messages differ from %s:\n%s", path, &seen)
	}
}
