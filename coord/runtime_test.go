package coord_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

const recordFootprint = 1 << 20

// journal is a machine that remembers all that it is shown.
type journal struct {
	seen  []string
	timer coord.Timer
}

func (j *journal) Replay(e coord.Entry) error {
	if j.seen = append(j.seen, string(e.Value)); string(e.Value) == "poison" {
		return errors.New("unreadable")
	}
	return nil
}

func (j *journal) EndTransaction(int64, bool) { j.seen = append(j.seen, "marker") }

func (j *journal) Begin(*coord.Step) {}

func (j *journal) Follow(s *coord.Step, topics map[string]bool) {
	for name := range topics {
		if !meta.IsInternal(name) {
			s.Write(nil, []byte(name))
		}
	}
}

// silentController leaves every change of the ISR to the test.
type silentController struct{ peer.Controller }

func (silentController) AlterPartitions(ctx context.Context, _ peer.Run, _ []peer.ISRChange) (peer.Reply, error) {
	<-ctx.Done()
	return peer.Reply{}, ctx.Err()
}

func (silentController) ReportLogs(context.Context, peer.Run, []peer.LogReport) (peer.ReportReply, error) {
	return peer.ReportReply{}, nil
}

// broker is broker 1 with one partition of an internal topic. Broker 2 never answers, so while that is in the ISR
// nothing is committed.
type broker struct {
	*coord.Runtime[*journal]
	t        *testing.T
	disk     *memdisk.Disk
	settings *config.Settings
	replicas *replica.Manager
	image    *meta.Image
	state    meta.Partition
	room     *headroom.Room
	// jumped is how far the wall clock has been set from the bubble's.
	jumped atomic.Int64
}

func withBroker(t *testing.T, run func(t *testing.T, b *broker)) {
	synctest.Test(t, func(t *testing.T) {
		b := &broker{t: t, disk: memdisk.New(), image: new(meta.Image)}
		var err error
		b.settings, err = config.Load(config.Input{Overrides: []string{"log.dirs=/a"}})
		b.want(errors.Join(err, b.disk.MkdirAll("/a")), nil)
		logger := slog.New(slog.DiscardHandler)
		store, err := segstore.Open(segstore.Options{
			Files: b.disk, Settings: b.settings.Broker, MaxOpenFiles: 10, Logger: logger,
			WallClock: func() time.Time { return time.Now().Add(time.Duration(b.jumped.Load())) },
		})
		b.want(err, nil)
		defer func() { b.want(store.Close(), nil) }()
		b.replicas = replica.NewManager(replica.Options{Store: store, NodeID: 1, Controller: silentController{}, Logger: logger})
		defer b.replicas.Close()
		b.replicas.Begin(1)
		b.room = headroom.New(300*recordFootprint, logger)
		b.Runtime = coord.New(coord.Options[*journal]{
			Topic: meta.OffsetsTopic, Replicas: b.replicas, Logger: logger, New: func(int32) *journal { return new(journal) },
			Footprint: func(j *journal) int64 { return int64(len(j.seen)) * recordFootprint }, Room: b.room,
		})
		defer b.Close()
		b.state = meta.Partition{Leader: 1, Replicas: []int32{1, 2}, ISR: []int32{1}, MinISR: 1}
		b.apply(meta.FoundCluster("test"))
		b.create(meta.OffsetsTopic)
		run(t, b)
	})
}

