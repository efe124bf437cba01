package segstore_test

import (
	"errors"
	"fmt"
	"math"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

// keyed is a batch of records that are written as "key=value", or as "key" for a tombstone.
func keyed(pairs string) batchtest.Batch {
	b := batchtest.Batch{Timestamp: now()}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, hasValue := strings.Cut(pair, "=")
		if b.Records = append(b.Records, batchtest.Record{Key: []byte(key)}); hasValue {
			b.Records[len(b.Records)-1].Value = []byte(value)
		}
	}
	return b
}

func (r *rig) put(log *segstore.Log, batches ...string) *segstore.Log {
	r.t.Helper()
	for _, pairs := range batches {
		r.must(send(log, keyed(pairs).Bytes()).Err)
	}
	return log
}

// wantPairs checks what a consumer is shown, as "offset:key=value".
func (r *rig) wantPairs(log *segstore.Log, want string) {
	r.t.Helper()
	var pairs []string
	for _, record := range r.consume(log) {
		pairs = append(pairs, strings.TrimSuffix(fmt.Sprintf("%d:%s=%.3s", record.Offset, record.Key, record.Value), "="))
	}
	equal(r.t, "records", strings.Join(pairs, " "), want)
}

// perBatch opens a rig that compacts, and gives each batch a segment.
func (r *rig) perBatch() *segstore.Log {
	r.compacting().topic.SegmentBytes = 1
	return r.open().log("t")
}

func (r *rig) reconfigure(log *segstore.Log, change func()) {
	change()
	broker, topic := r.broker, r.topic
	r.store.Reconfigure(&broker)
	log.Configure(&topic)
}

func TestNothingIsCleanedUntilItIsAllowed(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.put(r.perBatch(), "a=1", "a=2", "a=3")
		pass(time.Hour)
		r.reconfigure(log, func() { r.broker.Storage.Cleaner.Enabled = false })
		r.clean(log)
		r.reconfigure(log, func() { r.broker.Storage.Cleaner.Enabled, r.topic.Compact = true, false })
		r.clean(log)
		r.wantPairs(log, "0:a=1 1:a=2 2:a=3")
		version := func() string { return strings.Fields(string(r.readFile("/a/t-0/partition.meta")))[2] }
		equal(t, "version of partition.meta", version(), "v1")
		r.reconfigure(log, func() { r.topic.Compact = true })
		r.clean(log)
		r.wantPairs(log, "1:a=2 2:a=3")
		equal(t, "version of partition.meta", version(), "v2")
	})
}

func TestTombstoneWaitsForItsRetentionAndTheGate(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		r.topic.DeleteRetentionMillis = time.Hour.Milliseconds()
		log := r.put(r.perBatch(), "a=1 b=1", "a", "b", "c=1")
		pass(2 * time.Hour) // the time before the first cleaning does not count
		r.clean(log)
		pass(time.Hour - 3*backoff)
		log = r.kill().open().log("t")
		log.Commit(log.End())
		r.clean(log)
		r.wantPairs(log, "2:a 3:b 4:c=1")
		log = r.restart().log("t")
		r.store.AllowCompaction(true)
		pass(time.Hour)
		r.wantPairs(log, "2:a 3:b 4:c=1")
		log.SetGate(3)
		pass(backoff)
		r.wantPairs(log, "3:b 4:c=1")
		passes := r.store.CleanerStats().Passes
		pass(time.Hour)
		equal(r.t, "passes while nothing could go", r.store.CleanerStats().Passes, passes)
		r.clean(log)
		r.wantPairs(log, "4:c=1")
		equal(r.t, "purged", log.Compaction().Purged, 4)
	})
}

func TestManyPassesDoNotHastenOrHoldTombstones(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const retained = 60
		r.compacting().topic.DeleteRetentionMillis, r.topic.MaxCompactionLagMillis = retained*backoff.Milliseconds(), 1
		log := r.open().log("t")
		for i := range 2 * retained {
			r.clean(r.put(log, fmt.Sprint("k", i)))
			if left := len(r.consume(log)); left < min(i+1, retained) || left > retained+5 {
				t.Fatalf("%d tombstones are left after %d passes", left, i+1)
			}
		}
	})
}

