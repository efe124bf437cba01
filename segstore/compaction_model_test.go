package segstore_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

var compactionSeeds = flag.Uint64("compaction.seeds", 1, "how many compacted logs are crashed at every operation")

const backoff = 7 * time.Second

// compacting makes a rig clean whatever it can at each backoff. Tombstones go as soon as the gate lets them.
func (r *rig) compacting() *rig {
	r.broker.Storage.Cleaner = config.Cleaner{
		Enabled: true, Threads: 1, BufferBytes: 1 << 20, BytesPerSecond: never, Backoff: backoff,
	}
	r.topic.Delete, r.topic.Compact, r.topic.MaxCompactionLagMillis = false, true, never
	return r
}

// clean gives the cleaner one look, as the only replica of a log.
func (r *rig) clean(log *segstore.Log) {
	r.store.AllowCompaction(true)
	log.SetGate(never)
	pass(backoff)
}

// consume returns what a read_committed consumer with small fetches is shown.
func (r *rig) consume(log *segstore.Log) (shown []batchtest.Stored) {
	r.t.Helper()
	for offset := log.Start(); offset < log.Stable(); {
		var aborts []segstore.Abort
		data, _, err := read(log, segstore.Query{
			Offset: offset, Limit: log.Stable(), MaxBytes: offset % 3 * 200,
			AtLeastOne: true, MayBlock: true, Aborts: &aborts,
		})
		r.must(err)
		batches, skipping := split(data), map[int64]bool{}
		if len(batches) == 0 || batches[0].NextOffset() <= offset {
			r.t.Fatalf("a read at offset %d does not move on", offset)
		}
		for _, b := range batches {
			for ; len(aborts) > 0 && aborts[0].First <= b.LastOffset(); aborts = aborts[1:] {
				skipping[aborts[0].ProducerID] = true
			}
			records, err := batchtest.Read(b)
			r.must(err)
			records = slices.DeleteFunc(records, func(s batchtest.Stored) bool { return s.Offset < offset })
			if marker, ok := b.Marker(); ok && !marker.Commit {
				delete(skipping, marker.ID)
			} else if !b.IsControl() && (!b.IsTransactional() || !skipping[b.ProducerID()]) {
				shown = append(shown, records...)
			}
			offset = b.NextOffset()
		}
	}
	return shown
}

// replicate brings a follower's log up to a leader's, in small steps.
func (r *rig) replicate(leader, follower *segstore.Log) *segstore.Log {
	r.t.Helper()
	if state := leader.Compaction(); state.Begun {
		r.must(follower.ExpectGaps(state.Purged))
	}
	for cursor := (segstore.Cursor{Offset: follower.End()}); cursor.Offset < leader.End(); {
		_, err := copyStep(leader, follower, &cursor, 500)
		r.must(err)
	}
	follower.Commit(leader.Committed())
	return follower
}

// history writes a random log.
type history struct {
	random    *rand.Rand
	epoch     int32
	producers [5]struct {
		epoch    int16
		sequence int32
		open     bool
	}
}

// The first producer is not idempotent, and those from firstTransactional on write transactions.
const firstTransactional = 3

func (h *history) bytes(size int) []byte {
	return [][]byte{nil, {}, []byte(strconv.Itoa(h.random.Int())), []byte(strings.Repeat("v", size))}[h.random.IntN(4)]
}

func (h *history) records() []batchtest.Record {
	records := make([]batchtest.Record, 1+h.random.IntN(4))
	for i := range records {
		key := []byte("abcdefghijk")[:h.random.IntN(12)]
		records[i] = batchtest.Record{Key: key, Value: h.bytes(80), TimestampDelta: h.random.Int64N(50)}
		for range h.random.IntN(3) {
			records[i].Headers = append(records[i].Headers, batchtest.Header{Key: "h", Value: h.bytes(3)})
		}
	}
	return records
}

func (h *history) next(end int64) segstore.Append {
	id := h.random.IntN(len(h.producers))
	p := &h.producers[id]
	if p.open && h.random.IntN(2) == 0 {
		if h.random.IntN(3) == 0 {
			p.epoch, p.sequence = p.epoch+1, 0
		}
		marker := abortOf(int64(id), p.epoch)
		p.open, marker.Commit = false, h.random.IntN(2) == 0
		return segstore.Append{Batch: marker.Batch(now()), Marker: &marker}
	}
	b := batchtest.Batch{
		Codec: batch.Codec(h.random.IntN(5)), ProducerID: int64(id), ProducerEpoch: p.epoch, Sequence: p.sequence,
		Transactional: id >= firstTransactional, Timestamp: now() - h.random.Int64N(100), Records: h.records(),
	}
	p.open, p.sequence = b.Transactional, p.sequence+int32(len(b.Records))
	return segstore.Append{Batch: b.Bytes(), Verified: &segstore.Verification{LeaderEpoch: h.epoch, End: end}}
}

