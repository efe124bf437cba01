package tier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/internal/tier/objects/objectstest"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

func bytesOf(t *testing.T, records disk.Range, err error) []byte {
	t.Helper()
	must(t, err)
	defer records.Release()
	data := make([]byte, records.Length)
	if n, err := records.File.ReadAt(data, records.Position); n < len(data) {
		t.Fatal(err)
	}
	return data
}

func oneBatch(offset int64, aborts *[]segstore.Abort) segstore.Query {
	return segstore.Query{Offset: offset, Limit: math.MaxInt64, AtLeastOne: true, MayBlock: true, Aborts: aborts}
}

// expectBatch compares the batch that holds an offset, and whether it is aborted. It returns the offset after it.
func (r *rig) expectBatch(offset int64) int64 {
	r.t.Helper()
	var got, want []segstore.Abort
	records, _, err := r.history.AwaitRead(r.t.Context(), oneBatch(offset, &got))
	stored := bytesOf(r.t, records, err)
	records, _, err = r.whole.Read(oneBatch(offset, &want))
	b := batch.View(bytesOf(r.t, records, err))
	covers := func(a segstore.Abort) bool {
		return a.ProducerID == b.ProducerID() && a.First <= offset && offset <= a.Marker
	}
	if !bytes.Equal(stored, b) || slices.ContainsFunc(got, covers) != slices.ContainsFunc(want, covers) {
		r.t.Fatalf("offset %d differs in the store; its aborts are %v, want %v", offset, got, want)
	}
	if epoch, _ := r.history.EpochAt(offset); epoch != b.LeaderEpoch() {
		r.t.Fatalf("offset %d has epoch %d, want %d", offset, epoch, b.LeaderEpoch())
	}
	return b.NextOffset()
}

func (r *rig) expectAll() {
	r.t.Helper()
	for offset := r.history.Pointer().Start; offset < r.history.Pointer().End; {
		offset = r.expectBatch(offset)
	}
}

func (r *rig) expectSearch(timestamp int64) {
	r.t.Helper()
	records, pointer := batch.NewValidator(1<<20), r.history.Pointer()
	got, err := r.history.Search(r.t.Context(), timestamp, pointer.End, records)
	must(r.t, err)
	want, err := r.whole.SearchFrom(pointer.Start, timestamp, pointer.End, records)
	if must(r.t, err); (got == nil) != (want == nil) || got != nil && *got != *want {
		r.t.Fatalf("time %d is at %v, want %v", timestamp, got, want)
	}
}

func (r *rig) stored(suffix string) (names []string) {
	for _, object := range r.store.Objects("") {
		if strings.HasSuffix(object.Name, suffix) {
			names = append(names, object.Name)
		}
	}
	return names
}

func (r *rig) expectNoGarbage() {
	r.t.Helper()
	want := r.history.list.Load().objectsBelow(math.MaxInt64)
	if slices.Sort(want); !slices.Equal(r.stored(""), want) || r.store.Unfinished() > 0 {
		r.t.Fatalf("the store has %q and %d unfinished uploads, want %q", r.stored(""), r.store.Unfinished(), want)
	}
}

func (r *rig) takeRandomStep() {
	switch producer := r.random.Int64N(4); r.random.IntN(12) {
	case 0, 1:
		r.end(producer+1, r.random.IntN(2) == 0)
	case 2:
		must(r.t, r.log.Seal())
	case 3:
		r.tend()
	case 4:
		must(r.t, r.log.DeleteBefore(r.history.Pointer().Reach()))
	case 5:
		faults := []objectstest.Faults{{}, {}, {Down: true}, {Throttled: 0.3}, {FailAfter: 0.3}, {Stuck: 0.3}}
		r.store.SetFaults(faults[r.random.IntN(len(faults))])
		r.refuse = r.random.IntN(6) == 0
	case 6:
		if producer == 0 {
			r.elect()
		} else if start := r.random.Int64N(r.log.Stable()/2 + 1); producer == 1 { // as DeleteRecords does
			must(r.t, errors.Join(r.commit(r.t.Context(), meta.TierPointer{Start: start}), r.log.DeleteBefore(start)))
		}
	default:
		r.write(producer, 1+r.random.IntN(3), r.random.IntN(3000))
		time.Sleep(20 * time.Millisecond)
	}
}

