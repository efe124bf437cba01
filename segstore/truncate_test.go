package segstore_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

// sweep has a function check a store after a kill and after a power cut at each moment.
func sweep(t tester, moments []moment, check func(*rig, *ledger), dirs ...string) {
	random := rand.New(rand.NewPCG(4, 4))
	for _, m := range slices.DeleteFunc(moments, moment.isInsideCatalog) {
		for _, luck := range []*rand.Rand{nil, random} {
			r, l := m.revisit(t, luck, dirs...)
			check(r, l)
			r.abandon()
		}
	}
}

// goesOn checks a store, and that nothing from before the crash comes back over what is written after it.
func goesOn(r *rig, l *ledger) {
	r.broker.Storage.MinFreeBytes = 0
	r.leaveFree(1 << 20) // too little for the reserve
	l.audit(r.open())
	l.produce(r, syncedTopic, 1)
	l.audit(r.cutPower().open())
}

// The ledger's files hold two batches each.
func TestCrashAtEveryOperationOfATruncation(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		checkpointed, later int
		cuts                []int
	}{
		"above the checkpoint": {1, 4, []int{3}},
		"at the checkpoint":    {1, 2, []int{2}},
		"below the checkpoint": {4, 1, []int{4}},
		"twice in a row":       {3, 2, []int{1, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				l := newLedger()
				l.produce(r.open(), syncedTopic, c.checkpointed)
				pass(checkpointInterval)
				l.produce(r, syncedTopic, c.later)
				sweep(t, record(r, l, func() {
					for _, batches := range c.cuts {
						r.must(l.truncate(r, syncedTopic, batches))
						l.produce(r, syncedTopic, 1)
					}
				}), goesOn)
			})
		})
	}
}

func TestFailureOfEveryOperationOfATruncation(t *testing.T) {
	t.Parallel()
	for n, reached := int64(1), true; reached; n++ {
		scenario(t, func(t *testing.T, r *rig) {
			var count atomic.Int64
			r.t = labelled{t, fmt.Sprint("failing operation ", n)}
			l := newLedger()
			l.produce(r.open(), syncedTopic, 5)
			pass(checkpointInterval)
			r.disk.Intercept(func(memdisk.Op) error {
				if count.Add(1) == n {
					return syscall.ENOSPC
				}
				return nil
			})
			_ = l.truncate(r, syncedTopic, 4)
			reached = count.Load() >= n
			r.disk.Intercept(nil)
			l.produce(r, syncedTopic, 1)
			l.audit(r.cutPower().open())
		})
	}
}

func TestCutThatAKillLeftUnsyncedDoesNotComeUndone(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		l := newLedger()
		l.produce(r.open(), syncedTopic, 1)
		pass(checkpointInterval)
		l.produce(r, syncedTopic, 1)
		moments := record(r, l, func() { r.must(l.truncate(r, syncedTopic, 1)) })
		r, l = moments[len(moments)-1].revisit(r.t, nil)
		r.leaveFree(0) // or the start would tell the catalog of the cut
		l.audit(r.open())
		r.leaveFree(1 << 20)
		l.produce(r, syncedTopic, 1)
		l.audit(r.cutPower().open())
	})
}

func TestTruncationOnAFullDisk(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		l := newLedger()
		l.produce(r.open(), syncedTopic, 5)
		r.close()
		r.leaveFree(0)
		r.open()
		sweep(t, record(r, l, func() {
			r.wantErr(l.truncate(r, syncedTopic, 4), segstore.ErrFull)
			r.wantErr(send(r.log(syncedTopic), plain(1).Bytes()).Err, segstore.ErrFull)
			r.leaveFree(1 << 20)
			r.must(l.truncate(r, syncedTopic, 0))
			l.produce(r, syncedTopic, 1)
		}), goesOn)
		l.audit(r.restart())
	})
}

func TestRetentionFreesTheSpaceThatATruncationWaitsFor(t *testing.T) {
	for _, interlude := range []func(*rig){func(*rig) {}, func(r *rig) { r.kill().open() }} {
		scenario(t, func(t *testing.T, r *rig) {
			r.topic.SegmentBytes = 1
			r.fill(r.open().log("t"), 4, 100_000)
			r.close()
			r.leaveFree(0)
			r.topic.RetentionBytes = 0
			r.wantErr(r.open().log("t").Truncate(2), segstore.ErrFull)
			pass(retentionInterval)
			interlude(r)
			r.must(r.log("t").Truncate(2))
			stored := r.fill(r.log("t"), 1, 10)
			r.wantContent(r.restart().log("t"), stored)
		})
	}
}

func TestCatalogFromBeforeATruncationDeletesNoRecords(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		stored := threeFiles(r)
		catalog, log := r.snapshot("/a/pebble"), r.open().log("t")
		r.must(log.Truncate(1))
		stored = slices.Concat(stored[:len(stored)/9], r.fill(log, 2, 10))
		r.close()
		r.restore("/a/pebble", catalog)
		r.wantOffline()
		r.must(r.disk.RemoveAll("/a/pebble"))
		r.wantContent(r.open().log("t"), stored)
	})
}

func TestRetriesAfterATruncation(t *testing.T) {
	for _, kept := range []int{6, 3, 0} { // the producer's last five batches are 3 to 7
		scenario(t, func(t *testing.T, r *rig) {
			nth := func(i int) *segstore.Append { return send(r.log("t"), sequenced(1, 0, int32(2*i), 2).Bytes()) }
			r.open()
			for i := range 8 {
				r.must(nth(i).Err)
			}
			pass(checkpointInterval)
			r.must(r.log("t").Truncate(int64(2*kept + 1)))
			r.fill(r.cutPower().open().log("t"), 1, 1)
			for i := 3; i < kept; i++ {
				equal(t, fmt.Sprint("offset of surviving batch ", i), nth(i).Offset, int64(2*i))
			}
			r.wantErr(nth(kept+1).Err, segstore.ErrOutOfOrder)
			equal(t, "offset of a dropped batch", nth(kept).Offset, int64(2*kept+1))
			equal(t, "end", r.log("t").End(), int64(2*kept+3))
		})
	}
}