func TestLagsAndDirtyRatioDecideWhenToClean(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		r.topic.MinCompactionLagMillis, r.topic.MinDirtyRatio = time.Minute.Milliseconds(), 0.5
		log := r.put(r.perBatch(), "a=1", "b=1", "c=1", "a=2", "d=1")
		r.clean(log)
		r.wantPairs(log, "0:a=1 1:b=1 2:c=1 3:a=2 4:d=1")
		pass(time.Minute)
		r.wantPairs(r.put(log, "b=2", "c=2"), "1:b=1 2:c=1 3:a=2 4:d=1 5:b=2 6:c=2")
		pass(time.Hour)
		r.wantPairs(log, "1:b=1 2:c=1 3:a=2 4:d=1 5:b=2 6:c=2")
		equal(r.t, "dirty bytes", r.store.CleanerStats().DirtyBytes, int64(2*len(keyed("a=1").Bytes())))
		r.reconfigure(log, func() { r.topic.MaxCompactionLagMillis = 2 * time.Hour.Milliseconds() })
		pass(time.Hour + backoff)
		r.wantPairs(log, "3:a=2 4:d=1 5:b=2 6:c=2")
	})
}

func TestUncommittedRecordsDisplaceNothing(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log := r.put(r.perBatch(), "a=1", "a=2", "a=3", "a=4")
		log.Commit(2)
		r.clean(log)
		r.wantErr(log.Truncate(1), segstore.ErrCompacted)
		r.must(log.Truncate(2))
		r.wantPairs(r.put(log, "b=1"), "1:a=2 2:b=1")
		r.wantPairs(r.cutPower().open().log("t"), "1:a=2")
		r.wantErr(r.log("t").Truncate(1), segstore.ErrCompacted)
	})
}

func TestTheBatchThatATruncationMakesAProducersLastStays(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		nth := func(log *segstore.Log, i int32) error {
			b := keyed("a=1")
			b.ProducerID, b.Sequence = 1, i
			return send(log, b.Bytes()).Err
		}
		r.compacting()
		log := r.put(r.open().log("t"), "b=1")
		r.must(nth(log, 0))
		r.put(log, "a=2")
		for i := range int32(5) {
			r.must(nth(log, 1+i))
		}
		r.must(log.Truncate(3))
		log.Commit(3)
		r.clean(log)
		r.wantPairs(log, "0:b=1 2:a=2")
		stored, err := readAll(log)
		r.must(err)
		equal(t, "producer of the second batch", split(stored)[1].ProducerID(), 1)
	})
}

func TestDeadSegmentsMergeAndKeepTheirAge(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.perBatch()
		for _, pairs := range []string{"a=1", "b=1", "a=2", "a=3", "c=1"} {
			r.put(log, pairs)
			pass(time.Minute)
		}
		pass(5 * time.Hour)
		r.put(log, "d=1", "e=1")
		r.reconfigure(log, func() {
			r.topic.SegmentBytes, r.topic.Delete, r.topic.RetentionMillis = 1<<20, true, 6*time.Hour.Milliseconds()
		})
		r.clean(log)
		var names []string
		for _, name := range r.segments("t") {
			names = append(names, strings.TrimLeft(path.Base(name), "0"))
		}
		equal(t, "files", strings.Join(names, " "), ".c1.log 5.0.log 6.0.log")
		pass(50 * time.Minute)
		r.must(log.DeleteBefore(2))
		r.wantPairs(log, "3:a=3 4:c=1 5:d=1 6:e=1")
		pass(20 * time.Minute)
		r.wantPairs(log, "5:d=1 6:e=1")
	})
}

func at(offset int64, pairs string) []byte {
	b := batch.View(keyed(pairs).Bytes())
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(0)
	return b
}