func TestWhateverFailsTheStoreEndsWithTheLogAndNothingElse(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, began := newRig(t, seed), time.Now().UnixMilli()
				for range 200 {
					r.takeRandomStep()
				}
				r.store.SetFaults(objectstest.Faults{})
				r.refuse = false
				for producer := range int64(4) {
					r.end(producer+1, false)
				}
				r.uploadAll()
				r.tend()
				r.expectNoGarbage()
				r.elect()
				r.expectAll()
				for range 10 {
					r.expectSearch(began - 1000 + r.random.Int64N(time.Now().UnixMilli()-began+1000))
				}
			})
		})
	}
}

func TestAnOpenTransactionHoldsItsSegmentBack(t *testing.T) {
	r := newRig(t, 1)
	r.write(1, 1, 1)
	must(t, r.log.Seal())
	if r.tend(); r.history.Pointer().End != 0 {
		t.Fatal("an undecided record was uploaded")
	}
	r.end(1, false)
	if r.tend(); r.history.Pointer().End != 1 {
		t.Fatalf("the pointer is %+v", r.history.Pointer())
	}
	r.expectAll() // the marker is local, and the abort in the store
}

func TestALongHistoryGoesIntoPagesWhichRetentionDeletes(t *testing.T) {
	r := newRig(t, 1)
	for range 2*pageSegments + 10 {
		r.write(0, 1, 1)
		must(t, r.log.Seal())
	}
	r.uploadAll()
	if r.elect(); len(r.stored(pageSuffix)) != 2 {
		t.Errorf("the pages are %q", r.stored(pageSuffix))
	}
	r.expectAll()
	size, _ := r.history.Size()
	r.topic.Config["retention.bytes"] = fmt.Sprint(size / 4)
	r.tend()
	r.expectNoGarbage()
	if left, _ := r.history.Size(); left < size/4 || left > size/4+200 || len(r.stored(pageSuffix)) != 1 {
		t.Errorf("%d bytes of %d are left, in the pages %q", left, size, r.stored(pageSuffix))
	}
	r.elect()
	r.expectAll()
	if _, _, err := r.history.AwaitRead(t.Context(), oneBatch(0, nil)); !errors.Is(err, segstore.ErrOutOfRange) {
		t.Errorf("a deleted offset gives %v", err)
	}
}

func TestAMissingOrDamagedObjectIsAnErrorThatNamesIt(t *testing.T) {
	for _, suffix := range []string{recordsSuffix, indexSuffix, listSuffix} {
		for want, harm := range map[error]func(*objectstest.Memory, string){
			objects.ErrMissing: func(store *objectstest.Memory, name string) { store.Remove(name) },
			disk.ErrCorrupt: func(store *objectstest.Memory, name string) {
				store.Damage(name, func(content []byte) []byte { content[len(content)-5] ^= 1; return content })
			},
		} {
			r := newRig(t, 1)
			r.write(0, 2, 100)
			r.uploadAll()
			r.elect()
			name := r.stored(suffix)[0]
			harm(r.store, name)
			_, _, err := r.history.AwaitRead(t.Context(), oneBatch(0, nil))
			if !errors.Is(err, want) || !strings.Contains(r.tier.Status(), path.Base(name)) {
				t.Errorf("%s gives %v and the status %q, want %v", name, err, r.tier.Status(), want)
			}
			before := r.stored("")
			if r.tend(); !slices.Equal(r.stored(""), before) {
				t.Errorf("without %s, a leader has left %q of %q", name, r.stored(""), before)
			}
		}
	}
}

