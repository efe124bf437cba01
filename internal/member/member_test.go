package member_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestARestartListsEveryTopicUnderANewEpoch(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		first := r.broker(1).start()
		r.create("b", 1)
		first.expect("b")
		r.create("a", 1)
		first.expect("a")
		first.Close()

		second := r.broker(1).start()
		second.expect("a b")
		before, after := first.Image().Topic("a").Partitions[0], second.Image().Topic("a").Partitions[0]
		if second.began != second.Epoch() || second.began <= first.began || after.LeaderEpoch <= before.LeaderEpoch {
			t.Errorf("epoch %d follows %d, and the partition %+v follows %+v", second.began, first.began, after, before)
		}
		check(r.T, first.Err())
	})
}

func TestAnImageShowsOnlyOnceItIsAppliedAndHeartbeatsGoOn(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1)
		b.applied = make(chan string) // Apply now waits for the test.
		index := b.start().rig.create("a", 1)
		if err := b.Await(r.within(time.Minute), index); !errors.Is(err, context.DeadlineExceeded) || b.Image().Topic("a") != nil {
			t.Errorf("while Apply runs, Await returned %v and the image has %v", err, b.Image().Topic("a"))
		}

		// Meanwhile the member falls so far behind that it is sent an image, and must work out the delta.
		r.done(r.admin.DeleteTopics(r.Context(), []peer.TopicRef{{Name: "a"}}))
		r.create("a", 1)
		for range 1100 {
			_, err := r.voters[0].AllocateProducerIDs(r.Context(), 1, b.Epoch())
			check(r.T, err)
		}
		index = r.create("b", 1)
		b.expect("a")
		b.expect("-a a b")
		check(r.T, b.Await(r.Context(), index))
		check(r.T, b.Ready())
	})
}

func TestSettingsAreReplacedOnlyWhenBrokerSettingsChange(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1).start()
		static := b.Settings()
		check(r.T, b.Await(r.Context(), r.create("a", 1)))
		if b.Settings() != static {
			t.Error("a new topic replaced the settings")
		}
		set := func(scope config.Scope, millis string) int64 {
			check(r.T, b.Await(r.Context(), r.alter(scope, 1, "log.retention.ms", millis)))
			return b.Settings().Topic(nil).RetentionMillis
		}
		got := []int64{set(config.ClusterScope, "1"), set(config.NodeScope, "2"), set(config.ClusterScope, "3")}
		if !slices.Equal(got, []int64{1, 2, 2}) {
			t.Errorf("retention went %v, want the broker's own value to win", got)
		}
		dynamic := b.Settings()
		check(r.T, b.Await(r.Context(), r.create("b", 1)))
		b.Close()
		if b.Settings() != dynamic || r.broker(1).start().Settings().Topic(nil).RetentionMillis != 2 {
			t.Error("the dynamic settings did not last through a new topic and a restart")
		}
	})
}

func TestProducerIDsNeverRepeat(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		var seen sync.Map
		for range 2 {
			b := r.broker(1).start()
			var takers sync.WaitGroup
			for range 4 {
				takers.Go(func() {
					for range 600 {
						id, err := b.NextProducerID(r.Context())
						if _, again := seen.LoadOrStore(id, true); again || err != nil {
							t.Errorf("got id %d, %v; seen before: %t", id, err, again)
						}
					}
				})
			}
			takers.Wait()
			b.Close()
		}
	})
}

func TestRegistrationWaitsForAQuorumUntilTheStartIsGivenUp(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		thawOne, thawOther := r.voters[1].listener.Freeze(), r.voters[2].listener.Freeze()
		if err := r.broker(1).try(r.within(time.Minute)); !errors.Is(err, kerr.RequestTimedOut) {
			t.Errorf("got %v, want a timeout", err)
		}
		time.AfterFunc(30*time.Second, func() { thawOne(); thawOther() })
		r.broker(1).start()
	})
}

func TestAnotherClustersBrokerIsRefusedAtOnce(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1)
		b.options.Registration.ClusterID = "theirs"
		r.takes(0, time.Second, func() {
			if err := b.try(r.Context()); !errors.Is(err, kerr.InconsistentClusterID) {
				t.Errorf("got %v", err)
			}
		})
	})
}

