package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
)

type condition int

const (
	running condition = iota
	killed            // its host refuses connections
	cutOff            // nothing passes either way
)

// A cluster is controllers 1 to 3, and brokers 1 to 4 that only send heartbeats. The port of an address is the node.
type cluster struct {
	t *testing.T

	mu          sync.Mutex
	controllers map[int32]*Controller
	options     map[int32]Options
	conditions  map[int32]condition
	beats       map[int32]peer.Heartbeat
	replies     map[int32]peer.HeartbeatReply
	log         strings.Builder
}

func inCluster(t *testing.T, test func(*testing.T, *cluster), overrides ...string) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			t: t, controllers: map[int32]*Controller{}, options: map[int32]Options{}, conditions: map[int32]condition{},
			beats: map[int32]peer.Heartbeat{}, replies: map[int32]peer.HeartbeatReply{},
		}
		for id := range int32(3) {
			c.open(id+1, overrides)
		}
		var brokers sync.WaitGroup
		t.Cleanup(brokers.Wait)
		for id := range int32(4) {
			registered, err := c.active().RegisterBroker(t.Context(), registration(id+1))
			if err != nil {
				t.Fatal(err)
			}
			c.locked(func() { c.beats[id+1] = peer.Heartbeat{Run: peer.Run{ID: id + 1, Epoch: registered.Epoch}} })
			brokers.Go(func() { c.beatFrom(id + 1) })
		}
		time.Sleep(2 * time.Second)
		test(t, c)
	})
}

func (c *cluster) locked(act func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	act()
}

func (c *cluster) Write(line []byte) (n int, err error) {
	c.locked(func() { n, err = c.log.Write(line) })
	return n, err
}

func (c *cluster) logged(text string) (count int) {
	synctest.Wait()
	c.locked(func() { count = strings.Count(c.log.String(), text) })
	return count
}

func (c *cluster) open(id int32, overrides []string) {
	o := options(c.t, memdisk.New(), append(overrides, fmt.Sprint("node.id=", id), "process.roles=controller",
		"controller.listener.names=CONTROLLER", fmt.Sprint("listeners=CONTROLLER://node:", id),
		"controller.quorum.voters=1@node:1,2@node:2,3@node:3")...)
	o.Address, o.Transport, o.Dial = fmt.Sprint("node:", id), link{c, id}, link{c, id}.dial
	o.Logger = slog.New(slog.NewTextHandler(c, nil))
	controller, err := Open(o)
	if err != nil {
		c.t.Fatal(err)
	}
	c.locked(func() { c.controllers[id], c.options[id] = controller, o })
	c.t.Cleanup(func() { _ = controller.Abort() })
}

func (c *cluster) set(id int32, to condition) { c.locked(func() { c.conditions[id] = to }) }

// await returns how long it took for something to hold.
func (c *cluster) await(what string, holds func() bool) time.Duration {
	began := time.Now()
	for !holds() {
		if time.Sleep(10 * time.Millisecond); time.Since(began) > time.Minute {
			c.locked(func() { c.t.Fatalf("waited a minute for %s; the log is\n%s", what, c.log.String()) })
		}
	}
	return time.Since(began)
}

func (c *cluster) active() (active *Controller) {
	c.await("an active controller", func() bool {
		for id := range int32(3) {
			if found, err := (link{c, id + 1}).reach(fmt.Sprint("node:", id+1)); err == nil && found.Active() {
				active = found
			}
		}
		return active != nil
	})
	return active
}

func (c *cluster) beatFrom(id int32) {
	for ctx := c.t.Context(); ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		for voter := range 3 {
			controller, err := link{c, id}.reach(fmt.Sprint("node:", voter+1))
			if err != nil {
				continue
			}
			var beat peer.Heartbeat
			c.locked(func() { beat = c.beats[id] })
			beat.Applied = controller.Image().Index
			if reply, _ := controller.Heartbeat(ctx, beat); reply.Active {
				c.locked(func() { c.replies[id] = reply })
			}
		}
	}
}

// A link is the network as one node sees it.
type link struct {
	*cluster
	from int32
}

func (l link) reach(address string) (controller *Controller, err error) {
	to := int32(address[len(address)-1] - '0')
	l.locked(func() {
		switch controller = l.controllers[to]; {
		case l.conditions[l.from] != running || l.conditions[to] == cutOff:
			err = syscall.EHOSTUNREACH
		case l.conditions[to] == killed || controller == nil && strings.HasPrefix(address, "node"):
			err = syscall.ECONNREFUSED
		}
	})
	return controller, err
}

func (l link) Send(address string, message []byte) {
	if controller, err := l.reach(address); err == nil {
		controller.Receive(message)
	}
}

func (l link) Ask(ctx context.Context, address string, message []byte) ([]byte, error) {
	controller, err := l.reach(address)
	if err != nil {
		return nil, err
	}
	return controller.Answer(ctx, message)
}

func (l link) dial(_ context.Context, address string) (net.Conn, error) {
	if _, err := l.reach(address); err != nil {
		return nil, err
	}
	socket, _ := net.Pipe()
	return socket, nil
}

