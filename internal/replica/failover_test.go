package replica

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/segstore"
)

func TestAFollowerKeepsCommittedRecordsAboveItsHighWatermark(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b1.crash()
		b3.cut()
		equal(r, "high watermark", b3.partition().HighWatermark(), 0)
		r.elect(2, 3)
		b2.crash()
		r.elect(3)
		equal(r, "log", b3.content(), "a")
	})
}

func TestAFollowerThatRestartsKeepsCommittedRecordsAboveItsHighWatermark(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b1.crash()
		b2.crash()
		equal(r, "high watermark", b3.partition().HighWatermark(), 0)
		r.must(b3.partition().Log().Sync())
		b3 = r.start(3, b3.crash())
		r.commit()
		r.elect(3)
		equal(r, "log", b3.content(), "a")
	})
}

func TestLogsAgreeAfterQuickElections(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b3.crash()
		b1.cut()
		b2.cut()
		for i, value := range []string{"1x", "2x", "1y", "2y"} {
			leader := []*broker{b1, b2}[i%2]
			r.elect(leader.run.ID, 3-leader.run.ID)
			leader.write(value)
		}
		b1.heal()
		r.wantLogs("a 2x 2y")
	})
}

func TestAFollowerDropsAnEpochThatTheLeaderNeverHad(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b3.crash()
		b1.cut()
		b2.cut()
		r.elect(2, 1)
		b2.write("b")
		b2.write("c")
		r.elect(1, 2)
		b1.write("foreign")
		r.elect(2, 1)
		b1.heal()
		r.wantLogs("a b c")
		equal(r, "truncations of the same log", b1.log().Truncations(), 1)
	})
}

func TestRecordsOfAnEarlierEpochAreNotAppended(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b2.cut()
		b3.cut()
		b1.write("stale")
		r.run(pingInterval) // the followers' pings get stuck, so they cannot even unsubscribe
		r.elect(3, 1, 2)
		r.elect(2, 1, 3)
		b2.heal()
		b3.heal()
		b2.write("fresh")
		r.wantLogs("fresh")
	})
}

func TestAcknowledgementsOfAnEarlierEpochDoNotCount(t *testing.T) {
	for name, late := range map[string]bool{"delivered before": false, "delivered after": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig, b1, b2, b3 *broker) {
				b3.cut()
				if b2.lagging = true; late {
					b2.out.shut()
				}
				b1.write("dropped")
				r.elect(3, 1, 2)
				r.elect(1, 2, 3)
				b3.heal()
				a := b1.write("kept")
				b2.heal()
				r.run(time.Second)
				b1.wantAnswer(a, false, nil)
				b2.lagging = false
				r.wantLogs("kept")
				b1.wantAnswer(a, true, nil)
			})
		})
	}
}

func TestANewLeaderIsUnsettledUntilItsHighWatermarkCatchesUp(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.put("a")
		b1.crash()
		b3.cut()
		r.elect(2, 3)
		equal(r, "settled", b2.partition().Settled(), false)
		_, err := b2.partition().DeleteBefore(t.Context(), -1)
		r.wantErr("deleting all", err, kerr.LeaderNotAvailable)
		b3.heal()
		r.wantLogs("a")
		equal(r, "settled", b2.partition().Settled(), true)
	})
}

func TestADeposedLeaderAcknowledgesNothing(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b2.cut()
		b3.cut()
		parked, wakes := b1.write("lost"), 0
		watcher := Watcher{Wake: func() { wakes++ }}
		watcher.Follow(new(Watch), b1.partition())
		watcher.Collect()
		r.elect(2, 1, 3)
		equal(r, "wakes", wakes, 1)
		r.wantErr("appending", b1.append(idempotent(0), false).Err, kerr.NotLeaderForPartition)
		b2.heal()
		b3.heal()
		b2.put("other")
		r.elect(1, 2, 3)
		r.wantLogs("other")
		b1.wantAnswer(parked, false, kerr.NotLeaderForPartition)
	})
}

func idempotent(sequence int32) batchtest.Batch {
	return batchtest.Batch{ProducerID: 7, Sequence: sequence, Records: batchtest.Values(string('a' + sequence))}
}

func TestARetryAfterAFailoverIsADuplicateThatWaitsForItsCommit(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b3.cut()
		for sequence := range int32(5) {
			b1.append(idempotent(sequence), true)
		}
		b1.crash()
		r.elect(2, 3)
		var retries []*segstore.Append
		for sequence := range int32(5) {
			retry := b2.append(idempotent(sequence), true)
			r.must(retry.Err)
			equal(r, "offset", retry.Offset, int64(sequence))
			b2.wantAnswer(retry, false, nil)
			retries = append(retries, retry)
		}
		b3.heal()
		r.wantLogs("a b c d e")
		for _, retry := range retries {
			b2.wantAnswer(retry, true, nil)
		}
	})
}

func TestTheRetryOfATruncatedBatchIsStored(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b1.append(idempotent(0), true)
		b2.cut()
		b3.cut()
		b1.append(idempotent(1), true)
		r.elect(2, 1, 3)
		b2.heal()
		b3.heal()
		b2.put("other")
		r.elect(1, 2, 3)
		b1.wantAnswer(b1.append(idempotent(1), true), true, nil)
		r.wantLogs("a other b")
	})
}