func TestATakenIDIsRefusedUnlessItsSessionEnds(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		holder, twin := r.broker(1).start(), r.broker(1)
		twin.options.Registration.Directories = []uuid.UUID{uuid.New()}
		r.takes(session, 3*session, func() {
			if err := twin.try(r.Context()); !errors.Is(err, kerr.DuplicateBrokerRegistration) {
				t.Errorf("got %v", err)
			}
		})
		check(r.T, holder.Ready())
		holder.Close()
		twin.start()
	})
}

func TestTimeWithoutAQuorumDoesNotCountAgainstAWipedBroker(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		holder, wiped := r.broker(1).start(), r.broker(1)
		wiped.options.Registration.Directories = []uuid.UUID{uuid.New()}
		started := make(chan error)
		go func() { started <- wiped.try(r.Context()) }()
		time.Sleep(time.Second) // it has been refused
		var thaws []func()
		for _, v := range r.voters {
			thaws = append(thaws, v.listener.Freeze())
		}
		time.Sleep(3 * session)
		for _, thaw := range thaws {
			thaw()
		}
		time.Sleep(session) // and again, since the old run is still there
		holder.Close()
		check(r.T, <-started)
	})
}

func TestARunEndsWhenItIsReplacedOrForgotten(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		first := r.broker(1).start()
		second := r.broker(1).start()
		<-first.Done()
		if first.Err() == nil || first.Image().Broker(1).Epoch != first.Epoch() {
			t.Errorf("the first run ended with %v, having applied %+v", first.Err(), first.Image().Broker(1))
		}
		r.done(r.admin.UnregisterBroker(r.Context(), 1))
		if <-second.Done(); !strings.Contains(fmt.Sprint(second.Err()), "registered") {
			t.Errorf("the second run ended with %v", second.Err())
		}
	})
}

func TestHeartbeatsReachEveryVoterThoughOneIsFrozen(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		b := r.broker(1).start()
		frozen := r.voters[slices.IndexFunc(r.voters, func(v *voter) bool { return !v.Active() })]
		frozen.listener.Freeze()
		time.Sleep(10 * time.Second)
		for _, v := range r.voters {
			if count := v.heartbeats.Load(); v != frozen && (count < 39 || count > 50) {
				t.Errorf("%s got %d heartbeats in 10 s", v.address, count)
			}
		}
		check(r.T, b.Ready())
	})
}

func TestALoneBrokerHardlyBeats(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		own, b := r.voters[0], r.broker(1)
		b.options.Controller = r.client(peer.ClientOptions{Host: r.host(101), Local: own, Address: own.address})
		b.start()
		count := func() int64 {
			time.Sleep(time.Second)
			own.heartbeats.Store(0)
			time.Sleep(time.Minute)
			check(r.T, b.Ready())
			return own.heartbeats.Load()
		}
		alone := count()
		r.broker(2).start()
		if together := count(); alone > 30 || together < 2*239 {
			t.Errorf("%d heartbeats a minute alone, and %d from two brokers", alone, together)
		}
	})
}

func TestMetadataFollowsTheNextControllerSoonAfterItsElection(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		b := r.broker(1).start()
		old := r.leader(nil)
		old.listener.Freeze()
		_ = old.Abort() // its disk is in memory
		next := r.leader(old)
		r.takes(0, 300*time.Millisecond, func() { check(r.T, b.Await(r.Context(), r.createAt(next, "a", 1))) })
		if b.isolated.Load() {
			t.Error("the broker is isolated")
		}
	})
}

