package segstore_test

import (
	"errors"
	"testing"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

func TestAReaderOfAColdSegmentKeepsToWorkersUntilAllAheadIsCached(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes = 1 << 30
		log := r.open().log("t")
		r.fill(log, 10, 10_000)
		r.must(log.Sync())
		try := func(maxBytes int64, mayBlock bool) error {
			_, _, err := read(log, segstore.Query{Limit: log.End(), MaxBytes: maxBytes, AtLeastOne: true, MayBlock: mayBlock})
			return err
		}
		r.must(try(1, false))
		r.disk.Evict()
		r.wantErr(try(1, false), segstore.ErrWouldBlock)
		r.must(try(1, true))
		r.wantErr(try(1, false), segstore.ErrWouldBlock)
		r.must(try(1<<20, true))
		r.must(try(1, false))
	})
}

func TestAReaderLeavesTheLoopWellBeforeTheCachedPartEnds(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const batchBytes, batches, cached = 100_000, 40, 30
		log := r.open().log("t")
		r.fill(log, batches, batchBytes)
		r.must(log.Sync())
		r.disk.Evict()
		file, err := r.disk.Open(r.segments("t")[0])
		r.must(err)
		r.must(errors.Join(file.Warm(0, cached*batchBytes), file.Close()))
		offset := int64(0)
		for ; err == nil; offset++ {
			_, _, err = read(log, segstore.Query{Offset: offset, Limit: log.End(), AtLeastOne: true})
		}
		r.wantErr(err, segstore.ErrWouldBlock)
		equal(t, "it has left in the first half", offset < cached/2, true)
	})
}

func TestAColdReaderLeavesThoseFarFromItOnTheLoop(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log := r.open().log("t")
		r.fill(log, 20, 1<<20)
		r.must(log.Sync())
		r.disk.Evict()
		r.fill(log, 1, 10_000)
		r.must(log.Sync())
		try := func(offset int64, mayBlock bool) error {
			_, _, err := read(log, segstore.Query{Offset: offset, Limit: log.End(), AtLeastOne: true, MayBlock: mayBlock})
			return err
		}
		r.must(try(0, true))
		r.must(try(20, false))
		r.wantErr(try(0, false), segstore.ErrWouldBlock)
	})
}

func TestWhatTheKernelHasWrittenOutAndDroppedLeavesTheLoopIfTheKernelTells(t *testing.T) {
	for blind, want := range map[bool]error{false: segstore.ErrWouldBlock, true: nil} {
		scenario(t, func(_ *testing.T, r *rig) {
			const batches = 30
			r.topic.SegmentBytes, r.blind = 1<<30, blind
			log := r.open().log("t")
			r.fill(log, batches, 100_000)
			file, err := r.disk.Open(r.segments("t")[0])
			r.must(err)
			r.must(errors.Join(file.Sync(), file.Close()))
			r.disk.Evict()
			r.fill(log, 1, 100_000)
			try := func(offset int64) error {
				_, _, err := read(log, segstore.Query{Offset: offset, Limit: log.End(), AtLeastOne: true})
				return err
			}
			r.wantErr(try(0), want)
			r.wantErr(try(batches/2), want)
			r.must(try(batches))
		})
	}
}

func TestTheFirstAppendFindsItsPageInMemory(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		size := int64(len(r.fill(r.open().log("t"), 1, 10)))
		r.restart().disk.Evict()
		file, err := r.disk.Open(r.segments("t")[0])
		r.must(err)
		cached := false
		r.on(r.segments("t")[0], func() error { cached = file.Cached(size-1, 1); return nil }, memdisk.Write)
		r.fill(r.log("t"), 1, 10)
		equal(t, "cached before the write", cached, true)
	})
}