func TestFollowersGiveUpWhatAnUncleanLeaderLacks(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		b3.cut()
		r.shrink(1, 2)
		b1.put("b", "c")
		r.run(time.Second)
		r.elect(3)
		equal(r, "high watermark", b1.partition().HighWatermark(), 1)
		b3.write("d")
		r.wantLogs("a d")
		r.wantISR(1, 2, 3)
	})
}

func TestAFollowerBeginsAfreshIfTheLogsPartInsideABatchThatIsPartlyDeleted(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		b3.cut()
		r.shrink(1, 2)
		b1.append(batchtest.Batch{Records: batchtest.Values("a", "b", "c")}, true)
		_, err := b1.deleteBefore(1)
		r.must(err)
		b2.crash()
		b1.cut()
		r.elect(3)
		b3.write("x")
		b3.write("y")
		r.elect(1)
		b1.write("d")
		r.elect(3)
		b1.heal()
		r.wantLogs("x y")
	})
}

func TestLeaderlessAndFailedLogsAreReported(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		r.elect(1, 2, 3)
		b1.put("a")
		b3.cut()
		b1.write("b")
		r.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch, p.ISR = -1, 2, nil })
		want := peer.LogReport{PartitionID: peer.PartitionID{Topic: topicID}, LeaderEpoch: 2, LastEpoch: 1, End: 2, Deletes: true}
		equal(r, "report of broker 2", r.reports[2], want)
		equal(r, "end of broker 3", r.reports[3].End, 1)

		r.elect(1, 2)
		b3.failDisk()
		b3.heal()
		r.run(2 * time.Second)
		equal(r, "failed", []bool{r.reports[2].Failed, r.reports[3].Failed}, []bool{false, true})
		equal(r, "in the ISR", slices.Contains(r.state().ISR, 3), false)
	})
}

func TestAReplicaMakesAMissedDeletionOnlyInTheEpochThatWaitsForIt(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		b1.put("b")
		b1.put("c")
		r.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch, p.ISR = -1, 2, nil })
		for _, c := range []struct {
			epoch int32
			start int64
		}{{1, 0}, {2, 2}} {
			r.mu.Lock()
			r.missed = map[int32][]peer.MissedDeletion{3: {{PartitionID: b3.partition().id, LeaderEpoch: c.epoch, Before: 2}}}
			r.mu.Unlock()
			r.run(3 * reportInterval)
			equal(r, "reported starts", []int64{r.reports[2].Start, r.reports[3].Start}, []int64{0, c.start})
		}
		b3 = r.start(3, b3.crash())
		r.run(time.Second)
		equal(r, "start and high watermark", []int64{b3.log().Start(), min(2, b3.partition().HighWatermark())}, []int64{2, 2})
	})
}

func TestAnElectionNeedNotWaitForAMissedDeletionThatFails(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		b1.put("a")
		r.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch, p.ISR = -1, 2, nil })
		r.mu.Lock()
		r.missed = map[int32][]peer.MissedDeletion{3: {{PartitionID: b3.partition().id, LeaderEpoch: 2, Before: 99}}}
		r.mu.Unlock()
		r.run(3 * reportInterval)
		equal(r, "who would delete", []bool{r.reports[2].Deletes, r.reports[3].Deletes}, []bool{true, false})
	})
}

func TestASoleReplicaWithoutALeaderIsNotReported(t *testing.T) {
	scenario(t, func(r *rig, _, _, _ *broker) {
		r.elect(1)
		r.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch, p.ISR, p.Replicas = -1, 2, nil, []int32{1} })
		r.run(2 * reportInterval)
		equal(r, "reports", len(r.reports), 0)
	})
}

func TestALogThatHasLostItsIdentityIsReportedAsFailed(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		r.configure("flush.messages", "1")
		b1.put("a")
		left := b3.crash()
		r.must(left.Remove("/a/events-0/partition.meta"))
		r.start(3, left)
		r.run(time.Second)
		equal(r, "report", []any{r.reports[3].Topic, r.reports[3].Failed}, []any{topicID, true})
	})
}

func TestOnlyALeaderWithoutControllerAndFollowersStopsServing(t *testing.T) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		r.script(true, false)
		b1.SetIsolated(true)
		r.run(2 * silenceLimit)
		b1.put("a")
		b2.cut()
		b3.cut()
		r.run(silenceLimit + time.Second)
		r.wantErr("cut off", b1.partition().CheckLeader(-1), kerr.NotLeaderForPartition)
		r.wantErr("appending", b1.append(idempotent(0), false).Err, kerr.NotLeaderForPartition)
		b2.heal()
		r.run(2 * maxPause)
		r.must(b1.partition().CheckLeader(-1))
	})
}

func TestAMarkerIsConfirmedOnlyOnceCommittedAndOnlyUnderItsEpoch(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		write := func(leaderEpoch int32) error {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			return b1.partition().WriteMarker(ctx, leaderEpoch, batch.Marker{Producer: batch.Producer{ID: 7}, Decision: 5})
		}
		b3.cut()
		r.wantErr("with a member away", write(0), kerr.RequestTimedOut)
		r.wantErr("its copy", write(0), kerr.RequestTimedOut)
		b3.heal()
		r.must(write(0))
		r.elect(1, 2, 3)
		r.wantErr("a copy from before the election", write(0), kerr.FencedLeaderEpoch)
		equal(r, "markers", b1.log().End(), 1)
	})
}