// write durably appends the same batches to each log.
func (h *history) write(r *rig, batches int, logs ...*segstore.Log) {
	for range batches {
		if h.random.IntN(8) == 0 {
			h.epoch++
		}
		next := h.next(logs[0].End())
		for _, log := range logs {
			a := next
			a.Batch = slices.Clone(a.Batch)
			log.Append([]*segstore.Append{&a}, h.epoch, now())
			r.must(a.Err)
		}
	}
	for _, log := range logs {
		log.Commit(log.End())
		r.must(log.Sync())
	}
}

// truth is what must be the same before and after compaction, but for the records, of which some may be missing.
type truth struct {
	end, stable int64
	records     []batchtest.Stored
	values      map[string]int64 // the offset of each key's
	producers   []segstore.ProducerState
	epochEnds   []int64
}

func (r *rig) truthOf(log *segstore.Log) truth {
	r.t.Helper()
	r.must(log.Err())
	log.Commit(log.End())
	t := truth{end: log.End(), stable: log.Stable(), records: r.consume(log), values: map[string]int64{}}
	for _, record := range t.records {
		if t.values[string(record.Key)] = record.Offset; record.Value == nil {
			delete(t.values, string(record.Key))
		}
	}
	for _, producer := range log.DescribeProducers() {
		producer.LastTimestamp = 0 // that of a marker is when this replica saw it
		t.producers = append(t.producers, producer)
	}
	slices.SortFunc(t.producers, func(a, b segstore.ProducerState) int { return cmp.Compare(a.ID, b.ID) })
	for epoch := range log.LastEpoch() {
		_, end := log.EpochEnd(epoch)
		t.epochEnds = append(t.epochEnds, end)
	}
	return t
}

func (want truth) check(r *rig, log *segstore.Log) truth {
	r.t.Helper()
	got := r.truthOf(log)
	written := want.records
	for _, record := range got.records {
		i := slices.IndexFunc(written, func(s batchtest.Stored) bool { return s.Offset == record.Offset })
		if i < 0 || !reflect.DeepEqual(written[i], record) {
			r.t.Fatalf("%s shows %+v, which was not committed like that", log, record)
		}
		written = written[i+1:]
	}
	if got.end != want.end || got.stable != want.stable || !maps.Equal(got.values, want.values) ||
		!slices.Equal(got.producers, want.producers) || !slices.Equal(got.epochEnds, want.epochEnds) {
		got.records, want.records = nil, nil
		r.t.Fatalf("%s is\n%+v, want\n%+v", log, got, want)
	}
	return got
}

// checkCleaned also has the cleaner finish, and wants nothing that could have gone to be left.
func (want truth) checkCleaned(r *rig, log *segstore.Log) {
	r.t.Helper()
	want.check(r, log)
	r.clean(log)
	r.clean(log)
	cleaned, last := log.Compaction().Cleaned, map[string]int64{}
	for _, record := range want.records {
		if record.Offset < cleaned {
			last[string(record.Key)] = record.Offset
		}
	}
	for _, record := range want.check(r, log).records {
		if record.Offset < cleaned && (record.Value == nil || record.Offset != last[string(record.Key)]) {
			r.t.Fatalf("%+v is left below offset %d", record, cleaned)
		}
		match, err := log.Search(record.Timestamp, log.End(), batch.NewValidator(1<<20))
		r.must(err)
		equal(r.t, "a search by time finds it or an earlier one", match != nil && match.Offset <= record.Offset, true)
	}
	_, segments := log.Size()
	equal(r.t, "files beside partition.meta", len(r.files("/a/"+log.String(), ""))-1, segments)
	equal(r.t, "failures", r.store.CleanerStats().Failures, 0)
}

func (r *rig) compactingTiny(keys int64) *rig {
	r.compacting().topic.SegmentBytes = 900
	r.broker.Storage.Cleaner.BufferBytes = keys * 48
	return r
}

