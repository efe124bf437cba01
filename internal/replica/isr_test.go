package replica

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
)

const stallTime = 5 * time.Second

// onSegments runs a hook before each operation of a kind on a broker's segments.
func (b *broker) onSegments(kind memdisk.Kind, hook func() error) {
	b.disk.Intercept(func(op memdisk.Op) error {
		if op.Kind == kind && strings.HasSuffix(op.Path, ".log") {
			return hook()
		}
		return nil
	})
}

func (b *broker) failDisk() { b.onSegments(memdisk.Write, func() error { return syscall.EIO }) }

// hold delays operations of a kind on a broker's segments until the gate is opened.
func (b *broker) hold(kind memdisk.Kind) *gate {
	g := new(gate)
	g.shut()
	b.onSegments(kind, func() error { g.pass(); return nil })
	return g
}

func TestTheHighWatermarkWaitsForAProposedMemberWhoseReplyWasLost(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		r.script(false, true)
		r.shrink(1, 2)
		b1.lagging = true
		r.run(time.Second)
		r.wantISR(1, 2, 3)
		b3.cut()
		a := b1.write("a")
		r.run(2 * time.Second)
		b1.wantAnswer(a, false, nil)

		r.script(false, false) // the repeat is now refused, which says nothing of the first attempt
		r.run(2 * time.Second)
		b1.wantAnswer(a, false, nil)
	})
}

func TestTheHighWatermarkWaitsForAMemberUntilItsRemovalIsCommitted(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		r.script(true, false)
		b3.cut()
		a := b1.write("a")
		r.run(2 * stallTime)
		b1.wantAnswer(a, false, nil)
		r.script(false, false)
		r.run(2 * reviewInterval)
		r.wantISR(1, 2)
		b1.wantAnswer(a, true, nil)
	})
}

func TestAFollowerAtAStaleHighWatermarkDoesNotJoin(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b3.crash()
		r.shrink(1, 2)
		b1.put("a")
		b1.crash()
		r.elect(2, 1)
		equal(r, "high watermark", b2.partition().HighWatermark(), 0)
		b3 = r.start(3, memdisk.New())
		b3.in.shut()
		r.run(time.Second)
		r.wantISR(1, 2)
		b3.heal()
		r.run(time.Second)
		r.wantISR(1, 2, 3)
	})
}

func TestAFollowerBelowTheHighWatermarkDoesNotJoin(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b3.crash()
		r.shrink(1, 2)
		b1.put("a")
		b3 = r.start(3, memdisk.New())
		b3.in.shut()
		r.run(time.Second)
		r.wantISR(1, 2)
		b3.heal()
		r.run(time.Second)
		r.wantISR(1, 2, 3)
	})
}

func TestAReplicaThatIsRemovedAndAddedAgainMustShowItsLogAnew(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		b1.lagging = true
		b3.cut()
		r.change(func(p *meta.Partition) { p.Replicas, p.ISR, p.LeaderEpoch = []int32{1, 2}, []int32{1, 2}, 1 })
		equal(r, "logs of broker 3", len(b3.store.Logs()), 0)
		b1.lagging = false
		r.change(func(p *meta.Partition) { p.Replicas = []int32{1, 2, 3} })
		r.run(2 * time.Second)
		r.wantISR(1, 2)
		b3.heal()
		r.wantLogs("a")
		r.wantISR(1, 2, 3)
	})
}

func TestADelayedProposalDoesNotAdmitABrokerThatCameBackEmpty(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		r.script(true, false)
		r.shrink(1, 2)
		r.run(time.Second)
		equal(r, "the proposed run", r.proposals[0].ISR[2], b3.run)
		b3.crash()
		b3 = r.start(3, memdisk.New())
		b3.in.shut()
		r.run(time.Second)
		r.script(false, false)
		r.run(time.Second)
		r.wantISR(1, 2)
		b1.put("b")
		b3.heal()
		r.wantLogs("a b")
		r.wantISR(1, 2, 3)
	})
}

func TestUnderTheMinimumISRNothingIsCommitted(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b3.crash()
		b2.cut()
		parked := b1.write("b")
		r.run(stallTime + time.Second)
		r.wantISR(1)
		b1.wantAnswer(parked, false, kerr.NotEnoughReplicasAfterAppend)
		r.wantErr("acks=all", b1.append(idempotent(0), true).Err, kerr.NotEnoughReplicas)
		acknowledged, err := b1.partition().Acknowledges(b1.write("c"), false)
		equal(r, "acks=1", acknowledged && err == nil, true)
		equal(r, "high watermark", b1.partition().HighWatermark(), 1)
		equal(r, "stats", b1.Stats(), Stats{
			Partitions: 1, Leaders: 1, UnderReplicated: 1, UnderMinISR: 1, ISRShrinks: 2, BytesOut: b1.Stats().BytesOut, MaxLag: 2,
		})
		equal(r, "readiness", b2.InSync().Error(), "partition events-0 is still catching up")
		b2.heal()
		r.wantLogs("a b c")
		r.must(b2.InSync())
	})
}