func TestAReadNeverWaitsAndReadsAheadWithinTheCacheAndTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cacheBytes, rate = 16 << 20, 10 << 20
		r := newRig(t, 1, fmt.Sprint("klamm.tier.cache.bytes=", cacheBytes), fmt.Sprint("remote.log.manager.fetch.max.bytes.per.second=", rate),
			fmt.Sprint("remote.log.manager.copy.max.bytes.per.second=", rate))
		for range 30 {
			r.write(0, 1, 1_000_000)
		}
		began := time.Now()
		if r.uploadAll(); time.Since(began) < 2*time.Second {
			t.Errorf("30 MB went up in %v", time.Since(began))
		}
		began = time.Now()
		for offset := int64(0); offset < r.log.End(); {
			asked := time.Now()
			records, _, err := r.history.Read(oneBatch(offset, nil))
			if time.Since(asked) > 0 || r.tier.Stats().CacheBytes > cacheBytes {
				t.Fatalf("a read took %v, with %+v", time.Since(asked), r.tier.Stats())
			}
			if records.Release(); errors.Is(err, ErrDownloading) {
				<-r.woken
				continue
			}
			offset = r.expectBatch(offset)
			synctest.Wait()
		}
		stats := r.tier.Stats()
		if time.Since(began) < 2*time.Second || stats.DownloadedBytes > 31_000_000 || stats.CacheHits < 30 {
			t.Errorf("30 MB came down in %v, with %+v", time.Since(began), stats)
		}
		time.Sleep(2 * idleCacheTime)
		r.expectBatch(0)
		if time.Sleep(time.Minute); r.tier.Stats().CacheBytes/1_000_000 != 8 {
			t.Errorf("one read has left %d bytes in the cache, want its block and the next", r.tier.Stats().CacheBytes)
		}
	})
}

func TestADeposedLeaderDeletesNothingOfItsSuccessor(t *testing.T) {
	r := newRig(t, 1)
	r.write(0, 1, 1)
	r.uploadAll()
	deposed := r.history
	r.elect()
	r.write(0, 1, 1)
	r.uploadAll()
	for _, swept := range []sweepMark{deposed.swept, {}} {
		deposed.swept, r.refuse = swept, true
		deposed.Tend(t.Context(), Leader{0, r.topic, r.settings.Topic(r.topic.Config), func(context.Context, meta.TierPointer) error {
			return errors.New("fenced")
		}})
	}
	r.elect()
	r.expectAll()
}

func TestADeposedLeadersUploadReplacesNothingOfItsSuccessor(t *testing.T) {
	r, diverged := newRig(t, 1), newRig(t, 2)
	diverged.write(0, 1, 1)
	must(t, diverged.log.Seal())
	deposed := r.tier.NewHistory(r.topic, 0, diverged)
	r.elect()
	r.write(0, 1, 1)
	r.uploadAll()
	deposed.Tend(t.Context(), Leader{0, r.topic, r.settings.Topic(r.topic.Config), func(context.Context, meta.TierPointer) error {
		return errors.New("fenced")
	}})
	if stored := r.stored(recordsSuffix); len(stored) != 2 {
		t.Errorf("the two uploads have left %q", stored)
	}
	r.elect()
	r.expectAll()
}

func TestOnlyTheFoldersOfEndedTiersAreDeletedAndOnlyWhatABrokerNamed(t *testing.T) {
	r := newRig(t, 1)
	r.write(0, 1, 1)
	r.uploadAll()
	before, note := len(r.stored("")), r.history.folder+"notes.txt"
	must(t, r.tier.put(t.Context(), note, []byte("mine")))
	for cluster, id := range map[string]uuid.UUID{"one": r.topic.ID, "two": r.topic.Tier.ID} {
		if deleted, err := r.tier.deleteFolders(t.Context(), cluster, []uuid.UUID{id}); deleted > 0 || err != nil {
			t.Errorf("cluster %s has deleted %d objects: %v", cluster, deleted, err)
		}
	}
	deleted, err := r.tier.deleteFolders(t.Context(), "one", []uuid.UUID{r.topic.Tier.ID})
	if must(t, err); deleted != before || !slices.Equal(r.stored(""), []string{note}) {
		t.Errorf("%d of %d objects are deleted, and %q are left", deleted, before, r.stored(""))
	}
}

