package segstore_test

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/segstore"
)

// rotting is an open log in which the record at each offset has that offset for its timestamp. Each batch has two.
type rotting struct {
	*rig
	log, twin *segstore.Log
	// stored is what was written, and rotten what the segment holds now.
	stored, rotten []byte
}

// newRotting has small batches, which share a span of the index, around a large one, which has its own.
func newRotting(r *rig) rotting {
	r.broker.Storage.ScrubBytesPerSecond = quickScrub
	x := rotting{rig: r, log: r.open().log("t"), twin: r.log("u")}
	for i, size := range []int{1, 1, 1, 5000, 1, 1} {
		records := []batchtest.Record{{}, {Value: make([]byte, size), TimestampDelta: 1}}
		a := send(x.log, batchtest.Batch{
			ProducerID: 1, Sequence: int32(2 * i), Timestamp: x.log.End(), Records: records,
		}.Bytes())
		r.must(a.Err)
		x.stored = append(x.stored, a.Batch...)
	}
	r.must(errors.Join(x.twin.AppendCopy(x.stored, anyEpoch, now()), x.log.Sync()))
	return x
}

// rot changes the device under a file that holds what was written.
func (x rotting) rot(file string) {
	x.must(x.disk.SyncAll("/"))
	for at, b := range x.rotten {
		if mask := b ^ x.stored[at]; mask != 0 {
			x.must(x.disk.Flip(file, int64(at), mask))
		}
	}
	x.disk.Evict()
}

func (x rotting) intact() bool { return bytes.Equal(x.rotten, x.stored) }

// succeeded allows no failure but damage that is there.
func (x rotting) succeeded(err error) bool {
	x.t.Helper()
	if err != nil && !x.intact() {
		x.wantErr(err, disk.ErrCorrupt)
		return false
	}
	x.must(err)
	return true
}

// checkReads wants the right bytes of the file, rotten or not: a fetch leaves checksums to its client.
func (x rotting) checkReads(read func(segstore.Query) (disk.Range, bool, error)) {
	start := 0
	for _, b := range split(x.stored) {
		for offset := b.BaseOffset(); offset < b.NextOffset(); offset++ {
			for limit, end := range map[int64]int{b.NextOffset(): start + len(b), x.log.End(): len(x.stored)} {
				records, _, err := read(segstore.Query{Offset: offset, Limit: limit, MaxBytes: int64(len(x.stored)), MayBlock: true})
				got := [2]int64{records.Position, records.Position + records.Length}
				if records.Release(); x.succeeded(err) {
					equal(x.t, fmt.Sprintf("the range from offset %d to %d", offset, limit), got, [2]int64{int64(start), int64(end)})
				}
			}
		}
		start += len(b)
	}
}

func (x rotting) checkSearches(search func(from, timestamp, limit int64, records *batch.Validator) (*segstore.Match, error)) {
	validator := batch.NewValidator(1 << 20)
	for offset := range x.log.End() {
		if match, err := search(0, offset, x.log.End(), validator); x.succeeded(err) &&
			(match == nil || *match != segstore.Match{Offset: offset, Timestamp: offset}) {
			x.t.Fatalf("a search for time %d finds %+v", offset, match)
		}
	}
}

func (x rotting) checkScan() {
	var seen []byte
	_, err := x.log.Scan(0, x.log.End(), func(b batch.View) error { seen = append(seen, b...); return nil })
	equal(x.t, "the scan succeeds", x.succeeded(err), x.intact())
	equal(x.t, "the scan shows only what was written", bytes.HasPrefix(x.stored, seen), true)
}

// checkExcerpts also stands for compacted logs, since an excerpt may have gaps as they do.
func (x rotting) checkExcerpts() {
	if excerpt, err := x.log.NewExcerpt(0, x.rotten, nil); x.succeeded(err) {
		excerpt.Discard()
	}
	excerpt, err := x.log.NewExcerpt(0, x.stored, nil)
	x.must(err)
	defer excerpt.Discard()
	x.rot(x.files("/a/tier.cache", "")[0])
	x.checkReads(excerpt.Read)
	x.checkSearches(excerpt.Search)
}

func (x rotting) checkTruncation(offset int64) {
	if !x.succeeded(x.log.Truncate(offset)) {
		x.checkScrub()
		x.must(x.log.Truncate(offset))
	}
	equal(x.t, "the end after a truncation", x.log.End(), offset-offset%2)
}

