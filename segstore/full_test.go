package segstore_test

import (
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

// exhaust appends until the disk is full, and returns what was stored.
func (r *rig) exhaust(log *segstore.Log) (stored []byte) {
	r.t.Helper()
	for range 1000 {
		a := send(log, plain(5000).Bytes())
		if a.Err != nil {
			r.wantErr(a.Err, segstore.ErrFull)
			return stored
		}
		stored = append(stored, a.Batch...)
	}
	r.t.Fatalf("the disk never filled")
	return nil
}

func TestFullDisk(t *testing.T) {
	remedies := map[string]func(*rig, *segstore.Log){
		"DeleteBefore": func(r *rig, log *segstore.Log) { r.must(log.DeleteBefore(log.End())) },
		"Discard":      func(_ *rig, log *segstore.Log) { log.Discard(true) },
		"retention": func(r *rig, _ *segstore.Log) {
			r.topic.RetentionBytes = 0
			log := r.log("big")
			log.Commit(log.End())
			r.topic.RetentionBytes = -1
			pass(retentionInterval)
		},
	}
	interludes := map[string]func(*rig){
		"running":    func(*rig) {},
		"restarted":  func(r *rig) { r.restart() },
		"killed":     func(r *rig) { r.kill().open() },
		"no catalog": func(r *rig) { r.close(); r.must(r.disk.RemoveAll("/a/pebble")); r.leaveFree(0); r.open() },
	}
	for remedy, free := range remedies {
		for interlude, interrupt := range interludes {
			t.Run(remedy+" "+interlude, func(t *testing.T) {
				scenario(t, func(t *testing.T, r *rig) {
					r.topic.SegmentBytes, r.broker.Storage.IndexCacheBytes = 50_000, 0
					kept := r.fill(r.open().log("kept"), 20, 5000)
					pass(2 * time.Minute)
					r.leaveFree(500_000)
					big := r.exhaust(r.log("big"))
					r.leaveFree(0)
					interrupt(r)
					pass(checkpointInterval)
					r.wantContent(r.log("big"), big)
					r.wantErr(send(r.log("kept"), plain(5000).Bytes()).Err, segstore.ErrFull)
					free(r, r.log("big"))
					synctest.Wait()
					kept = append(kept, r.fill(r.log("kept"), 20, 5000)...)
					pass(checkpointInterval)
					r.wantContent(r.restart().log("kept"), kept)
					equal(t, "records in the freed log", r.log("big").End()-r.log("big").Start(), 0)
				})
			})
		}
	}
}

func TestHalfWrittenBatchIsCutOff(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log := r.open().log("t")
		stored := r.fill(log, 1, 10)
		r.on("/t-0/", always(syscall.ENOSPC), memdisk.Write)
		r.wantErr(send(log, plain(2000).Bytes()).Err, segstore.ErrFull)
		r.disk.Intercept(nil)
		stored = append(stored, r.fill(log, 1, 10)...)
		equal(t, "the file", string(r.restart().readFile(r.segments("t")[0])), string(stored))
	})
}

func TestTornTailOnADiskThatTakesNoNewFile(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		stored := r.fill(r.open().log("t"), 2, 100)
		r.kill().flipBit(r.segments("t")[0], len(stored)-1)
		r.on("/t-0/", always(syscall.ENOSPC), memdisk.Create)
		r.wantContent(r.open().log("t"), stored[:len(stored)/2])
	})
}

func TestPreallocatedSpaceIsGivenBack(t *testing.T) {
	for name, interlude := range map[string]func(*rig){
		"idle":   func(*rig) { pass(time.Minute) },
		"killed": func(r *rig) { r.kill().open() },
	} {
		scenario(t, func(t *testing.T, r *rig) {
			r.broker.Storage.CheckpointInterval = time.Second
			before := r.open().space().Free
			stored := r.fill(r.log("t"), 2, 400_000)
			r.fill(r.log("t"), 2, 400_000)
			pass(time.Second)
			interlude(r)
			equal(t, name+": little is wasted", before-r.space().Free < int64(2*len(stored))+20_000, true)
		})
	}
}

func TestFailedSyncTakesTheDirectoryOffline(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.FlushMessages = 1
		log := r.open().log("t")
		stored := r.fill(log, 1, 1000)
		synctest.Wait()
		var notified, failed atomic.Bool
		log.Observe(func() { notified.Store(true) })
		r.on("/t-0/", func() error {
			if failed.Swap(true) {
				return nil
			}
			return syscall.EIO
		}, memdisk.Sync)
		r.fill(log, 1, 1000)
		<-r.store.Failed()
		pass(checkpointInterval)
		equal(t, "acknowledged", log.Flushed(2), false)
		equal(t, "notified", notified.Load(), true)
		r.wantErr(send(r.log("other"), plain(1).Bytes()).Err, syscall.EIO)
		r.wantErr(r.tryClose(), syscall.EIO)
		equal(t, "clean marks", len(r.files("/a", "clean-stop")), 0)
		r.wantContent(r.kill().open().log("t"), stored)
	})
}

func TestLackOfDescriptorsPasses(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.openFiles, r.broker.Storage.IndexCacheBytes, r.topic.SegmentBytes = 1, 0, 1
		log := r.open().log("t")
		stored := r.fill(log, 3, 10)
		r.on("", always(syscall.EMFILE), memdisk.Open, memdisk.Create)
		pass(checkpointInterval)
		r.wantErr(send(log, plain(1).Bytes()).Err, syscall.EMFILE)
		r.disk.Intercept(nil)
		pass(time.Second)
		equal(t, "synced", log.Synced(), 3)
		r.wantContent(log, stored)
	})
}