func TestObjectsOutlastAJumpOfTheClockAndGoOnlyAfterTheStartIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		r := newRig(t, 1, fmt.Sprint("log.retention.ms=", day.Milliseconds()))
		r.write(0, 1, 1)
		r.uploadAll()
		expect := func(when string, start int64, objects int) {
			t.Helper()
			if got := r.history.Pointer().Start; got != start || len(r.stored(recordsSuffix)) != objects {
				t.Fatalf("%s the start is %d, and the store has %q", when, got, r.stored(""))
			}
		}
		for _, by := range []time.Duration{365 * day, 0, -365 * day, 0} {
			r.jumped.Store(int64(by))
			r.tend()
			expect(fmt.Sprint("with the clock off by ", by), 0, 1)
		}
		r.jumped.Store(int64(365 * day))
		r.tend()
		time.Sleep(time.Hour)
		r.history.Tend(t.Context(), Leader{r.epoch, r.topic, r.settings.Topic(r.topic.Config), func(context.Context, meta.TierPointer) error {
			return errors.New("fenced")
		}})
		expect("without the controller", 0, 1)
		r.tend()
		expect("once the jump has lasted", 1, 0)
	})
}

func TestALogIsSyncedBeforeItIsUploaded(t *testing.T) {
	r := newRig(t, 1)
	r.write(0, 1, 1)
	must(t, r.log.Seal())
	if r.tend(); r.history.Pointer().End != 1 || r.log.Synced() != 1 {
		t.Errorf("the pointer is %+v, and the log is synced up to %d", r.history.Pointer(), r.log.Synced())
	}
}

func TestALogDisagreesWithAStoreThatHasMoreOrOtherRecords(t *testing.T) {
	r := newRig(t, 1)
	r.write(0, 1, 1)
	r.epoch = 2
	r.write(0, 1, 1)
	for pointer, want := range map[meta.TierPointer]bool{
		{End: 1, LastEpoch: 0}: false, {End: 2, LastEpoch: 2}: false, {End: 2, LastEpoch: 1}: true, {End: 3, LastEpoch: 2}: true,
	} {
		if Disagrees(r.log, pointer) != want {
			t.Errorf("a log of the epochs 0 and 2 disagrees with %+v: want %t", pointer, want)
		}
	}
}

func FuzzStampOf(f *testing.F) {
	f.Add(stamp{3, 4}.newName("a/b/", 5) + listSuffix)
	f.Add("a/b/notes.txt")
	f.Fuzz(func(t *testing.T, name string) {
		if s, ok := stampOf(name); ok {
			if again, ok := stampOf(s.newName("", 0) + recordsSuffix); !ok || again != s {
				t.Errorf("%q gives %v, and then %v", name, s, again)
			}
		}
	})
}

func FuzzTopicFolder(f *testing.F) {
	f.Add("cluster/" + uuid.New().String() + ".orders.eu/")
	f.Add("cluster/notes/")
	f.Fuzz(func(t *testing.T, folder string) {
		if id, topic, ok := parseTopicFolder(folder); ok {
			written := path.Dir(path.Clean(partitionFolder("cluster", id, topic, 0)))
			if again, short, ok := parseTopicFolder(written); !ok || again != id || short != shortName(topic) {
				t.Errorf("%q gives %v and %q, and then %v and %q", folder, id, topic, again, short)
			}
		}
	})
}
