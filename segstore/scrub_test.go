package segstore_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/segstore"
)

// At quickScrub a pass begins every scrubPass.
const quickScrub, scrubPass = 8 << 30, 4 * time.Second

// scrubbed is threeFiles with the scrub on, and a sound twin of the log under the name u.
func scrubbed(r *rig) (log, twin *segstore.Log, stored []byte) {
	stored = threeFiles(r)
	r.broker.Storage.ScrubBytesPerSecond = quickScrub
	log, twin = r.open().log("t"), r.log("u")
	r.must(twin.AppendCopy(stored, anyEpoch, now()))
	return log, twin, stored
}

func (r *rig) wantDamageAt(log *segstore.Log, offsets ...int64) {
	r.t.Helper()
	var found []int64
	for _, d := range log.Damage() {
		found = append(found, d.From)
	}
	equal(r.t, "damaged offsets", fmt.Sprint(found), fmt.Sprint(offsets))
}

func mendFrom(log, twin *segstore.Log) error {
	d := log.Damage()[0]
	return log.Mend(d, twin.ReadStretch(d.From, d.To))
}

func TestTheScrubFindsEveryFlippedByteAndATwinMendsIt(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log, twin, stored := scrubbed(r)
		size := len(stored) / 9
		for at := range 3 * size {
			index := 3*(at%3) + at/size // of each file, each of its batches
			r.wantContent(log, stored)  // which leaves it in the page cache, where the flip does not show
			r.must(r.disk.Flip(r.segments("t")[index/3], int64(at), 1<<(at%8)))
			pass(scrubPass + time.Second)
			r.wantDamageAt(log, int64(index))
			r.must(mendFrom(log, twin))
			r.wantDamageAt(log)
			r.disk.Evict()
		}
		r.wantContent(r.cutPower().open().log("t"), stored)
	})
}

func TestThePageCacheMendsWhatOnlyTheDeviceHasLost(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log, _, stored := scrubbed(r)
		r.wantContent(log, stored)
		r.must(r.disk.Flip(r.segments("t")[0], 90, 1))
		pass(scrubPass)
		log.Suspect(0) // a look through the cache must not clear it
		pass(time.Second)
		r.wantDamageAt(log, 0)
		r.must(mendFrom(log, log))
		r.wantContent(r.cutPower().open().log("t"), stored)
	})
}

func TestTheScrubFindsWhatIsGone(t *testing.T) {
	for name, c := range map[string]struct {
		harm   func(*rig)
		from   int64
		mended bool
	}{
		"a shortened file": {func(r *rig) { r.must(r.disk.Shorten(r.segments("t")[1], 200)) }, 4, true},
		"a missing file":   {func(r *rig) { r.must(r.disk.Remove(r.segments("t")[1])) }, 3, false},
		"a bad sector":     {func(r *rig) { r.on(r.segments("t")[1], always(syscall.EIO), memdisk.Read) }, 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				log, twin, _ := scrubbed(r)
				c.harm(r)
				pass(scrubPass)
				r.wantDamageAt(log, c.from)
				equal(t, "mended", mendFrom(log, twin) == nil, c.mended)
				r.fill(log, 1, 1) // neither the log nor its directory is offline
			})
		})
	}
}

func TestReadersHaveWhatTheyStumbleOnChecked(t *testing.T) {
	reading := func(log *segstore.Log) error {
		_, _, err := read(log, segstore.Query{Offset: 5, Limit: 9, MaxBytes: 1000, MayBlock: true})
		return err
	}
	scanning := func(log *segstore.Log) error {
		_, err := log.Scan(0, 9, func(batch.View) error { return nil })
		return err
	}
	flip := func(at int64) func(*rig) {
		return func(r *rig) { r.must(r.disk.Flip(r.segments("t")[1], at, 1)) }
	}
	for name, c := range map[string]struct {
		harm    func(*rig)
		stumble func(*segstore.Log) error
	}{
		"a fetch steps over an offset": {flip(7), reading},
		"a fetch meets a short file":   {func(r *rig) { r.must(r.disk.Shorten(r.segments("t")[1], 10)) }, reading},
		"a fetch meets a bad sector":   {func(r *rig) { r.on(r.segments("t")[1], always(syscall.EIO), memdisk.Read) }, reading},
		"a scan meets an epoch":        {flip(15), scanning},
		"a scan meets a record":        {flip(90), scanning},
		"a truncation meets a header":  {flip(16), func(log *segstore.Log) error { return log.Truncate(4) }},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, r *rig) {
				threeFiles(r)
				log := r.open().log("t")
				c.harm(r)
				r.disk.Evict()
				r.wantErr(c.stumble(log), disk.ErrCorrupt)
				pass(time.Second)
				r.wantDamageAt(log, 3)
				r.must(log.Err())
			})
		})
	}
}

