package segstore_test

import (
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

// threeFiles leaves a closed store whose topic t has three files of three batches, and returns the batches.
func threeFiles(r *rig) []byte {
	r.topic.SegmentBytes = 3 * int64(len(plain(100).Bytes()))
	stored := r.fill(r.open().log("t"), 9, 100)
	r.close()
	return stored
}

// wantOffline opens the store, twice, and checks that t is refused and untouched while other logs work.
func (r *rig) wantOffline() {
	r.t.Helper()
	before := r.snapshot("/a/t-0")
	for range 2 {
		log := r.open().log("t")
		r.wantErr(log.Err(), disk.ErrCorrupt)
		r.wantErr(send(log, plain(1).Bytes()).Err, disk.ErrCorrupt)
		r.fill(r.log("other"), 1, 1)
		pass(retentionInterval)
		r.close()
		equal(r.t, "files are kept", maps.Equal(r.snapshot("/a/t-0"), before), true)
	}
}

func TestAnIOErrorAtTheStartDoesNotCostTheCatalog(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		stored := threeFiles(r)
		last := r.segments("t")[2] // gets a torn tail, which a rebuild would take for damage
		r.writeFile(last, append(r.readFile(last), make([]byte, 200)...))
		r.must(r.disk.Remove("/a/clean-stop"))
		r.on("/a/pebble", always(syscall.EIO), memdisk.Sync)
		r.wantErr(r.tryOpen(), syscall.EIO)
		r.disk.Intercept(nil)
		r.wantContent(r.open().log("t"), stored)
	})
}

func TestLosingTheCatalogLosesNoRecord(t *testing.T) {
	everyFile := func(change func(r *rig, name string, data []byte)) func(*rig) {
		return func(r *rig) {
			for name, data := range r.snapshot("/a/pebble") {
				if len(data) > 0 {
					change(r, name, []byte(data))
				}
			}
		}
	}
	rot := func(text string) func(*rig) {
		return everyFile(func(r *rig, name string, data []byte) {
			if strings.Contains(name, text) {
				r.flipBit(name, len(data)/8)
			}
		})
	}
	for name, harm := range map[string]func(*rig){
		"deleted":         func(r *rig) { r.must(r.disk.RemoveAll("/a/pebble")) },
		"halved":          everyFile(func(r *rig, name string, data []byte) { r.writeFile(name, data[:len(data)/2]) }),
		"rotten table":    rot(".sst"),
		"rotten journal":  rot(".log"),
		"rotten manifest": rot("MANIFEST"),
		"no tables":       func(r *rig) { r.must(r.disk.Remove(r.files("/a/pebble", ".sst")[0])) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, r *rig) {
				l := newLedger()
				l.work(r.open())
				l.produce(r.open(), syncedTopic, 5)
				l.produce(r, lazyTopic, 1)
				l.produce(r, trimmedTopic, 5)
				l.close(r)
				harm(r)
				l.audit(r.open())
				l.audit(r.restart())
			})
		})
	}
}

func TestCatalogBehindTheSegments(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		stored := threeFiles(r)
		catalog := r.snapshot("/a/pebble")
		stored = append(stored, r.fill(r.open().log("t"), 5, 100)...)
		r.close()
		r.restore("/a/pebble", catalog)
		r.wantContent(r.open().log("t"), stored)
	})
}

func TestCatalogAheadOfTheSegments(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		threeFiles(r)
		files := r.snapshot("/a/t-0")
		log := r.open().log("t")
		r.fill(log, 5, 100)
		r.must(log.DeleteBefore(10))
		pass(checkpointInterval)
		r.kill().restore("/a/t-0", files)
		r.wantOffline()
	})
}

func TestDamageBelowTheCheckpoint(t *testing.T) {
	for name, harm := range map[string]func(*rig){
		"missing file":    func(r *rig) { r.must(r.disk.Remove(r.segments("t")[1])) },
		"shortened file":  func(r *rig) { r.writeFile(r.segments("t")[2], r.readFile(r.segments("t")[2])[:200]) },
		"rotten identity": func(r *rig) { r.flipBit("/a/t-0/partition.meta", 50) },
		"no identity":     func(r *rig) { r.must(r.disk.Remove("/a/t-0/partition.meta")) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, r *rig) {
				stored := threeFiles(r)
				whole := r.snapshot("/a/t-0")
				harm(r.open().kill())
				r.wantOffline()
				r.restore("/a/t-0", whole)
				r.wantContent(r.open().log("t"), stored)
			})
		})
	}
}