func TestAFollowerWithAHungDiskLeavesTheISRAndStaysOut(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		r.configure("flush.messages", "1")
		b1.put("a")
		b3.crash()
		r.shrink(1, 2)
		syncs := b2.hold(memdisk.Sync)
		defer syncs.open()
		b1.write("b")
		r.run(stallTime - time.Second)
		r.wantISR(1, 2)
		r.run(3 * stallTime)
		equal(r, "proposals", len(r.proposals), 1)
		r.wantISR(1)
		syncs.open()
		r.wantLogs("a b")
		r.wantISR(1, 2)
	})
}

func TestAnIdleFollowerStaysInTheISR(t *testing.T) {
	scenario(t, func(r *rig, b1, _, _ *broker) {
		b1.put("a")
		r.run(40 * time.Second)
		equal(r, "proposals", len(r.proposals), 0)
	})
}

// rest waits until a leader has stopped reviewing its partition.
func (b *broker) rest() {
	b.rig.Helper()
	b.rig.run((restReviews + 2) * reviewInterval)
	equal(b.rig, "partitions under review", len(b.reviewed.all()), 0)
}

func TestAPartitionAtRestDropsAFollowerThatMissesTheNextRecord(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		b1.rest()
		b3.in.shut() // it stays subscribed
		a := b1.write("b")
		r.run(stallTime - time.Second)
		r.wantISR(1, 2, 3)
		r.run(2 * time.Second)
		r.wantISR(1, 2)
		b1.wantAnswer(a, true, nil)
	})
}

func TestAPartitionAtRestTakesBackAFollowerThatTheControllerRemoved(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		b1.rest()
		b3.lagging = true // so it keeps its subscription
		r.shrink(1, 2)
		r.run(time.Second)
		r.wantISR(1, 2, 3)
		b1.rest()
	})
}

func TestAPartitionAtRestNoticesThatItIsCutOff(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b1.rest()
		b2.cut()
		b3.cut()
		r.run(2 * silenceLimit)
		r.must(b1.partition().CheckLeader(-1))
		b1.SetIsolated(true)
		r.run(time.Second)
		r.wantErr("cut off", b1.partition().CheckLeader(-1), kerr.NotLeaderForPartition)
	})
}

func TestAPartitionAtRestDropsAFollowerThatSubscribesAgainWithLess(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a", "b")
		b1.rest()
		socket := b1.connect()
		go func() { _, _ = io.Copy(io.Discard, socket) }()
		b3.out.shut()
		_, err := socket.Write(subscribeAs(b3, 1, position{end: 1}, 0))
		r.must(err)
		r.run(stallTime + 3*reviewInterval)
		r.wantISR(1, 2)
	})
}

func TestAFollowerThatMovesButFallsBehindLeavesTheISR(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b3.in.shut()
		for range 30 {
			b1.write(padded("x", 200<<10))
		}
		for range 5 {
			r.wantISR(1, 2, 3)
			b3.in.trickle()
			r.run(400 * time.Millisecond)
		}
		r.run(500 * time.Millisecond)
		equal(r, "the follower has moved", b3.log().End() > 0, true)
		r.wantISR(1, 2)
	}, "replica.lag.time.max.ms=2000", "klamm.replica.stall.ms=1900")
}

func TestAFollowerThatIsAlwaysALittleBehindJoinsAndStays(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b3.in.shut()
		b1.write("x")
		r.shrink(1, 2)
		for range 100 { // a new record is committed before each one arrives
			b1.write("x")
			b3.in.trickle()
			r.run(50 * time.Millisecond)
		}
		r.wantISR(1, 2, 3)
		equal(r, "proposals", len(r.proposals), 1)
	}, "replica.lag.time.max.ms=2000")
}

func TestASyncedTopicWaitsForTheSyncOfEveryMember(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		r.configure("flush.messages", "1")
		b1.put("a")
		for _, slow := range []*broker{b1, b2, b3} {
			syncs := slow.hold(memdisk.Sync)
			defer syncs.open()
			a := b1.write("b")
			equal(r, "ends", []int64{b2.log().End(), b3.log().End()}, []int64{a.End, a.End})
			equal(r, "high watermark", b1.partition().HighWatermark(), a.Offset)
			syncs.open()
			synctest.Wait()
			b1.wantAnswer(a, true, nil)
		}
		for id, b := range []*broker{b1, b2, b3} {
			b = r.start(int32(id+1), b.crash())
			r.commit()
			equal(r, "after a power cut", b.content(), "a b b b")
		}
	})
}

func TestAFollowersSyncCoversOnlyWhatCameBeforeIt(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, _ *broker) {
		r.configure("flush.messages", "1")
		b1.put("a")
		syncs := b2.hold(memdisk.Sync)
		defer syncs.open()
		before, during := b1.write("b"), b1.write("c")
		syncs.trickle()
		b1.wantAnswer(before, true, nil)
		b1.wantAnswer(during, false, nil)
	})
}