func (b *broker) want(err, want error) {
	b.t.Helper()
	if !errors.Is(err, want) {
		b.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (b *broker) apply(records ...*record.Record) {
	builder := meta.NewBuilder(b.image)
	b.want(builder.Replay(records...), nil)
	delta := builder.Delta()
	b.image = delta.Image
	b.replicas.Apply(delta, b.settings)
	b.Apply(delta, b.settings)
	synctest.Wait()
}

func (b *broker) create(topic string) {
	b.apply(meta.CreateTopic(&meta.Topic{ID: uuid.New(), Name: topic, Partitions: []meta.Partition{b.state}})...)
}

func (b *broker) setISR(minimum int32, members ...int32) {
	b.state.ISR, b.state.MinISR = members, minimum
	b.state.Epoch++
	b.apply(meta.ChangePartitions(b.image.Topic(meta.OffsetsTopic).ID, meta.Change{State: b.state}))
}

func (b *broker) elect(leader int32) {
	b.state.Leader = leader
	b.state.LeaderEpoch++
	b.setISR(b.state.MinISR, b.state.ISR...)
}

func writing(value string) func(*journal, *coord.Step) {
	return func(_ *journal, s *coord.Step) { s.Write([]byte("key"), []byte(value)) }
}

func (b *broker) write(value string) error { return b.Do(b.t.Context(), "key", writing(value)) }

func (b *broker) wantSeen(want string) {
	b.t.Helper()
	var got string
	b.want(b.Read(b.t.Context(), "key", func(j *journal, _ *coord.Step) { got = strings.Join(j.seen, " ") }), nil)
	if got != want {
		b.t.Fatalf("the machine has seen %q, want %q", got, want)
	}
}

// waiting starts a call, and fails the test unless that blocks.
func (b *broker) waiting(call func() error) <-chan error {
	b.t.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	if synctest.Wait(); len(done) > 0 {
		b.t.Fatalf("the call has returned %v without waiting", <-done)
	}
	return done
}

func (b *broker) read() error { return b.Read(b.t.Context(), "key", func(*journal, *coord.Step) {}) }

func TestNothingIsToldBeforeItIsCommitted(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		var parked *coord.Reply[string]
		answered := b.waiting(func() error {
			_, err := coord.Await(t.Context(), b.Runtime, "key", func(_ *journal, _ *coord.Step, r *coord.Reply[string]) { parked = r })
			return err
		})
		b.setISR(1, 1, 2)
		started := make(chan error, 1)
		written := b.waiting(func() error {
			return b.Do(t.Context(), "key", func(j *journal, s *coord.Step) {
				parked.Resolve(s, "answer")
				s.Go(func(context.Context) { started <- nil })
				writing("a")(j, s)
			})
		})
		read := b.waiting(b.read)
		if len(answered)+len(started) > 0 {
			t.Fatal("a step has had an effect before it was committed")
		}
		b.setISR(1, 1)
		b.want(errors.Join(<-written, <-read, <-answered, <-started), nil)
	})
}

func TestANewCoordinatorLoadsToTheEndAndWaitsForIt(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		b.want(b.write("a"), nil)
		b.setISR(1, 1, 2)
		written := b.waiting(func() error { return b.write("b") })
		parked := b.waiting(func() error {
			_, err := coord.Await(t.Context(), b.Runtime, "key", func(*journal, *coord.Step, *coord.Reply[int]) {})
			return err
		})
		b.elect(meta.NoLeader)
		b.want(<-written, kerr.NotCoordinator)
		b.want(<-parked, kerr.NotCoordinator)
		b.want(b.read(), kerr.NotCoordinator)
		b.elect(1)
		b.want(<-b.waiting(b.read), kerr.CoordinatorNotAvailable)
		b.setISR(1, 1)
		b.wantSeen("a b")
	})
}

func TestAFailedWriteDropsTheMachine(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		b.want(b.write("a"), nil)
		b.want(b.write("poison"), kerr.NotCoordinator)
		synctest.Wait()
		b.wantSeen("a")
		b.want(b.Do(b.t.Context(), "key", func(j *journal, s *coord.Step) {
			s.Schedule(&j.timer, time.Second, func(s *coord.Step) { writing("half")(j, s); panic("bug") })
		}), nil)
		time.Sleep(2 * time.Second)
		b.wantSeen("a")
		b.disk.Intercept(func(op memdisk.Op) error {
			if strings.HasSuffix(op.Path, ".log") && op.Kind == memdisk.Write {
				return syscall.ENOSPC
			}
			return nil
		})
		b.want(b.write("lost"), kerr.NotCoordinator)
		b.disk.Intercept(func(memdisk.Op) error { return nil })
		synctest.Wait()
		b.want(b.write("b"), nil)
		b.wantSeen("a b")
	})
}