func TestCopiesMayHaveGapsOnlyOnceThatIsExpected(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.compacting().open().log("t")
		equal(t, "a gap is refused", log.AppendCopy(at(1, "a=1"), anyEpoch, now()) != nil, true)
		r.must(log.ExpectGaps(0))
		equal(t, "an impossible gap is refused", log.AppendCopy(at(math.MaxInt32, "a=1"), anyEpoch, now()) != nil, true)
		for i := range int64(3) {
			r.must(log.AppendCopy(at((i+1)*math.MaxInt32-1, fmt.Sprint(i/2, "=v")), anyEpoch, now()))
		}
		r.must(log.AppendCopy(at(log.End(), "x=1"), anyEpoch, now()))
		equal(t, "going back is refused", log.AppendCopy(at(5, "a=1"), anyEpoch, now()) != nil, true)
		r.wantErr(log.Truncate(log.End()-5), segstore.ErrCompacted)
		r.must(log.Truncate(log.End() - 1))
		r.close()
		r.must(r.disk.RemoveAll("/a/pebble"))
		log = r.open().log("t")
		log.Commit(log.End())
		r.clean(log)
		r.wantPairs(log, "4294967293:0=v 6442450940:1=v")
		_, start := log.EpochEnd(-1)
		equal(t, "start of the first epoch", start, 0)
	})
}

func TestReadersKeepTheFilesThatTheyHave(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.put(r.perBatch(), "a=1 b=1", "a=2", "c=1")
		old, _, err := log.Read(segstore.Query{Limit: 2, MaxBytes: 1 << 20, MayBlock: true})
		r.must(err)
		want := r.readFile(r.segments("t")[0])
		r.clean(log)
		got, err := drain(old)
		r.must(err)
		equal(t, "bytes", string(got), string(want))
		r.wantPairs(log, "1:b=1 2:a=2 3:c=1")
		header, _, err := read(log, segstore.Query{Limit: 4, AtLeastOne: true, HeaderOnly: true, MayBlock: true})
		r.must(err)
		equal(t, "header", string(header), string(r.readFile(r.segments("t")[0])[:batch.HeaderSize]))
	})
}

func TestReadThatASwapOvertakesShowsNoAbortedRecord(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.compacting().topic.MaxCompactionLagMillis = 1
		log, aborted := r.put(r.open().log("t"), "a=1"), keyed("a=2")
		aborted.ProducerID, aborted.Transactional = 1, true
		r.must(sendVerified(log, aborted.Bytes()))
		r.must(sendMarker(log, abortOf(1, 0)).Err)
		r.put(log, "b=1")
		r.on(".0.log", func() error {
			r.disk.Intercept(nil)
			r.clean(log)
			return nil
		}, memdisk.Read)
		var aborts []segstore.Abort
		data, _, err := read(log, segstore.Query{Offset: 1, Limit: 2, AtLeastOne: true, MayBlock: true, Aborts: &aborts})
		r.must(err)
		equal(t, "cleaned during the read", log.Compaction().Cleaned, 4)
		equal(t, "aborts and records", fmt.Sprint(len(aborts), batch.View(data).Count()), "0 0")
	})
}

// holdCleaning returns once a cleaning has written its first draft, which it syncs when the function is called.
func (r *rig) holdCleaning(log *segstore.Log) (resume func()) {
	gate := make(chan struct{})
	r.on("cleaning.tmp", func() error { <-gate; return nil }, memdisk.Sync)
	r.clean(log)
	equal(r.t, "drafts", len(r.files("/a/t-0", disk.TempSuffix)), 1)
	return func() {
		close(gate)
		synctest.Wait()
	}
}

func TestWhatHappensDuringACleaning(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*rig, *segstore.Log) *segstore.Log
		want string
	}{
		"append": {func(r *rig, log *segstore.Log) *segstore.Log { return r.put(log, "d=1") }, "1:b=1 2:a=2 3:c=1 4:d=1"},
		"truncation": {func(r *rig, log *segstore.Log) *segstore.Log {
			r.wantErr(log.Truncate(2), segstore.ErrCompacted)
			r.must(log.Truncate(3))
			return log
		}, "1:b=1 2:a=2"},
		"deletion of records": {func(r *rig, log *segstore.Log) *segstore.Log {
			r.must(log.DeleteBefore(2))
			return log
		}, "2:a=2 3:c=1"},
		"replacement of the log": {func(r *rig, log *segstore.Log) *segstore.Log {
			_, err := log.Restart(0, nil)
			r.must(err)
			return r.put(r.log("t"), "x=1")
		}, "0:x=1"},
		"start of a move": {func(r *rig, log *segstore.Log) *segstore.Log {
			r.beginMove(log)
			return log
		}, "0:a=1 1:b=1 2:a=2 3:c=1"},
	} {
		scenario(t, func(t *testing.T, r *rig) {
			r.t = labelled{t, name}
			log := r.put(r.perBatch(), "a=1 b=1", "a=2", "c=1")
			resume := r.holdCleaning(log)
			log = c.act(r, log)
			resume()
			r.wantPairs(log, c.want)
			equal(r.t, "drafts", len(r.files("/a/t-0", disk.TempSuffix)), 0)
			equal(r.t, "failures", r.store.CleanerStats().Failures, 0)
			r.wantPairs(r.restart().log("t"), c.want)
		}, "/a", "/b")
	}
}

