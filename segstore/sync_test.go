package segstore_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

func TestFlushMillis(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.FlushMillis = 100
		log := r.open().log("t")
		for round := range int64(2) {
			r.fill(log, 1, 1)
			pass(99 * time.Millisecond)
			r.fill(log, 1, 1)
			equal(t, "synced early", log.Synced(), 2*round)
			pass(time.Millisecond)
			equal(t, "synced", log.Synced(), 2*round+2)
		}
		equal(t, "end after a power cut", r.cutPower().open().log("t").End(), 4)
	})
}

func TestFlushMessages(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.FlushMessages = 3
		log := r.open().log("t")
		for _, want := range []int64{0, 0, 3, 3, 3, 6, 6} {
			r.fill(log, 1, 1)
			synctest.Wait()
			equal(t, "synced", log.Synced(), want)
			equal(t, "acknowledged", log.Flushed(log.End()), true)
		}
		r.topic.FlushMessages = 1
		r.log("t")
		synctest.Wait()
		equal(t, "synced once the setting has changed", log.Synced(), 7)
	})
}

func TestGroupCommit(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.FlushMessages = 1
		log, gate := r.open().log("t"), make(chan struct{})
		var syncs atomic.Int32
		r.on(".0.log", func() error { syncs.Add(1); <-gate; return nil }, memdisk.Sync)
		r.fill(log, 1, 1)
		synctest.Wait()
		r.fill(log, 20, 1)
		equal(t, "acknowledged before the sync", log.Flushed(1), false)
		gate <- struct{}{}
		synctest.Wait()
		equal(t, "synced by the first", log.Synced(), 1)
		close(gate)
		synctest.Wait()
		equal(t, "synced by the second", log.Synced(), 21)
		equal(t, "syncs", syncs.Load(), 2)
	})
}

func TestBackPressure(t *testing.T) {
	for _, outcome := range []error{nil, syscall.EIO} {
		scenario(t, func(t *testing.T, r *rig) {
			const limit, size = 100_000, 10_000
			r.broker.Storage.MaxUnsyncedBytes = limit
			log, gate, done := r.open().log("t"), make(chan struct{}), make(chan error)
			r.on(".0.log", func() error { <-gate; return outcome }, memdisk.Sync)
			go func() {
				var err error
				for i := 0; i < 50 && err == nil; i++ {
					err = send(log, plain(size).Bytes()).Err
				}
				done <- err
			}()
			synctest.Wait()
			equal(t, "end while the disk stalls", log.End(), limit/size)
			equal(t, "unsynced bytes", r.store.Directories()[0].UnsyncedBytes, log.AppendedBytes())
			close(gate)
			r.wantErr(<-done, outcome)
		})
	}
}

func TestRemovalReleasesBackPressure(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.open().log("t")
		r.fill(log, 3, 1000)
		log.Discard(true)
		equal(t, "unsynced bytes", r.store.Directories()[0].UnsyncedBytes, 0)
	})
}

// This test runs in real time, so that the housekeeper really does race with the calls.
func TestConcurrentUse(t *testing.T) {
	const writers, batches = 4, 400
	r := newRig(t)
	r.openFiles = 3
	storage := &r.broker.Storage
	storage.CheckpointInterval, storage.RetentionCheckInterval = time.Millisecond, time.Millisecond
	storage.IndexCacheBytes, storage.MaxUnsyncedBytes = 500, 50_000
	r.topic.SegmentBytes, r.topic.RetentionBytes, r.topic.FlushMessages = 9000, 40_000, 7
	log := r.open().log("t")
	var writing, watching sync.WaitGroup
	var finished atomic.Bool
	for id := range int64(writers) {
		writing.Go(func() {
			for i := range int32(batches) {
				b := plain(int(i%5) * 300)
				b.ProducerID, b.Sequence = id+1, i
				first, retry := send(log, b.Bytes()), send(log, b.Bytes())
				if first.Err != nil || retry.Offset != first.Offset {
					t.Errorf("offset %d (%v), retried %d (%v)", first.Offset, first.Err, retry.Offset, retry.Err)
				}
			}
		})
	}
	for _, use := range concurrentUses(r, log) {
		watching.Go(func() {
			for !finished.Load() {
				if err := use(); err != nil && !errors.Is(err, segstore.ErrOutOfRange) {
					t.Error(err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	writing.Wait()
	finished.Store(true)
	watching.Wait()
	equal(t, "end", r.kill().open().log("t").End(), writers*batches)
	_, err := readAll(r.log("t"))
	r.must(err)
}

func concurrentUses(r *rig, log *segstore.Log) []func() error {
	validator := batch.NewValidator(1 << 20)
	return []func() error{
		func() error {
			q := segstore.Query{Offset: log.Start(), Limit: log.End(), MaxBytes: 5000, AtLeastOne: true, MayBlock: true}
			data, _, err := read(log, q)
			records, wrong := batchtest.Read(data)
			if err == nil && q.Offset < q.Limit && (len(records) == 0 || records[0].Offset != q.Offset) {
				wrong = fmt.Errorf("offset %d is not the first of %d records", q.Offset, len(records))
			}
			return errors.Join(err, wrong)
		},
		func() error { _, err := log.Search(log.MaxTimestamp(), log.End(), validator); return err },
		func() error { return log.DeleteBefore(log.End() / 100 * 100) },
		func() error {
			brief := r.log("brief")
			defer brief.Discard(true)
			first, second := send(brief, plain(9000).Bytes()), send(brief, plain(1).Bytes())
			return errors.Join(first.Err, second.Err, brief.DeleteBefore(1))
		},
	}
}

func TestSyncsOfOneDirectoryAreCapped(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const logs, limit = 40, 32
		r.topic.FlushMessages = 1
		gate := make(chan struct{})
		var syncs atomic.Int32
		r.open().on(".0.log", func() error { syncs.Add(1); <-gate; return nil }, memdisk.Sync)
		for i := range logs {
			r.fill(r.log(fmt.Sprint(i)), 1, 1)
		}
		synctest.Wait()
		atOnce := syncs.Load()
		close(gate)
		synctest.Wait()
		equal(t, "syncs at once", atOnce, limit)
		equal(t, "syncs in the end", syncs.Load(), logs)
	})
}
