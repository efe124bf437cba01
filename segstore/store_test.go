package segstore_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

func TestSeveralDirectories(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		stored := map[string][]byte{}
		r.open()
		for i, topic := range []string{"a1", "b1", "a2", "b2"} {
			stored[topic] = r.fill(r.log(topic), i+1, 10)
		}
		r.broker.LogDirs = []string{"/b", "/a"}
		r.restart()
		for topic, want := range stored {
			r.wantContent(r.log(topic), want)
			equal(t, "directories of "+topic, len(r.files("/"+topic[:1], topic+"-0")), 1)
		}
		r.on("/b/", always(syscall.EIO), memdisk.Write)
		r.wantErr(send(r.log("b1"), plain(1).Bytes()).Err, syscall.EIO)
		r.wantErr(r.log("b2").Err(), syscall.EIO)
		r.wantErr(r.store.Directories()[0].Err, syscall.EIO)
		for _, topic := range []string{"a1", "new1", "new2"} {
			r.fill(r.log(topic), 1, 1)
		}
		select {
		case <-r.store.Failed():
			t.Fatal("the store failed with a directory left")
		default:
		}
	}, "/a", "/b")
}

func TestDiscard(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.open()
		kept, stray := r.fill(r.log("kept"), 1, 1), r.fill(r.log("stray"), 2, 1)
		r.fill(r.log("deleted"), 3, 1)
		for _, log := range r.restart().store.Logs() {
			if log.Topic != "kept" {
				log.Discard(log.Topic == "deleted")
			}
		}
		r.restart().wantContent(r.log("kept"), kept)
		equal(t, "logs", len(r.files("/a", "-0")), 1)
		equal(t, "deleted directories", len(r.files("/a", ".deleted")), 0)
		equal(t, "set aside", string(r.readFile(r.files(r.files("/a", ".stray")[0], ".log")[0])), string(stray))
		holds, err := segstore.HoldsLogs(r.disk, "/a")
		r.must(err)
		equal(t, "holds logs", holds, true)
	})
}

func TestRemoveAndMakeAgain(t *testing.T) {
	for _, interlude := range []func(*rig){(*rig).close, func(r *rig) { r.cutPower() }} {
		scenario(t, func(t *testing.T, r *rig) {
			r.topic.FlushMessages = 1
			name := strings.Repeat("t", 249)
			old := r.open().log(name)
			r.must(send(old, sequenced(1, 0, 0, 3).Bytes()).Err)
			pass(checkpointInterval)
			old.Discard(true)
			r.wantErr(send(old, plain(1).Bytes()).Err, segstore.ErrRemoved)
			r.wantErr(old.DeleteBefore(1), segstore.ErrRemoved)
			successor := segstore.Key{Topic: name, TopicID: uuid.New()}
			again := send(r.logOf(successor), sequenced(1, 0, 0, 3).Bytes())
			old.Discard(true)
			synctest.Wait()
			interlude(r)
			r.open().wantContent(r.logOf(successor), again.Batch)
			equal(t, "logs", len(r.store.Directories()[0].Logs), 1)
		})
	}
}

func TestRangeOutlivesItsFile(t *testing.T) {
	for _, remove := range []func(*rig, *segstore.Log){
		func(_ *rig, log *segstore.Log) { log.Discard(true) },
		func(r *rig, log *segstore.Log) { r.must(log.DeleteBefore(1)) },
	} {
		scenario(t, func(t *testing.T, r *rig) {
			log := r.open().log("t")
			stored := r.fill(log, 1, 100_000)
			records, _, err := log.Read(segstore.Query{Limit: 1, AtLeastOne: true})
			r.must(err)
			remove(r, log)
			pass(retentionInterval)
			before := r.space().Free
			got, err := drain(records)
			r.must(err)
			synctest.Wait()
			equal(t, "the bytes are intact", string(got) == string(stored), true)
			equal(t, "releasing frees the space", r.space().Free-before >= int64(len(stored)), true)
		})
	}
}

func TestDeleteBeforePastTheEnd(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) { r.wantErr(r.open().log("t").DeleteBefore(1), segstore.ErrOutOfRange) })
}

func TestManyLogsShareOneSync(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const logs = 300
		r.open()
		for i := range logs {
			r.fill(r.log(fmt.Sprint(i)), 1, 1)
		}
		r.on("-0/", always(syscall.EIO), memdisk.Sync)
		pass(checkpointInterval)
		r.cutPower().open()
		for i := range logs {
			equal(t, "end", r.log(fmt.Sprint(i)).End(), 1)
		}
	})
}

func TestIndexOfManyChunks(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		const batches = 2700
		r.broker.Storage.IndexCacheBytes = 10_000
		log := r.open().log("t")
		var stored []byte
		for range 3 {
			stored = append(stored, r.fill(log, batches/3, 2100)...)
			pass(checkpointInterval)
		}
		size := len(stored) / batches
		for range 2 {
			for i := range batches / 10 {
				offset := i * 1013 % batches
				query := segstore.Query{Offset: int64(offset), Limit: batches, AtLeastOne: true, MayBlock: true}
				got, _, err := read(log, query)
				r.must(err)
				equal(t, "the right batch", string(got) == string(stored[offset*size:][:size]), true)
			}
			log = r.kill().open().log("t")
		}
	})
}

func TestCallsFromEventLoopsNeverWait(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.fill(r.open().log("t"), 3, 5000)
		log, query := r.restart().log("t"), segstore.Query{Offset: 1, Limit: 3, MaxBytes: 1 << 20}
		r.disk.Intercept(func(op memdisk.Op) error { t.Errorf("waited for %v", op); return nil })
		_, _, err := read(log, query)
		r.wantErr(err, segstore.ErrWouldBlock)
		equal(t, "settled", log.TryAppend([]*segstore.Append{{Batch: plain(1).Bytes()}}, 0, now()), 0)
		r.disk.Intercept(nil)
		_, err = readAll(log)
		r.must(err)
		_, _, err = read(log, query)
		r.must(err)
		r.disk.Evict()
		_, _, err = read(log, query)
		r.wantErr(err, segstore.ErrWouldBlock)
	})
}