func TestReplicasThatAreDamagedInOneSpanMendEachOther(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log, twin, stored := scrubbed(r)
		r.must(twin.Sync())
		r.must(r.disk.Flip(r.segments("t")[0], 90, 1))
		r.must(r.disk.Flip(r.segments("u")[0], int64(len(stored)/9+16), 1))
		r.disk.Evict()
		pass(scrubPass)
		r.must(mendFrom(log, twin))
		r.must(mendFrom(twin, log))
		r.wantContent(log, stored)
		r.wantContent(twin, stored)
	})
}

func TestOnlyTheSameBatchesMend(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log, twin, _ := scrubbed(r)
		r.must(r.disk.Flip(r.segments("t")[0], 90, 1))
		pass(scrubPass)
		d := log.Damage()[0]
		laterEpoch := batch.View(twin.ReadStretch(d.From, d.To))
		laterEpoch.SetLeaderEpoch(1)
		other := batch.View(plain(99).Bytes())
		other.SetLeaderEpoch(0)
		for what, batches := range map[string][]byte{"epoch": laterEpoch, "offset": twin.ReadStretch(1, 4), "content": other} {
			equal(t, "refusal of another "+what, log.Mend(d, batches) != nil, true)
		}
		r.wantDamageAt(log, 0)
	})
}

func TestDamageOutlastsARestartButNotItsSegment(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		scrubbed(r)
		r.must(r.disk.Flip(r.segments("t")[0], 90, 1))
		pass(scrubPass)
		r.broker.Storage.ScrubBytesPerSecond = 0
		log := r.cutPower().open().log("t")
		r.wantDamageAt(log, 0)
		r.must(log.DeleteBefore(3))
		r.wantDamageAt(log)
	})
}

func TestTheScrubKeepsItsRateAndItsPlaceAcrossRestarts(t *testing.T) {
	for name, restart := range map[string]func(*rig){"stops": func(r *rig) { r.restart() }, "kills": func(r *rig) { r.kill().open() }} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				const rate, files = 4 << 10, 12 // each costs 64 s, as a start does 256 times that
				r.topic.SegmentBytes, r.broker.Storage.ScrubBytesPerSecond = 1, rate
				r.broker.Storage.CheckpointInterval, r.broker.Storage.RetentionCheckInterval = time.Hour, time.Hour
				r.fill(r.open().log("t"), files, 10)
				r.restart().must(r.disk.Flip(r.segments("t")[files-1], 65, 1))
				runs := 0
				for ; runs < files && len(r.log("t").Damage()) == 0; runs++ {
					restart(r)
					pass((256 + 4) * 64 * time.Second)
				}
				equal(t, "runs until the last file is reached", runs >= 3 && runs <= 4, true)
			})
		})
	}
}

func TestTheScrubWritesADamagedIdentityAgain(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		_, _, stored := scrubbed(r)
		r.flipBit("/a/t-0/partition.meta", 50)
		pass(scrubPass)
		r.wantContent(r.kill().open().log("t"), stored)
	})
}

// Each change strikes between the scrub's look at the index and its read.
func TestTheScrubTakesNoRaceForDamage(t *testing.T) {
	for name, change := range map[string]func(*rig, *segstore.Log) error{
		"truncation": func(_ *rig, log *segstore.Log) error { return log.Truncate(1) },
		"deletion": func(_ *rig, log *segstore.Log) error {
			defer time.Sleep(time.Second) // for the unlinking
			return log.DeleteBefore(6)
		},
		"a fresh start": func(r *rig, log *segstore.Log) error {
			fresh, err := log.Restart(0, nil)
			fresh.Configure(&r.topic)
			return errors.Join(err, send(fresh, plain(1).Bytes()).Err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				log, _, _ := scrubbed(r)
				raced := false
				r.on(r.segments("t")[0], func() error {
					if !raced {
						raced = true
						r.must(change(r, log))
					}
					return nil
				}, memdisk.Read)
				pass(2 * scrubPass)
				equal(t, "raced", raced, true)
				equal(t, "damage found", r.store.ScrubStats().Found, 0)
			})
		})
	}
}

func TestAPartitionKeepsOneDamagedLogAside(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		stored := threeFiles(r)
		log, key := r.open().log("t"), keyOf("t")
		r.leaveFree(r.broker.Storage.MinFreeBytes + int64(len(stored)) - 1)
		_, err := r.store.Replace(log, key)
		r.wantErr(err, segstore.ErrNoRoom)
		r.wantContent(log, stored)
		r.leaveFree(1 << 30)
		for range 2 {
			_, err = r.store.Replace(r.log("t"), key)
			r.must(err)
			equal(t, "end of the new log", r.log("t").End(), 0)
			r.fill(r.log("t"), 1, 1)
			aside := r.restart().files("/a", ".damaged")
			equal(t, "files aside", len(aside) == 1 && len(r.files(aside[0], ".log")) == 3, true)
		}
		r.must(r.store.DeleteAside(key))
		equal(t, "files aside", len(r.files("/a", ".damaged")), 0)
	})
}