func TestAProducerGoesOnAfterASecondTruncation(t *testing.T) {
	for end, next := range []int32{0, 1, 1} { // its first batch is at 0, and the others from 3 on
		scenario(t, func(t *testing.T, r *rig) {
			nth := func(i int32) error { return send(r.log("t"), sequenced(1, 0, i, 1).Bytes()).Err }
			r.open()
			r.must(nth(0))
			r.fill(r.log("t"), 2, 1)
			for i := range int32(5) {
				r.must(nth(1 + i))
			}
			r.must(errors.Join(r.log("t").Truncate(3), r.log("t").Truncate(int64(end))))
			r.close()
			r.open()
			r.wantErr(nth(next+1), segstore.ErrOutOfOrder)
			r.must(nth(next))
			equal(t, "end", r.log("t").End(), int64(end+1))
		})
	}
}

func TestASecondTruncationReopensAnEarlierEpochsTransaction(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log := r.open().log("t")
		r.must(errors.Join(sendVerified(log, inTransaction(1, 0, 0)), sendMarker(log, abortOf(1, 0)).Err))
		for i := range int32(6) {
			r.must(sendVerified(log, inTransaction(1, 1, i)))
		}
		r.must(errors.Join(log.Truncate(3), log.Truncate(1)))
		r.must(sendMarker(log, abortOf(1, 0)).Err)
		r.wantErr(sendVerified(log, inTransaction(1, 1, 1)), segstore.ErrOutOfOrder)
		r.must(sendVerified(log, inTransaction(1, 1, 0)))
	})
}

func TestPinnedRangeIsNeverRewritten(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.open().log("t")
		stored := r.fill(log, 4, 100)
		records, err := log.ReadBatches(&segstore.Cursor{}, 1<<20)
		r.must(err)
		defer records.Release()
		r.must(log.Truncate(1))
		r.fill(log, 4, 100)
		got := make([]byte, records.Length)
		n, err := records.File.ReadAt(got, records.Position)
		r.wantErr(err, io.EOF)
		equal(t, "what is left of the range", string(got[:n]), string(stored[:len(stored)/4]))
	})
}

func TestSyncFromBeforeATruncationVouchesForNothingAfterIt(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.open().log("t")
		r.fill(log, 3, 10)
		gate := make(chan struct{})
		r.on("/t-0", func() error { r.disk.Intercept(nil); <-gate; return nil }, memdisk.SyncDir)
		go func() { _ = log.Sync() }()
		synctest.Wait()
		r.must(log.Truncate(1))
		r.fill(log, 2, 10)
		close(gate)
		synctest.Wait()
		equal(t, "synced is at most the cut", log.Synced() <= 1, true)
	})
}

func TestCopyMustGoOnFromTheEnd(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		stored := r.fill(r.open().log("leader"), 2, 100)
		replica, half := r.log("replica"), len(stored)/2
		rotten, laterEpoch := slices.Clone(stored), slices.Clone(stored)
		rotten[len(rotten)-1]++
		split(laterEpoch)[0].SetLeaderEpoch(1)
		for name, data := range map[string][]byte{
			"gap": stored[half:], "repeat": slices.Concat(stored, stored), "short header": stored[:half+20],
			"short batch": stored[:len(stored)-1], "checksum": rotten, "falling epoch": laterEpoch,
		} {
			equal(t, name+" is refused", replica.AppendCopy(data, anyEpoch, now()) != nil, true)
		}
		equal(t, "an epoch after the latest is refused", replica.AppendCopy(laterEpoch[:half], 0, now()) != nil, true)
		r.must(replica.AppendCopy(stored, 0, now()))
		r.wantContent(replica, stored)
	})
}

func TestARottenOffsetDoesNotMoveACut(t *testing.T) {
	const records = 1000 // so that the index has each batch to itself
	for name, c := range map[string]struct {
		cut  int64
		bits byte
	}{"lowered": {records, 8}, "raised": {records + 10, 1}} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				log := r.open().log("t")
				kept := send(log, sequenced(1, 0, 0, records).Bytes())
				r.must(errors.Join(kept.Err, send(log, sequenced(1, 0, records, records).Bytes()).Err, log.Sync()))
				r.must(r.disk.Flip(r.segments("t")[0], int64(len(kept.Batch)+7), c.bits))
				r.disk.Evict()
				r.wantErr(log.Truncate(c.cut), disk.ErrCorrupt)
				equal(t, "end", log.End(), 2*records)
				pass(time.Second)
				r.wantDamageAt(log, records)
			})
		})
	}
}

func TestTheRetryOfADroppedBatchIsWrittenThoughItsHeaderHadRotted(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const producerIDEnd = 51
		log := r.open().log("t")
		kept, dropped := send(log, sequenced(1, 0, 0, 1).Bytes()), sequenced(1, 0, 1, 1).Bytes()
		r.must(errors.Join(kept.Err, send(log, dropped).Err, log.Sync()))
		r.must(r.disk.Flip(r.segments("t")[0], int64(len(kept.Batch)+producerIDEnd-1), 2))
		r.disk.Evict()
		r.must(log.Truncate(1))
		r.must(send(log, dropped).Err)
		equal(t, "end", log.End(), 2)
	})
}
