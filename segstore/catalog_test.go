package segstore_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// churn checkpoints many new producers, so that pebble flushes and compacts in the background.
func churn(r *rig, round int64) error {
	const producers = 3000
	log := r.log("busy")
	for id := range int64(producers) {
		if err := send(log, sequenced(1+id*100+round, 0, 0, 1).Bytes()).Err; err != nil {
			return err
		}
	}
	pass(checkpointInterval)
	return nil
}

// coldLog returns the batches of topic t, whose index is only in the catalog.
func coldLog(r *rig, batches int) []byte {
	r.broker.Storage.IndexCacheBytes, r.topic.SegmentBytes = 0, 1
	stored := r.fill(r.open().log("t"), batches, 10)
	r.topic.SegmentBytes = 1 << 30
	pass(checkpointInterval)
	return stored
}

func TestFailureOfPebblesBackgroundWork(t *testing.T) {
	t.Parallel()
	for _, failure := range []error{syscall.ENOSPC, syscall.EMFILE, syscall.EIO} {
		for table := range int32(3) {
			t.Run(fmt.Sprint(failure, " from table ", table), func(t *testing.T) {
				scenario(t, func(t *testing.T, r *rig) {
					stored := coldLog(r, 3)
					var tables atomic.Int32
					r.restart().on(".sst", func() error {
						if tables.Add(1) > table {
							return failure
						}
						return nil
					}, memdisk.Create)
					for round := int64(0); tables.Load() <= table; round++ {
						r.must(churn(r, round))
					}
					if !errors.Is(failure, syscall.EIO) {
						r.wantContent(r.log("t"), stored)
						r.disk.Intercept(nil)
					}
					r.fill(r.log("other"), 1, 1)
					pass(checkpointInterval)
					equal(t, "offline", r.log("t").Err() != nil, errors.Is(failure, syscall.EIO))
					r.wantContent(r.kill().open().log("t"), stored)
				})
			})
		}
	}
}

func TestRotInTheIndexIsMendedByARestart(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		stored := coldLog(r, 1000)
		log := r.restart().log("t")
		pass(checkpointInterval)
		for _, table := range r.files("/a/pebble", ".sst") {
			file, err := r.disk.Open(table)
			r.must(err)
			r.must(file.WriteAt(0, [][]byte{make([]byte, len(r.readFile(table)))}))
			r.must(errors.Join(file.Sync(), file.Close()))
		}
		_, err := readAll(log)
		equal(t, "the read fails", err != nil, true)
		<-r.store.Failed()
		r.abandon()
		equal(t, "catalogs", len(r.files("/a", "pebble")), 0)
		r.wantContent(r.open().log("t"), stored)
	})
}