func TestTheScrubsFileOfTheFirstVersionIsRead(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		threeFiles(r)
		r.flipBit(r.segments("t")[2], 90)
		id := r.open().log("t").LogID
		r.close()
		const body = `{"began":"2000-01-01T00:00:00Z","next":{"logId":"ID","offset":3},"damaged":[{"logId":"ID","offset":6}]}`
		r.must(disk.Document{Kind: "scrub", Version: 1}.Store(r.disk, "/a/scrub", json.RawMessage(strings.ReplaceAll(body, "ID", id.String()))))
		r.wantDamageAt(r.open().log("t"), 6)
	})
}

func TestOnlyALossCountsAmongTheErrorsOfADirectRead(t *testing.T) {
	for failure, damaged := range map[syscall.Errno][]int64{syscall.ENODATA: {3}, syscall.EOPNOTSUPP: nil} {
		scenario(t, func(_ *testing.T, r *rig) {
			log, _, _ := scrubbed(r)
			reads := 0 // a second look goes through the page cache, and then to the device
			r.on(r.segments("t")[1], func() error {
				if reads++; reads%2 == 1 {
					return failure
				}
				return nil
			}, memdisk.Read)
			pass(scrubPass)
			equal(t, "the device was read", reads > 0, true)
			r.must(log.Err())
			r.wantDamageAt(log, damaged...)
		})
	}
}

func TestRecoveryDoesNotBelieveAnEpochThatTheNextBatchesContradict(t *testing.T) {
	for name, c := range map[string]struct {
		epochs []int32
		rotten int64
		bits   byte
	}{
		"raised":                    {[]int32{1, 1, 1, 1}, 1, 4},
		"raised in the first":       {[]int32{1, 1, 1}, 0, 4},
		"raised before the last":    {[]int32{1, 1, 1}, 1, 4},
		"raised before a new epoch": {[]int32{1, 1, 2, 2}, 1, 4},
		"lowered after a new epoch": {[]int32{1, 3, 3, 3}, 2, 1},
		"lowered below the old one": {[]int32{2, 3, 3}, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				log, twin := r.open().log("t"), r.log("u")
				stored := withEpochs("v", c.epochs...)
				r.must(errors.Join(log.AppendCopy(stored, anyEpoch, now()), twin.AppendCopy(stored, anyEpoch, now()), log.Sync(), twin.Sync()))
				r.must(r.disk.Flip(r.segments("t")[0], c.rotten*int64(len(stored)/len(c.epochs))+15, c.bits))
				log = r.cutPower().open().log("t")
				equal(t, "last epoch", log.LastEpoch(), c.epochs[len(c.epochs)-1])
				pass(time.Second)
				r.wantDamageAt(log, c.rotten)
				r.must(mendFrom(log, r.log("u")))
				r.wantContent(log, stored)
			})
		})
	}
}

// Epochs 1, 5, 5 with the last lowered look the same as 1, 1, 1 with the second raised.
func TestMendingNeverReplacesSoundRecordsWithOthers(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log, diverged := r.open().log("t"), r.log("u")
		r.must(log.AppendCopy(withEpochs("a", 1, 5, 5), anyEpoch, now()))
		r.must(diverged.AppendCopy(withEpochs("b", 1, 1, 1), anyEpoch, now()))
		r.must(errors.Join(log.Sync(), diverged.Sync()))
		file := r.segments("t")[0]
		r.must(r.disk.Flip(file, int64(len(withEpochs("a", 1, 5))+15), 4))
		log = r.cutPower().open().log("t")
		pass(time.Second)
		r.wantDamageAt(log, 1)
		before := string(r.readFile(file))
		equal(t, "refused", mendFrom(log, r.log("u")) != nil, true)
		equal(t, "the file is as it was", string(r.readFile(file)) == before, true)
	})
}

func TestMendingTrustsNoReplicaThatContradictsSoundRecords(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log, diverged, twin := r.open().log("t"), r.log("u"), r.log("v")
		stored := withEpochs("a", 1, 1, 1)
		r.must(errors.Join(log.AppendCopy(stored, anyEpoch, now()), twin.AppendCopy(stored, anyEpoch, now())))
		r.must(diverged.AppendCopy(withEpochs("b", 1, 1, 1), anyEpoch, now()))
		r.must(log.Sync())
		file := r.segments("t")[0]
		r.must(r.disk.Flip(file, int64(len(withEpochs("a", 1, 1))-1), 4))
		r.disk.Evict()
		log.Suspect(1)
		pass(time.Second)
		r.wantDamageAt(log, 1)
		equal(t, "refused", mendFrom(log, diverged) != nil, true)
		r.wantDamageAt(log, 1)
		r.must(mendFrom(log, twin))
		r.wantContent(log, stored)
	})
}

// withEpochs returns a batch of one value for each leader epoch, from offset 0 on.
func withEpochs(value string, epochs ...int32) (batches []byte) {
	for offset, epoch := range epochs {
		b := batch.View(batchtest.Batch{Timestamp: now(), Records: batchtest.Values(value)}.Bytes())
		b.SetBaseOffset(int64(offset))
		b.SetLeaderEpoch(epoch)
		batches = append(batches, b...)
	}
	return batches
}