func (x rotting) checkScrub() {
	pass(scrubPass + time.Second)
	equal(x.t, "the scrub finds nothing", len(x.log.Damage()) == 0, x.intact())
	for range len(split(x.stored)) {
		if len(x.log.Damage()) > 0 {
			x.must(mendFrom(x.log, x.twin))
			pass(scrubPass + time.Second)
		}
	}
	x.wantContent(x.log, x.stored)
}

func TestARottenGapHidesNoRecords(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log := r.open().log("t")
		r.must(log.AppendCopy(batch.Gap(0, 2, 0), anyEpoch, now()))
		r.fill(log, 1, 1)
		r.must(errors.Join(log.Sync(), r.disk.Flip(r.segments("t")[0], 26, 0x30))) // its last offset
		r.disk.Evict()
		_, err := log.EmptyFrom(0)
		r.wantErr(err, disk.ErrCorrupt)
		pass(time.Second)
		r.wantDamageAt(log, 0)
	})
}

func TestRotCannotMoveTheLastBatchOfASpanIntoTheGapBeforeIt(t *testing.T) {
	for _, size := range []int{1, 5000} {
		scenario(t, func(_ *testing.T, r *rig) {
			log := r.open().log("t")
			stored := batchtest.Batch{Records: []batchtest.Record{{Value: make([]byte, size)}}}.Bytes()
			binary.BigEndian.PutUint64(stored, 6)
			excerpt, err := log.NewExcerpt(0, stored, nil) // which has gaps as a compacted log does
			r.must(err)
			defer excerpt.Discard()
			r.must(errors.Join(r.disk.SyncAll("/"), r.disk.Flip(r.files("/a/tier.cache", "")[0], 7, 2)))
			r.disk.Evict()
			_, err = excerpt.Search(0, 0, excerpt.End(), batch.NewValidator(1<<20))
			r.wantErr(err, disk.ErrCorrupt)
		})
	}
}

func TestASearchHasThePlaceOfItsFailureChecked(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		log := r.open().log("t")
		size := len(r.fill(log, 8, 1<<20))
		pass(time.Second)
		r.fill(log, 1, 1)
		r.must(errors.Join(log.Sync(), r.disk.Flip(r.segments("t")[0], int64(size+batch.HeaderSize), 1)))
		r.disk.Evict()
		_, err := log.Search(now(), log.End(), batch.NewValidator(1<<20))
		r.wantErr(err, disk.ErrCorrupt)
		pass(time.Second)
		r.wantDamageAt(log, 8)
	})
}

// FuzzRot changes a segment under its open log. Whatever reads it must then be right, or name the damage.
func FuzzRot(f *testing.F) {
	const small, large = 76, 5077 // the sizes of the batches
	for _, start := range []int{0, small, 3 * small, 3*small + large} {
		// The offset, the length, the epoch, the last offset, the two timestamps and a record.
		for _, field := range []int{7, 8, 11, 15, 26, 34, 42, 63} {
			f.Add(uint16(start+field), []byte{4}, uint8(0))
		}
		f.Add(uint16(start+7), []byte{2}, uint8(7))
		f.Add(uint16(start+26), []byte{0x30}, uint8(4))
	}
	f.Add(uint16(0), []byte{}, uint8(0))
	f.Add(uint16(small-5), slices.Repeat([]byte{0xff}, 2*small), uint8(0))
	f.Fuzz(func(t *testing.T, at uint16, masks []byte, cut uint8) {
		scenario(t, func(_ *testing.T, r *rig) {
			x := newRotting(r)
			equal(r.t, "the size of the segment", len(x.stored), 5*small+large)
			x.rotten = bytes.Clone(x.stored)
			rest := x.rotten[int(at)%len(x.rotten):]
			subtle.XORBytes(rest, rest, masks)
			x.rot(x.segments("t")[0])
			x.checkReads(x.log.Read)
			x.checkSearches(x.log.SearchFrom)
			x.checkScan()
			x.checkExcerpts()
			if offset := int64(cut) % x.log.End(); offset > 0 {
				x.checkTruncation(offset)
			} else {
				x.checkScrub()
			}
		})
	})
}