func TestWithNoQuorumABrokerIsIsolatedButGoesOn(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		b := r.broker(1).start()
		var thaws []func()
		for _, v := range r.voters {
			thaws = append(thaws, v.listener.Freeze())
		}
		var isolation []bool
		for _, wait := range []time.Duration{session - time.Second, 2 * time.Second, time.Minute} {
			time.Sleep(wait)
			isolation = append(isolation, b.isolated.Load())
			check(r.T, b.Ready())
		}
		_, err := b.NextProducerID(r.within(time.Second))
		check(r.T, err)
		for _, thaw := range thaws {
			thaw()
		}
		time.Sleep(session)
		check(r.T, b.Await(r.within(time.Second), r.create("a", 1)))
		if isolation = append(isolation, b.isolated.Load()); !slices.Equal(isolation, []bool{false, true, true, false}) {
			t.Errorf("isolation went %v", isolation)
		}
	})
}

// deaf is a voter whose other calls work, so that none of them knows of any trouble.
type deaf struct {
	*voter
	failing *atomic.Bool
}

func (d deaf) Heartbeat(ctx context.Context, beat peer.Heartbeat) (peer.HeartbeatReply, error) {
	if d.failing.Load() {
		return peer.HeartbeatReply{}, errors.New("it is deaf")
	}
	return d.voter.Heartbeat(ctx, beat)
}

func TestAnIsolatedBrokerSaysWhatBecameOfItsHeartbeats(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		var log strings.Builder
		own, b := deaf{r.voters[0], new(atomic.Bool)}, r.broker(1)
		b.options.Controller = r.client(peer.ClientOptions{Host: r.host(101), Local: own, Address: own.address})
		b.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		b.start()
		own.failing.Store(true)
		time.Sleep(2 * session)
		if b.Close(); !strings.Contains(log.String(), `reason="this node: it is deaf"`) {
			r.Errorf("it logged: %s", &log)
		}
	})
}

func TestAStalledBrokerIsFencedUntilItRecovers(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1).start()
		r.broker(2).start()
		r.broker(3).start()
		var ready []bool
		for _, stall := range []time.Duration{4 * time.Second, 5 * time.Second, 0} {
			b.stalled.Store(int64(stall))
			time.Sleep(time.Second)
			ready = append(ready, b.Ready() == nil)
		}
		if !slices.Equal(ready, []bool{true, false, true}) {
			t.Errorf("readiness went %v", ready)
		}
	})
}

func TestALeaseIsOverBeforeItsBrokerIsFenced(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1).start()
		r.broker(2).start()
		observer := r.broker(3).start()
		wantLease := func(when string, want bool) {
			t.Helper()
			if left := time.Until(*b.lease.Load()); left > 0 != want {
				t.Fatalf("%s, the lease has %v left", when, left)
			}
		}
		time.Sleep(time.Second)
		wantLease("in touch", true)
		b.stalled.Store(int64(time.Minute))
		time.Sleep(time.Second)
		wantLease("fenced, though answered", false)
		b.stalled.Store(0)
		time.Sleep(time.Second)
		wantLease("unfenced", true)
		b.Close()
		for !observer.Image().Broker(1).Fenced {
			time.Sleep(time.Millisecond)
		}
		wantLease("fenced for its silence", false)
	})
}

func TestABrokerWhoseMetadataLagsGetsNoLease(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1)
		b.applied = make(chan string) // Apply now waits for the test.
		b.start().rig.create("a", 1)
		time.Sleep(5 * time.Second)
		lagging := time.Until(*b.lease.Load())
		b.expect("a")
		time.Sleep(time.Second)
		if caughtUp := time.Until(*b.lease.Load()); lagging > 0 || caughtUp <= 0 {
			t.Errorf("the lease has %v left while the metadata lags, and %v afterwards", lagging, caughtUp)
		}
	})
}

func TestCordoningEveryDirectoryIsReportedAtOnce(t *testing.T) {
	withQuorum(t, 1, func(r *rig) {
		b := r.broker(1, "log.dirs=/a,/b").start()
		for _, dirs := range []string{"/a", "*", "/b"} {
			r.alter(config.NodeScope, 1, "cordoned.log.dirs", dirs)
			time.Sleep(20 * time.Millisecond)
			if synctest.Wait(); b.Image().Broker(1).Cordoned != (dirs == "*") {
				t.Errorf("with %s cordoned the broker is %+v", dirs, b.Image().Broker(1))
			}
		}
	})
}