func TestMoveTakesACompactedLogAsItIs(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.compacting().topic.MaxCompactionLagMillis = 1
		source := r.put(r.open().log("t"), "a=1", "b=1", "b=2", "b", "c=1")
		r.clean(source)
		future := r.beginMove(source)
		r.clean(source)
		r.wantPairs(source, "0:a=1 3:b 4:c=1")
		r.must(future.FinishMove(source))
		source.Discard(true)
		log := r.kill().open().log("t")
		equal(t, "directory and cleaned offset", fmt.Sprint(log.Dir(), " ", log.Compaction().Cleaned), "/b 5")
		log.Commit(log.End())
		r.clean(log)
		r.wantPairs(log, "0:a=1 4:c=1")
	}, "/a", "/b")
}

func TestThrottleSlowsACleaningButNotAStop(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		large := "=" + strings.Repeat("v", 100_000)
		log := r.put(r.perBatch(), "a"+large+" b"+large, "a"+large, "c=1")
		r.reconfigure(log, func() { r.broker.Storage.Cleaner.BytesPerSecond = 10_000 })
		r.clean(log)
		pass(55 * time.Second) // the first file is in place after 600 kB have been read or written
		r.wantPairs(log, "0:a=vvv 1:b=vvv 2:a=vvv 3:c=1")
		pass(10 * time.Second)
		r.wantPairs(log, "1:b=vvv 2:a=vvv 3:c=1")
		began := time.Now()
		r.close()
		equal(r.t, "time to stop", time.Since(began), 0)
	})
}

func TestCleanerSkipsALogThatItCannotClean(t *testing.T) {
	for name, spoil := range map[string]func(*rig) (mend func()){
		"a full disk": func(r *rig) func() {
			r.leaveFree(0)
			return func() { r.leaveFree(1 << 30) }
		},
		"a corrupt batch": func(r *rig) func() {
			file, err := r.disk.Open(r.segments("t")[1])
			r.must(err)
			last := int64(len(keyed("a=2").Bytes())) - 1
			r.must(file.WriteAt(last, [][]byte{{1}}))
			return func() { r.must(errors.Join(file.WriteAt(last, [][]byte{{0}}), file.Close())) }
		},
	} {
		scenario(t, func(t *testing.T, r *rig) {
			r.t = labelled{t, name}
			log := r.put(r.perBatch(), "a=1", "a=2", "c=1")
			pass(checkpointInterval)
			mend := spoil(r)
			r.clean(log)
			pass(time.Hour)
			stats := r.store.CleanerStats()
			equal(r.t, fmt.Sprintf("%+v shows a few failures", stats), stats.Uncleanable == 1 && stats.Failures < 12, true)
			mend()
			r.wantPairs(log, "0:a=1 1:a=2 2:c=1")
			pass(16 * time.Minute)
			r.wantPairs(log, "1:a=2 2:c=1")
			equal(r.t, "uncleanable", r.store.CleanerStats().Uncleanable, 0)
		})
	}
}

// The records are in the checkpoint, and only their marker is not.
func TestCleaningWaitsUntilTheMarkerIsDurable(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log, pending := r.put(r.perBatch(), "a=1"), keyed("a=2")
		pending.ProducerID, pending.Transactional = 1, true
		r.must(sendVerified(log, pending.Bytes()))
		pass(checkpointInterval)
		commit := abortOf(1, 0)
		commit.Commit = true
		r.must(sendMarker(log, commit).Err)
		log.Commit(log.End())
		r.clean(log)
		r.wantPairs(log, "1:a=2")
		equal(t, "end after a power cut", r.cutPower().open().log("t").End(), 3)
	})
}