func (c *cluster) create(partitions int32) {
	topic := peer.NewTopic{Name: "t", Partitions: partitions, ReplicationFactor: 3}
	if reply, err := c.active().CreateTopics(c.t.Context(), []peer.NewTopic{topic}, false); err != nil {
		c.t.Fatal(err)
	} else if err := reply.Results[0].Err; err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) awaitFenced(id int32) time.Duration {
	return c.await("a fencing", func() bool { return c.active().Image().Broker(id).Fenced })
}

func TestFailoverTimes(t *testing.T) {
	for name, test := range map[string]struct {
		fault    condition
		leader   bool
		setting  string
		from, to time.Duration
	}{
		"killed broker":        {killed, false, "true", 0, 400 * time.Millisecond},
		"silent broker":        {cutOff, false, "true", time.Second, 1600 * time.Millisecond},
		"killed quorum leader": {killed, true, "true", 0, 2200 * time.Millisecond},
		"silent quorum leader": {cutOff, true, "true", time.Second, 2500 * time.Millisecond},
		"fast failover off":    {killed, false, "false", 8 * time.Second, 9500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, c *cluster) {
				c.create(8)
				victim := int32(4)
				if test.leader {
					victim = c.active().Status().Self.NodeID
				}
				c.set(victim, test.fault)
				if took := c.awaitFenced(victim); took < test.from || took > test.to {
					t.Errorf("fenced after %v of virtual time, want %v to %v", took, test.from, test.to)
				}
				stats := c.active().Stats()
				if stats.FencedBrokers != 1 || stats.ActiveBrokers != 3 || stats.OfflinePartitions != 0 ||
					stats.PreferredImbalance != 2 || c.logged(`msg="Elected a leader" topic=t`) != 2 {
					t.Errorf("got %+v and %d elections logged", stats, c.logged(`msg="Elected a leader" topic=t`))
				}
				c.set(victim, running)
				c.await("unfencing", func() bool { return c.active().Stats().FencedBrokers == 0 })
			}, "klamm.fast.failover.enable="+test.setting)
		})
	}
}

func TestALargeFailoverIsSplitAndSummarised(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.create(20_000)
		before := c.active().Image()
		c.set(4, killed)
		c.awaitFenced(4)
		update, err := c.active().FetchMetadata(t.Context(), before.Index)
		if err != nil || len(update.Entries) < 2 {
			t.Fatalf("got %d entries and %v, want several", len(update.Entries), err)
		}
		w := &world{failer: t, image: before}
		for _, entry := range update.Entries {
			records, err := record.Decode(entry.Batch)
			if err != nil || len(entry.Batch) > maxEntryBytes+2 {
				t.Fatalf("an entry has %d bytes (%v)", len(entry.Batch), err)
			}
			w.apply(records...)
		}
		if lines := c.logged("topic=t partition="); lines != maxPartitionNotes || c.logged("elections=5000") != 1 {
			t.Errorf("%d partitions were logged, want %d and a summary", lines, maxPartitionNotes)
		}
	})
}

func TestADeposedControllerAnswersNothingFromMemory(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.create(1)
		old := c.active()
		c.set(old.Status().Self.NodeID, cutOff)
		errs := make(chan error, 4)
		go func() { errs <- create(t.Context(), old, "t") }()
		go func() {
			_, err := old.Heartbeat(t.Context(), peer.Heartbeat{Run: peer.Run{ID: 9, Epoch: 1}})
			errs <- err
		}()
		go func() {
			_, err := old.FetchMetadata(t.Context(), old.Image().Index)
			errs <- err
		}()
		if err := create(t.Context(), old, "lost"); !errors.Is(err, kerr.RequestTimedOut) {
			t.Errorf("a change without a quorum got %v", err)
		}
		for range 3 {
			if err := <-errs; !errors.Is(err, kerr.NotController) {
				t.Errorf("got %v, want NOT_CONTROLLER", err)
			}
		}

		next := c.active()
		if err := create(t.Context(), next, "later"); err != nil {
			t.Fatal(err)
		}
		c.set(old.Status().Self.NodeID, running)
		c.await("the old leader to follow", func() bool { return old.Image().Topic("later") != nil })
		refusal, _ := errors.AsType[*peer.NotActive](create(t.Context(), old, "x"))
		if refusal == nil || refusal.Leader != next.Status().Self.Address {
			t.Errorf("a follower answered %v", refusal)
		}
		if update, err := old.FetchCommitted(t.Context(), 0); err != nil || update.Image.Topic("lost") != nil {
			t.Errorf("following its own log gave %v, or the topic that was never committed", err)
		}
	})
}

func TestAStoppingBrokerWaitsUntilTheOthersKnow(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.create(8)
		c.locked(func() { c.beats[4] = peer.Heartbeat{Run: c.beats[4].Run, WantsToStop: true} })
		c.await("the handover", func() bool { return c.active().Stats().PreferredImbalance == 2 })
		if c.active().Image().Broker(4).Fenced {
			t.Error("the broker was fenced before anybody could know of its handover")
		}
		took := c.await("leave to stop", func() (mayStop bool) {
			c.locked(func() { mayStop = c.replies[4].MayStop })
			return mayStop
		})
		if took > 800*time.Millisecond || !c.active().Image().Broker(4).Fenced {
			t.Errorf("it may stop after %v of virtual time, as %+v", took, c.active().Image().Broker(4))
		}
	})
}

