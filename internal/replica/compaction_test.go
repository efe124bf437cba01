package replica

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/segstore"
)

// With these, whatever can be cleaned or purged has been after settling.
var eager = []string{
	"log.cleanup.policy=compact", "log.cleaner.backoff.ms=200", "log.cleaner.max.compaction.lag.ms=1",
	"log.cleaner.delete.retention.ms=500",
}

const settling = 4 * time.Second

func compacted(t *testing.T, test func(r *rig, b1, b2, b3 *broker)) {
	scenario(t, func(r *rig, b1, b2, b3 *broker) {
		r.commit(meta.RaiseLevel(meta.LevelCoordinators))
		test(r, b1, b2, b3)
	}, eager...)
}

// keyed is a batch of one record that is written as "key=value", or as "key" for a tombstone.
func keyed(pair string) batchtest.Batch {
	key, value, hasValue := strings.Cut(pair, "=")
	record := batchtest.Record{Key: []byte(key)}
	if hasValue {
		record.Value = []byte(value)
	}
	return batchtest.Batch{Timestamp: time.Now().UnixMilli(), Records: []batchtest.Record{record}}
}

func (b *broker) set(pairs ...string) {
	b.rig.Helper()
	for _, pair := range pairs {
		b.rig.must(b.append(keyed(pair), false).Err)
	}
}

// setInTransaction writes a record of producer 7, in a transaction that it may begin.
func (b *broker) setInTransaction(pair string, sequence int32) {
	records := keyed(pair)
	records.ProducerID, records.Sequence, records.Transactional = 7, sequence, true
	verified := &segstore.Verification{LeaderEpoch: b.partition().LeaderEpoch(), End: b.log().End()}
	b.appendAs(&segstore.Append{Batch: records.Bytes(), Verified: verified})
}

func (b *broker) endTransaction(commit bool) {
	marker := &batch.Marker{Producer: batch.Producer{ID: 7}, Commit: commit, Decision: -1}
	b.appendAs(&segstore.Append{Batch: marker.Batch(time.Now().UnixMilli()), Marker: marker})
}

func (b *broker) appendAs(a *segstore.Append) {
	b.partition().Append([]*segstore.Append{a}, false, time.Now().UnixMilli(), true)
	b.rig.must(a.Err)
	b.rig.run(0)
}

// pairs is all that the log holds, with a question mark after each record that still needs a marker.
func (b *broker) pairs() string {
	var pairs []string
	for log, cursor := b.log(), (segstore.Cursor{Offset: b.log().Start()}); cursor.Offset < log.End(); {
		for data := batch.View(b.readOn(&cursor)); len(data) > 0; data = data[data.Size():] {
			records, err := batchtest.Read(data[:data.Size()])
			b.rig.must(err)
			for _, record := range records {
				pair := strings.TrimSuffix(fmt.Sprintf("%s=%s", record.Key, record.Value), "=")
				if marker, ok := data[:data.Size()].Marker(); ok {
					pair = map[bool]string{true: "commit", false: "abort"}[marker.Commit]
				} else if data.IsTransactional() {
					pair += "?"
				}
				pairs = append(pairs, pair)
			}
		}
	}
	return strings.Join(pairs, " ")
}

func (r *rig) wantPairs(want string) {
	r.Helper()
	r.run(settling)
	for id, b := range r.brokers {
		if !b.down && b.partition() != nil {
			equal(r, fmt.Sprint("log of broker ", id), b.pairs(), want)
			equal(r, fmt.Sprint("stable offset of broker ", id), b.log().Stable(), b.log().End())
		}
	}
}

// leave stops broker 3 with all that it has, and takes it out of the ISR.
func (r *rig) leave() *memdisk.Disk {
	r.must(r.brokers[3].log().Sync())
	left := r.brokers[3].crash()
	r.shrink(1, 2)
	return left
}

func (r *rig) assign(replicas ...int32) {
	r.change(func(p *meta.Partition) { p.Replicas, p.LeaderEpoch = replicas, p.LeaderEpoch+1 })
}

func TestNothingIsCompactedAtTheFirstFeatureLevel(t *testing.T) {
	scenario(t, func(r *rig, b1, _, _ *broker) {
		r.commit(meta.RaiseLevel(1))
		b1.set("a=1", "a=2", "b=1", "b")
		r.wantPairs("a=1 a=2 b=1 b")
		r.commit(meta.RaiseLevel(meta.LevelCoordinators))
		r.wantPairs("a=2")
	}, eager...)
}

func TestTombstoneWaitsForAReplicaThatIsAway(t *testing.T) {
	compacted(t, func(r *rig, b1, _, _ *broker) {
		b1.set("a=1", "b=1")
		r.wantPairs("a=1 b=1")
		left := r.leave()
		b1.set("a", "c=1", "c=2")
		r.wantPairs("b=1 a c=2")
		r.elect(2, 1) // which has never heard from broker 3
		r.wantPairs("b=1 a c=2")
		r.start(3, left)
		r.wantPairs("b=1 c=2")
		r.wantISR(1, 2, 3)
		r.elect(3, 1, 2)
		r.wantPairs("b=1 c=2")
	})
}

func TestMarkerWaitsForAReplicaThatIsAway(t *testing.T) {
	for commit, want := range map[bool][2]string{
		true:  {"a=1 commit abort", "a=1 abort"},
		false: {"abort b=1 commit", "b=1 commit"},
	} {
		t.Run(want[1], func(t *testing.T) {
			compacted(t, func(r *rig, b1, _, _ *broker) {
				b1.setInTransaction("a=1", 0)
				left := r.leave()
				b1.endTransaction(commit)
				b1.setInTransaction("b=1", 1)
				b1.endTransaction(!commit)
				r.wantPairs(want[0])
				r.start(3, left)
				r.wantPairs(want[1])
			})
		})
	}
}

func TestReplicaThatWasTakenOffAndPutBackStartsAfresh(t *testing.T) {
	compacted(t, func(r *rig, b1, _, _ *broker) {
		b1.set("a=1", "b=1")
		left := r.leave()
		r.assign(1, 2)
		b1.set("a", "c=1")
		r.wantPairs("b=1 c=1")
		r.assign(1, 2, 3)
		r.start(3, left)
		r.wantPairs("b=1 c=1")
		r.wantISR(1, 2, 3)
	})
}

func TestReplicaThatCopiedAPurgedLogAlsoTurnsAStaleOneAway(t *testing.T) {
	compacted(t, func(r *rig, b1, b2, _ *broker) {
		b1.set("a=1", "b=1")
		left := r.leave()
		r.assign(1, 2)
		b1.set("a", "c=1")
		r.wantPairs("b=1 c=1")
		b2.crash()
		r.shrink(1)
		r.start(2, memdisk.New())
		r.wantPairs("b=1 c=1")
		r.assign(1, 2, 3)
		r.elect(2, 1)
		r.start(3, left)
		r.wantPairs("b=1 c=1")
	})
}

func TestReplicaCompactedWithLostRecordsStartsAfresh(t *testing.T) {
	compacted(t, func(r *rig, b1, _, _ *broker) {
		b1.set("b=1", "a=1", "c=1")
		left := r.leave()
		b1.set("a=2")
		r.wantPairs("b=1 c=1 a=2")
		r.elect(3) // uncleanly
		r.start(3, left)
		r.wantPairs("b=1 a=1 c=1")
	})
}