func TestUnderTheMinimumISRReadsGoOnAndTimersWait(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		b.want(b.Do(t.Context(), "key", func(j *journal, s *coord.Step) {
			s.Schedule(&j.timer, time.Hour, nil)
			s.Schedule(&j.timer, time.Second, func(s *coord.Step) { s.Write(nil, []byte("fired")) })
		}), nil)
		b.setISR(2, 1)
		b.want(b.write("refused"), kerr.CoordinatorNotAvailable)
		time.Sleep(time.Minute)
		b.wantSeen("")
		b.setISR(1, 1)
		time.Sleep(3 * time.Second)
		b.wantSeen("fired")
	})
}

func TestMachinesHearOnlyOfTopicsThatChangeShape(t *testing.T) {
	withBroker(t, func(_ *testing.T, b *broker) {
		b.create("orders")
		b.setISR(1, 1)
		b.apply(meta.RemoveTopic(b.image.Topic("orders").ID))
		b.wantSeen("orders orders")
	})
}

func TestConcurrentStepsAreAllStoredInOrder(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		var writers sync.WaitGroup
		var order []string
		for _, name := range strings.Split("abcdefgh", "") {
			writers.Go(func() {
				for range 200 {
					if err := b.Do(t.Context(), "key", func(j *journal, s *coord.Step) {
						writing(name)(j, s)
						order = j.seen
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		b.elect(1)
		b.wantSeen(strings.Join(order, " "))
	})
}

func TestAMarkerDuringVerificationHasItRepeated(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		producer, asked := batch.Producer{ID: 7, Epoch: 1}, 0
		marker := batch.Marker{Producer: producer, Decision: 3}
		verify := func(ctx context.Context, partition int32) error {
			if asked++; asked == 2 {
				return kerr.InvalidTxnState
			}
			return b.WriteMarker(ctx, partition, 0, marker)
		}
		b.want(b.DoInTransaction(t.Context(), "key", producer, verify, writing("late")), kerr.InvalidTxnState)
		b.want(b.DoInTransaction(t.Context(), "key", producer, verify, writing("a")), nil)
		b.want(b.DoInTransaction(t.Context(), "key", producer, nil, writing("b")), nil)
		marker.Epoch, marker.Decision = 2, 4
		b.want(b.WriteMarker(t.Context(), 0, 0, marker), nil)
		b.want(b.DoInTransaction(t.Context(), "key", producer, nil, writing("zombie")), kerr.InvalidProducerEpoch)
		b.elect(1)
		b.want(b.WriteMarker(t.Context(), 0, 0, marker), kerr.FencedLeaderEpoch)
		b.wantSeen("marker a b marker")
	})
}

func TestAStepsExpiryTimeFollowsAJumpOfTheClockOnlyOnceItHasLasted(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		const jump = 1000 * time.Hour
		b.jumped.Store(int64(jump))
		for _, want := range []time.Duration{0, jump} {
			var ahead time.Duration
			b.want(b.Read(t.Context(), "key", func(_ *journal, s *coord.Step) { ahead = time.Until(s.ExpiryTime) }), nil)
			if ahead != want {
				t.Fatalf("expiry is %v ahead, want %v", ahead, want)
			}
			time.Sleep(time.Hour)
			b.elect(1)
		}
	})
}

func TestAMachineTakesRoomWhileItIsLoadedAndLoadsWithoutAny(t *testing.T) {
	withBroker(t, func(t *testing.T, b *broker) {
		check := func(wantNew, wantGrowth error) {
			t.Helper()
			b.want(b.room.CheckNew(kerr.PolicyViolation), wantNew)
			b.want(b.room.CheckGrowth(kerr.PolicyViolation), wantGrowth)
		}
		write := func(records int) {
			for range records {
				b.want(b.write("a"), nil)
			}
		}
		write(99)
		check(nil, nil)
		write(1)
		check(kerr.PolicyViolation, nil)
		write(100)
		check(kerr.PolicyViolation, kerr.PolicyViolation)
		b.elect(meta.NoLeader)
		check(nil, nil)
		b.elect(1)
		check(kerr.PolicyViolation, kerr.PolicyViolation)
		b.wantSeen(strings.Repeat("a ", 199) + "a")
	})
}
