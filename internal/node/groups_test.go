package node_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const groupPartitions = 6

// readers are the members of the group "g", which read the topic "events" while it is written to.
type readers struct {
	*cluster
	admin       *kadm.Client
	stopWriting func()

	mu      sync.Mutex
	owners  map[int32]string
	written int
	read    map[[2]int64]bool // by partition and offset
}

func startReaders(t *testing.T, brokers int) *readers {
	c := startCluster(t, brokers, "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0",
		"group.consumer.min.heartbeat.interval.ms=20", "group.consumer.heartbeat.interval.ms=20",
		"group.consumer.assignment.interval.ms=0")
	// franz-go keeps sending OffsetFetch to a coordinator that refuses connections until its metadata drops that broker.
	writer := c.client(c.Address(1), kgo.MetadataMaxAge(200*time.Millisecond))
	r := &readers{cluster: c, admin: kadm.NewClient(writer), owners: map[int32]string{}, read: map[[2]int64]bool{}}
	must(t, c.create(c.Address(1), "events", time.Minute, slices.Repeat([][]int32{c.IDs()}, groupPartitions)...))
	r.stopWriting = r.repeat(func(context.Context) {
		record := &kgo.Record{Topic: "events", Partition: int32(r.written % groupPartitions)}
		must(t, writer.ProduceSync(c.ctx, record).FirstErr())
		r.written++
	})
	return r
}

// repeat runs work over and over until it is stopped, at the latest by the end of the test.
func (r *readers) repeat(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			work(ctx)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// join starts a member, which commits what it has read before it lets a rebalance go on.
func (r *readers) join(name string, options ...kgo.Opt) (leave func()) {
	own := func(owner string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			r.mu.Lock()
			defer r.mu.Unlock()
			for _, partition := range partitions["events"] {
				if other := r.owners[partition]; other != "" && other != name {
					r.t.Errorf("partition %d is with both %s and %s", partition, name, other)
				}
				r.owners[partition] = owner
			}
		}
	}
	member := r.client(r.Address(1), append(options, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("events"),
		kgo.HeartbeatInterval(20*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond),
		kgo.WithHooks(r),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsAssigned(own(name)),
		kgo.OnPartitionsRevoked(own("")), kgo.OnPartitionsLost(own("")))...)
	stop := r.repeat(func(ctx context.Context) {
		defer member.AllowRebalance()
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond) // so that a failed commit is tried again
		defer cancel()
		records := member.PollFetches(ctx).Records()
		r.mu.Lock()
		for _, record := range records {
			r.read[[2]int64{int64(record.Partition), record.Offset}] = true
		}
		r.mu.Unlock()
		if err := member.CommitUncommittedOffsets(r.ctx); err != nil {
			r.t.Logf("%s commits: %v", name, err)
		}
	})
	return func() { stop(); member.Close() }
}

// OnGroupManageError implements kgo's hook. A member may give up on a broker that is gone, but none is ever expelled.
func (r *readers) OnGroupManageError(err error) {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		r.t.Errorf("a member has lost its partitions: %v", err)
	} else {
		r.t.Logf("a member starts over: %v", err)
	}
}

// await waits until the group is of a kind, and members share the partitions evenly.
func (r *readers) await(kind string, members ...string) {
	r.t.Helper()
	want := slices.Sorted(slices.Values(slices.Repeat(members, groupPartitions/len(members))))
	nodetest.Eventually(r.t, func() error {
		listed, err := r.admin.ListGroupsByType(r.ctx, []string{kind}, "Stable")
		r.mu.Lock()
		defer r.mu.Unlock()
		if got := slices.Sorted(maps.Values(r.owners)); len(listed) != 1 || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("stable %s groups %v, owners %q", kind, listed.Groups(), got))
		}
		return nil
	})
}

// awaitCommitted returns the sum of the group's offsets, once it is as wanted.
func (r *readers) awaitCommitted(wanted func(sum int) bool) (sum int) {
	r.t.Helper()
	nodetest.Eventually(r.t, func() error {
		offsets, err := r.admin.FetchOffsets(r.ctx, "g")
		sum = 0
		if offsets.Each(func(o kadm.OffsetResponse) { sum += int(o.At) }); err == nil && !wanted(sum) {
			return fmt.Errorf("the committed offsets add up to %d", sum)
		}
		return err
	})
	return sum
}

// finish waits until every record has been committed, and checks that none was skipped.
func (r *readers) finish() {
	r.t.Helper()
	r.stopWriting()
	r.awaitCommitted(func(sum int) bool { return sum == r.written })
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.read) != r.written {
		r.t.Errorf("%d of %d records were read", len(r.read), r.written)
	}
}

func TestMembersJoinAndLeaveUnderEveryProtocol(t *testing.T) {
	t.Parallel()
	for name, protocol := range map[string]struct {
		kind   string
		option kgo.Opt
	}{
		"eager":       {"classic", kgo.Balancers(kgo.RangeBalancer())},
		"cooperative": {"classic", kgo.Balancers(kgo.CooperativeStickyBalancer())},
		"consumer":    {"consumer", kgo.ServerSideBalancer()},
	} {
		t.Run(name, func(t *testing.T) {
			r := startReaders(t, 1)
			leave := r.join("first", protocol.option)
			r.await(protocol.kind, "first")
			r.join("second", protocol.option)
			r.await(protocol.kind, "first", "second")
			leave()
			r.await(protocol.kind, "second")
			r.finish()
			contains(t, r.metrics(1), fmt.Sprintf("_group_count{protocol=%q} 1\n", protocol.kind), "_numoffsets ")
		})
	}
}

func TestAGroupMigratesBothWaysUnderLoad(t *testing.T) {
	r := startReaders(t, 1)
	leaveOld := r.join("old")
	r.await("classic", "old")
	leaveNew := r.join("new", kgo.ServerSideBalancer())
	r.await("consumer", "old", "new")
	leaveOld()
	r.await("consumer", "new")
	r.join("old again")
	r.await("consumer", "old again", "new")
	leaveNew()
	r.await("classic", "old again")
	r.finish()
}

func TestMembersAndOffsetsOutliveTheirCoordinator(t *testing.T) {
	t.Parallel()
	for kind, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(kind, func(t *testing.T) {
			r := startReaders(t, 3)
			r.join("first", options...)
			r.join("second", options...)
			r.await(kind, "first", "second")
			before := r.awaitCommitted(func(sum int) bool { return sum > 0 })
			r.Abort(r.admin.FindGroupCoordinators(r.ctx, "g")["g"].NodeID)
			if after := r.awaitCommitted(func(int) bool { return true }); after < before {
				t.Fatalf("the committed offsets went back from %d to %d", before, after)
			}
			r.await(kind, "first", "second")
			r.finish()
		})
	}
}
