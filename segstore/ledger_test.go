package segstore_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/segstore"
)

const (
	recordsPerBatch = 2
	// The topics of the workload: flush.messages=1, never synced on purpose, and with retention.bytes.
	syncedTopic, lazyTopic, trimmedTopic = "synced", "lazy", "trimmed"
)

// account is what one idempotent producer has sent to a log, and been promised.
type account struct {
	sent             [][]byte // as they would be stored
	settled          int      // how many of those were accepted
	forgotten        int      // how many of the first can no longer be retried, though a truncation has made them the last
	durable          int64    // the log must never end before this
	deleted, deletes int64    // the start that was confirmed, and the one that was asked for
}

// ledger runs a workload that goes on through any error, and checks a store against it afterwards.
type ledger struct {
	life     int // tells records from those that a crash took from the same offsets
	mu       sync.Mutex
	accounts map[string]account
}

func newLedger() *ledger { return &ledger{accounts: map[string]account{}} }

func (l *ledger) clone() *ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cloneLocked()
}

func (l *ledger) cloneLocked() *ledger {
	return &ledger{life: l.life, accounts: maps.Clone(l.accounts)}
}

func (l *ledger) update(topic string, change func(*account)) account {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[topic]
	change(&a)
	l.accounts[topic] = a
	return a
}

func (*ledger) log(r *rig, topic string) *segstore.Log {
	r.topic.SegmentBytes, r.topic.FlushMessages, r.topic.RetentionBytes = 1500, never, -1
	switch topic {
	case syncedTopic:
		r.topic.FlushMessages = 1
	case trimmedTopic:
		r.topic.RetentionBytes = 700
	}
	return r.log(topic)
}

// produce sends batches, of which one that was refused is always the next.
func (l *ledger) produce(r *rig, topic string, batches int) {
	log := l.log(r, topic)
	for range batches {
		a := l.update(topic, func(a *account) {
			if a.settled == len(a.sent) {
				a.sent = append(slices.Clip(a.sent), l.batch(a.settled))
			}
		})
		result := send(log, a.sent[a.settled])
		if synctest.Wait(); result.Err != nil {
			continue
		}
		equal(r.t, "offset", result.Offset, int64(a.settled*recordsPerBatch))
		l.update(topic, func(a *account) {
			if a.settled++; topic == syncedTopic && log.Flushed(result.End) {
				a.durable = result.End
			}
		})
	}
}

func (l *ledger) batch(index int) []byte {
	value := fmt.Sprintf("%03d/%03d", l.life, index) + strings.Repeat(".", 300)
	b := batch.View(batchtest.Batch{
		ProducerID: 7, Sequence: int32(index * recordsPerBatch), Timestamp: 1000, Records: batchtest.Values(value, value),
	}.Bytes())
	b.SetBaseOffset(int64(index * recordsPerBatch))
	b.SetLeaderEpoch(0)
	return b
}

// deleteAllBut deletes all but the last records of a log.
func (l *ledger) deleteAllBut(r *rig, topic string, kept int64) {
	log := l.log(r, topic)
	offset := log.End() - kept
	l.update(topic, func(a *account) { a.deletes = max(a.deletes, offset) })
	if log.DeleteBefore(offset) == nil {
		l.update(topic, func(a *account) { a.deleted = max(a.deleted, offset) })
	}
	synctest.Wait()
}

// truncate drops the last batches of a log. Until that is confirmed they may be there or not.
func (l *ledger) truncate(r *rig, topic string, batches int) error {
	log := l.log(r, topic)
	offset := log.End() - int64(batches*recordsPerBatch)
	l.update(topic, func(a *account) { a.durable, a.forgotten = min(a.durable, offset), max(a.forgotten, len(a.sent)-5) })
	err := log.Truncate(offset)
	synctest.Wait()
	l.update(topic, func(a *account) {
		if a.settled = int(log.End() / recordsPerBatch); err == nil {
			a.sent = a.sent[:a.settled]
			l.life++
		}
	})
	return err
}

// work takes an open store through every kind of file operation, and closes it.
func (l *ledger) work(r *rig) {
	l.produce(r, syncedTopic, 3)
	l.produce(r, lazyTopic, 3)
	doomed := r.log("doomed")
	send(doomed, plain(10).Bytes())
	pass(checkpointInterval)
	l.produce(r, trimmedTopic, 5)
	l.produce(r, syncedTopic, 2)
	l.deleteAllBut(r, syncedTopic, 3)
	doomed.Discard(true)
	pass(retentionInterval)
	l.produce(r, lazyTopic, 1)
	l.deleteAllBut(r, lazyTopic, 0)
	l.produce(r, lazyTopic, 5)
	l.produce(r, syncedTopic, 1)
	l.close(r)
}

func (l *ledger) close(r *rig) {
	if r.tryClose() != nil {
		return
	}
	for topic := range l.clone().accounts {
		l.update(topic, func(a *account) { a.durable = int64(a.settled * recordsPerBatch) })
	}
}

// audit checks a store that has just been opened, and takes what it holds as the new truth.
func (l *ledger) audit(r *rig) {
	r.t.Helper()
	for topic, a := range l.clone().accounts {
		log := l.log(r, topic)
		r.must(log.Err())
		start, end := log.Start(), log.End()
		if end < a.durable || end > int64(len(a.sent)*recordsPerBatch) || start < a.deleted || start > end ||
			start > a.deletes && topic != trimmedTopic {
			r.t.Fatalf("%s runs from %d to %d, after %d batches with %d records durable and deletions to %d or %d",
				topic, start, end, len(a.sent), a.durable, a.deleted, a.deletes)
		}
		kept := a.sent[:end/recordsPerBatch]
		r.wantContent(log, slices.Concat(kept[start/recordsPerBatch:]...))
		for i := max(a.forgotten, len(kept)-5); i < len(kept); i++ {
			retry := send(log, kept[i])
			r.must(retry.Err)
			equal(r.t, "offset of a retry in "+topic, retry.Offset, int64(i*recordsPerBatch))
		}
		l.update(topic, func(a *account) { a.sent, a.settled, a.durable = kept, len(kept), log.Synced() })
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.life++
}