// A start does not read below the checkpoint, so rot there shows only when a read has to step through it.
func TestRotBelowTheCheckpointIsNeverCut(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		stored := threeFiles(r)
		r.flipBit(r.segments("t")[2], 16)
		log := r.open().kill().open().log("t")
		equal(t, "end", log.End(), 9)
		_, _, err := read(log, segstore.Query{Offset: 7, Limit: 9, MaxBytes: 1000, MayBlock: true})
		r.wantErr(err, disk.ErrCorrupt)
		equal(t, "size of the file", len(r.readFile(r.segments("t")[2])), len(stored)/3)
	})
}

func TestRotWithoutACheckpoint(t *testing.T) {
	fields := map[string]int{"offset": 7, "length": 10, "huge length": 8, "magic": 16, "checksum": 18, "record": 90}
	for field, at := range fields {
		for _, index := range []int{0, 5, 7, 8} {
			t.Run(fmt.Sprint(field, " of batch ", index), func(t *testing.T) {
				scenario(t, func(_ *testing.T, r *rig) {
					stored := threeFiles(r)
					file, position := r.segments("t")[index/3], index%3*len(stored)/9+at
					r.flipBit(file, position)
					r.must(r.disk.RemoveAll("/a/pebble"))
					r.wantOffline()
					r.flipBit(file, position)
					r.wantContent(r.open().log("t"), stored)
				})
			})
		}
	}
}

func TestShortTailWithoutACheckpointIsDropped(t *testing.T) {
	for _, lost := range []int{1, 150} {
		scenario(t, func(_ *testing.T, r *rig) {
			stored := threeFiles(r)
			last := r.segments("t")[2]
			r.writeFile(last, r.readFile(last)[:len(stored)/3-lost])
			r.must(r.disk.RemoveAll("/a/pebble"))
			r.wantContent(r.open().log("t"), stored[:len(stored)/9*8])
		})
	}
}

func TestUnfinishedRebuildDoesNotEndangerNewLogs(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		threeFiles(r)
		r.flipBit(r.segments("t")[0], 90)
		r.must(r.disk.RemoveAll("/a/pebble"))
		stored := r.fill(r.open().log("new"), 2, 100)
		r.kill().flipBit(r.segments("new")[0], len(stored)-1) // as a power cut may
		r.wantContent(r.open().log("new"), stored[:len(stored)/2])
	})
}

func TestTopicMadeAgainAfterItsIdentityWasLost(t *testing.T) {
	for range 8 { // the log ids, which order the catalog, are random
		scenario(t, func(_ *testing.T, r *rig) {
			threeFiles(r)
			r.must(r.open().kill().disk.Remove("/a/t-0/partition.meta"))
			r.open().log("t").Discard(true)
			successor := segstore.Key{Topic: "t", TopicID: uuid.New()}
			stored := r.fill(r.logOf(successor), 2, 10)
			r.wantContent(r.restart().logOf(successor), stored)
		})
	}
}

func TestProducerIsForgottenWithFilesThatWereNeverCheckpointed(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		r.topic.SegmentBytes = 1
		log := r.open().log("t")
		r.must(send(log, sequenced(1, 0, 0, 1).Bytes()).Err)
		pass(checkpointInterval)
		r.must(send(log, sequenced(1, 0, 1, 1).Bytes()).Err)
		r.fill(log, 1, 1)
		for _, file := range r.kill().segments("t")[:2] {
			r.must(r.disk.Remove(file))
		}
		r.must(send(r.open().log("t"), sequenced(1, 0, 2, 1).Bytes()).Err)
	})
}

func TestForeignDirectoryIsLeftAlone(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.writeFile("/a/backup-1/notes", []byte("mine"))
		r.writeFile("/a/unfinished-0/partition.meta.tmp", nil)
		equal(t, "notes", string(r.open().readFile("/a/backup-1/notes")), "mine")
		equal(t, "unfinished logs", len(r.files("/a", "unfinished-0")), 0)
	})
}

func TestGivingUpRottenRecordsByHand(t *testing.T) {
	for _, keepOlder := range []bool{true, false} {
		scenario(t, func(_ *testing.T, r *rig) {
			stored := threeFiles(r)
			files, size := r.segments("t"), len(stored)/9
			r.flipBit(files[1], size+90)
			r.must(r.disk.RemoveAll("/a/pebble"))
			r.wantOffline()
			gone, want := files[:2], stored[6*size:]
			if keepOlder {
				r.writeFile(files[1], stored[3*size:4*size])
				gone, want = files[2:], stored[:4*size]
			}
			for _, file := range gone {
				r.must(r.disk.Remove(file))
			}
			r.wantContent(r.open().log("t"), want)
		})
	}
}