func TestAWipedBrokerIsADuplicateOnlyWhileTheOldRunLives(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		wiped := registration(4)
		wiped.Directories[0][1]++
		if _, err := c.active().RegisterBroker(t.Context(), wiped); !errors.Is(err, kerr.DuplicateBrokerRegistration) {
			t.Errorf("got %v, want a refusal", err)
		}
		c.set(4, killed)
		c.awaitFenced(4)
		if _, err := c.active().RegisterBroker(t.Context(), wiped); err != nil {
			t.Error(err)
		}
	})
}

func TestLeadersGoBackToTheirPreferredReplicas(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.create(1)
		move := peer.Move{TopicPartition: peer.TopicPartition{Topic: "t"}, Target: []int32{3, 2, 1}}
		if _, err := c.active().Reassign(t.Context(), []peer.Move{move}, false); err != nil {
			t.Fatal(err)
		}
		took := c.await("rebalancing", func() bool { return c.active().Image().Topic("t").Partitions[0].Leader == 3 })
		if took < 10*time.Second || took > 20*time.Second {
			t.Errorf("rebalanced after %v of virtual time", took)
		}
	}, "leader.imbalance.check.interval.seconds=20")
}

func TestVotersComeAndGo(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		ctx, active := t.Context(), c.active()
		quorum, err := active.DescribeQuorum(ctx)
		if err != nil || len(quorum.Voters) != 3 || len(quorum.Observers) != 1 || quorum.Observers[0].ID != 4 ||
			quorum.Observers[0].Index != quorum.Committed || !slices.Equal(active.Image().Controllers(), []int32{1, 2, 3}) {
			t.Fatalf("got %+v, %v, and controllers %v", quorum, err, active.Image().Controllers())
		}
		voter := quorum.Voters[quorum.Leader%3].Voter
		unregister := func() error {
			_, err := active.UnregisterController(ctx, voter.ID)
			return err
		}
		got := []error{
			active.AddVoter(ctx, voter), unregister(), active.RemoveVoter(ctx, voter),
			active.RemoveVoter(ctx, voter), unregister(), active.AddVoter(ctx, voter),
		}
		for i, want := range []error{kerr.DuplicateVoter, kerr.InvalidRequest, nil, kerr.VoterNotFound, nil, nil} {
			if !errors.Is(got[i], want) {
				t.Errorf("call %d got %v, want %v", i, got[i], want)
			}
		}
	})
}

// dawdler is a log that takes its time, and so lets other goroutines see each step of a start.
type dawdler struct{}

func (dawdler) Write(line []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return len(line), nil
}

func TestAVoterWhoseSettingsNameNoOtherHoldsNoCallAtItsStart(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		id := c.active().Status().Self.NodeID%3 + 1
		c.set(id, killed)
		if err := c.controllers[id].Abort(); err != nil {
			t.Fatal(err)
		}
		o := c.options[id]
		o.Settings = loadSettings(t, fmt.Sprint("node.id=", id))
		o.Logger = slog.New(slog.NewTextHandler(dawdler{}, &slog.HandlerOptions{Level: slog.LevelDebug}))
		restarted, err := Open(o)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = restarted.Abort() }()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := restarted.RegisterBroker(ctx, registration(id)); !errors.Is(err, kerr.NotController) {
			t.Errorf("got %v, want to be sent elsewhere", err)
		}
	}, snapshotSetting+"1")
}

func TestAControllerThatIsCutOffTellsHowLongAgoItHeardMostVoters(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.create(1)
		old := c.active()
		self := old.Status().Self.NodeID
		wantAge := func(least, most time.Duration) {
			t.Helper()
			broker := old.Image().Brokers()[0]
			reply, err := old.Heartbeat(t.Context(), peer.Heartbeat{Run: peer.Run{ID: broker.ID, Epoch: broker.Epoch}})
			if err != nil || !reply.Active || reply.Age < least || reply.Age > most {
				t.Fatalf("got %+v and %v, want an age of %v to %v", reply, err, least, most)
			}
		}
		const cutFor, beat = 500 * time.Millisecond, 100 * time.Millisecond
		c.set(self%3+1, cutOff)
		time.Sleep(cutFor)
		wantAge(0, beat)
		c.set(self, cutOff)
		time.Sleep(cutFor)
		wantAge(cutFor, cutFor+beat)
	})
}

func BenchmarkFailover(b *testing.B) {
	w := newWorld(b, meta.Supported())
	for id := range int32(3) {
		w.bringUp(registration(id + 1))
	}
	w.decide(func(d *decision) { d.createTopic(peer.NewTopic{Name: "t", Partitions: 10_000, ReplicationFactor: 3}) })
	for b.Loop() {
		w.draft(func(d *decision) { d.fence(w.image.Broker(1), "") })
	}
}