// twin returns a log on a disk of its own, which nothing cleans.
func twin(r *rig) (*rig, *segstore.Log) {
	other := newRig(r.t).open()
	return other, other.log("t")
}

func TestCompactedReplicasReadAsTheirModel(t *testing.T) {
	t.Parallel()
	for seed := range 8 * *compactionSeeds {
		scenario(t, func(t *testing.T, r *rig) {
			r.t = labelled{t, fmt.Sprint("seed ", seed)}
			h := history{random: rand.New(rand.NewPCG(seed, 1))}
			r.compactingTiny(1 + h.random.Int64N(15)).broker.Storage.IndexCacheBytes = 0
			other, model := twin(r)
			var want truth
			for round := range 6 {
				log := r.open().log("t")
				h.write(r, 1+h.random.IntN(30), log, model)
				want = other.truthOf(model)
				want.checkCleaned(r, log)
				want.checkCleaned(r, r.replicate(log, r.log(fmt.Sprint("copy", round))))
				r.log(fmt.Sprint("copy", round)).Discard(true)
				[]func(){r.close, func() { r.kill() }, func() { r.cutPower() }}[h.random.IntN(3)]()
			}
			log := r.open().log("t")
			want.check(r, log)
			size, _ := log.Size()
			whole, _ := model.Size()
			equal(r.t, fmt.Sprintf("%d bytes of %d are fewer", size, whole), size < whole, true)
		})
	}
}

func TestCrashAtEveryOperationOfACompaction(t *testing.T) {
	t.Parallel()
	for seed := range *compactionSeeds {
		scenario(t, func(t *testing.T, r *rig) {
			h := history{random: rand.New(rand.NewPCG(seed, 2))}
			log := r.compactingTiny(12).open().log("t")
			other, model := twin(r)
			for range 2 {
				for goal := log.End() + 10; log.Stable() < goal; {
					h.write(r, 1, log, model)
				}
				want := other.truthOf(model)
				moments := record(r, newLedger(), func() { r.clean(log); r.clean(log); pass(checkpointInterval) })
				for i, m := range slices.DeleteFunc(moments, moment.isInsideCatalog) {
					for variant := range 4 {
						luck, losesCatalog := []*rand.Rand{nil, h.random}[variant%2], variant >= 2
						r, _ := m.revisit(labelled{t, fmt.Sprintf("seed %d, catalog lost: %t", seed, losesCatalog)}, luck)
						if losesCatalog {
							r.must(r.disk.RemoveAll("/a/pebble"))
						}
						want.check(r, r.compactingTiny(20).open().log("t"))
						if (i+variant)%7 == 0 { // what recovery did must last, and the work go on
							want.check(r, r.replicate(r.moveTo(r.disk.Crash(h.random)).open().log("t"), r.log("copy")))
							want.checkCleaned(r, r.log("t"))
						}
						r.close()
					}
				}
			}
			equal(t, "has been cleaned", log.Compaction().Cleaned > 10, true)
		})
	}
}

func TestFailureOfEveryOperationOfACompaction(t *testing.T) {
	t.Parallel()
	scenario(t, func(t *testing.T, r *rig) {
		h := history{random: rand.New(rand.NewPCG(1, 3))}
		log := r.compactingTiny(20).open().log("t")
		for log.Stable() < 16 {
			h.write(r, 1, log)
		}
		want := r.truthOf(log)
		r.close()
		for _, failure := range []error{syscall.ENOSPC, syscall.EMFILE, syscall.EIO} {
			for n, more := int64(1), true; more; n++ {
				again := newRig(labelled{t, fmt.Sprintf("%v at operation %d", failure, n)}).compactingTiny(20)
				log := again.moveTo(r.disk.Kill()).open().log("t")
				var count atomic.Int64
				again.disk.Intercept(func(op memdisk.Op) error {
					if strings.HasPrefix(op.Path, "/a/t-0") && count.Add(1) == n {
						return failure
					}
					return nil
				})
				again.clean(log)
				more = count.Load() >= n
				equal(t, "a whole cleaning takes many operations", more || n > 20, true)
				if again.disk.Intercept(nil); log.Err() == nil {
					want.check(again, log)
				}
				if n%2 == 0 {
					again.abandon()
				}
				want.checkCleaned(again, again.moveTo(again.disk.Crash(h.random)).open().log("t"))
				again.close()
			}
		}
	})
}
