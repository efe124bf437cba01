package peer_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

func (s *stage) expectError(err error, code *kerr.Error, parts ...string) {
	s.Helper()
	if !errors.Is(err, code) {
		s.Fatalf("got %v, want %s", err, code.Message)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			s.Errorf("no %q in: %v", part, err)
		}
	}
}

func (s *stage) expectTime(began time.Time, most time.Duration) {
	s.Helper()
	if took := time.Since(began); took > most {
		s.Errorf("it took %s of virtual time, want at most %s", took, most)
	}
}

func TestAHintLeadsBeyondTheBootstrapAddresses(t *testing.T) {
	play(t, func(s *stage) {
		s.listeners["a"].Kill()
		s.elect("c", "bc")
		began := time.Now()
		must(s.T, s.create())
		s.expectTime(began, 0)
		s.expectHandled("c:create")
	})
}

func TestVotersLearnedFromHeartbeatsOutliveTheBootstrapAddresses(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "abc")
		if follower, leader := s.beat("b"), s.beat("a"); !slices.Equal(follower, []string{"a"}) || len(leader) != 3 {
			t.Errorf("a follower sent heartbeats to %q, and the leader to %q", follower, leader)
		}
		s.listeners["a"].Kill()
		s.listeners["b"].Kill()
		s.elect("c", "c")
		must(s.T, s.create())
		s.expectHandled("c:create")
	})
}

func TestACallWaitsOutAnElection(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "bc")
		s.listeners["a"].Kill()
		result := inBackground(s.create)
		time.Sleep(10 * time.Second)
		s.elect("b", "bc")
		began := time.Now()
		must(s.T, <-result)
		s.expectTime(began, 100*time.Millisecond)
		s.expectHandled("b:create")
	})
}

func TestWithNoQuorumACallTimesOutWithTheReason(t *testing.T) {
	play(t, func(s *stage) {
		s.expectError(s.create(), kerr.RequestTimedOut, "No active controller answered", "electing a leader")
		s.listeners["a"].Kill()
		s.listeners["b"].Kill()
		s.expectError(s.fetch(), kerr.RequestTimedOut, "connection refused")
		s.expectHandled("")
	})
}

func TestALongPollLeavesAFrozenLeaderAtTheNextHeartbeat(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "abc")
		s.setWork(forever)
		result := inBackground(s.fetch)
		time.Sleep(30 * time.Second) // a live controller is waited for
		s.listeners["a"].Freeze()
		s.setWork(nil)
		s.elect("c", "bc")
		began := time.Now()
		s.beat("c")
		must(s.T, <-result)
		s.expectTime(began, 100*time.Millisecond)
		s.expectHandled("a:fetch c:fetch")
	})
}

func TestALongPollLeavesAFrozenLeaderWithoutHeartbeatsToo(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "abc")
		s.setWork(forever)
		result := inBackground(s.fetch)
		s.listeners["a"].Freeze()
		s.setWork(nil)
		s.elect("b", "bc")
		began := time.Now()
		must(s.T, <-result)
		s.expectTime(began, 3*time.Second)
	})
}

func TestAChangeWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	for name, fault := range map[string]func(*stage){
		"killed": func(s *stage) { s.listeners["a"].Freeze(); s.listeners["a"].Kill() },
		"frozen": func(s *stage) { s.listeners["a"].Freeze(); s.beat("b") },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				s.elect("a", "abc")
				s.beat("a")
				s.setWork(forever)
				result := inBackground(s.create)
				s.setWork(nil)
				s.elect("b", "bc")
				began := time.Now()
				fault(s)
				s.expectError(<-result, kerr.RequestTimedOut, "may or may not have been made")
				s.expectTime(began, 0)
				s.expectHandled("a:create")
			})
		})
	}
}

func TestAChangeIsNotLostOnAConnectionThatDiedWhileIdle(t *testing.T) {
	for name, fault := range map[string]func(*stage){
		"killed": func(s *stage) { s.listeners["a"].Kill() },
		"frozen": func(s *stage) { s.listeners["a"].Freeze() },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				s.elect("a", "abc")
				must(s.T, s.create())
				fault(s)
				synctest.Wait()
				s.elect("b", "bc")
				must(s.T, s.create())
				s.expectHandled("a:create b:create")
			})
		})
	}
}

func TestAStepDownIsRetriedOnlyWhereThatIsSafe(t *testing.T) {
	play(t, func(s *stage) {
		stepDown := func(context.Context) error {
			s.setWork(nil)
			s.elect("b", "abc")
			return wire.Errorf(kerr.RequestTimedOut, "It stepped down.")
		}
		s.elect("a", "abc")
		s.setWork(stepDown)
		s.expectError(s.create(), kerr.RequestTimedOut, "It stepped down.")
		s.elect("a", "abc")
		s.setWork(stepDown)
		must(s.T, s.fetch())
		s.expectHandled("a:create a:fetch b:fetch")
	})
}

func TestTheControllersOwnReasonForATimeoutArrives(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "abc")
		s.setWork(func(ctx context.Context) error {
			<-ctx.Done()
			return wire.Errorf(kerr.RequestTimedOut, "Node 4 has not caught up.")
		})
		s.expectError(s.create(), kerr.RequestTimedOut, "Node 4 has not caught up.")
	})
}

func TestWorkEndsWhenItsCallerHasGone(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "abc")
		ended := make(chan struct{})
		s.setWork(func(ctx context.Context) error { defer close(ended); return forever(ctx) })
		ctx, cancel := context.WithCancel(s.Context())
		inBackground(func() error { _, err := s.client.FetchMetadata(ctx, 0); return err })
		began := time.Now()
		cancel()
		<-ended
		s.expectTime(began, time.Second)
	})
}

func TestTheLocalControllerIsCalledDirectly(t *testing.T) {
	play(t, func(s *stage) {
		s.listeners["a"].Kill()
		s.client = peer.NewClient(peer.ClientOptions{
			Host: s.host(1, "ours"), Bootstrap: []string{"a", "b"}, Local: actor{stage: s, address: "a"}, Address: "a",
		})
		defer s.client.Close()
		for _, leader := range []string{"a", "c", "a"} {
			s.elect(leader, "abc")
			must(s.T, s.create())
		}
		s.expectHandled("a:create c:create a:create")
	})
}

func TestClientsCallsCannotHoldUpTheBrokersOwn(t *testing.T) {
	play(t, func(s *stage) {
		s.elect("a", "abc")
		s.setWork(forever)
		var results []<-chan error
		for range 100 {
			results = append(results, inBackground(s.create))
		}
		s.setWork(nil)
		must(s.T, s.fetch())
		s.expectHandled(strings.Repeat("a:create ", 64) + "a:fetch")
		for _, result := range results {
			<-result
		}
	})
}
