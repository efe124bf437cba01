package segstore_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/segstore"
)

// rotting is an open log in which the record at each offset has that offset for its timestamp.
type rotting struct {
	*rig
	log, twin *segstore.Log
	stored    []byte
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

// flip changes the device under the log, and returns what the segment then holds.
func (x rotting) flip(at int, masks []byte) []byte {
	rotten, file := bytes.Clone(x.stored), x.segments("t")[0]
	for i, mask := range masks[:min(len(masks), len(rotten)-at)] {
		rotten[at+i] ^= mask
		x.must(x.disk.Flip(file, int64(at+i), mask))
	}
	x.disk.Evict()
	return rotten
}

// succeeded allows no failure but damage.
func (x rotting) succeeded(err error) bool {
	x.t.Helper()
	if err != nil {
		x.wantErr(err, disk.ErrCorrupt)
	}
	return err == nil
}

func (x rotting) checkReadsAndSearches() {
	validator := batch.NewValidator(1 << 20)
	for offset := range x.log.End() {
		// A fetch leaves checksums to its client.
		data, _, err := read(x.log, segstore.Query{Offset: offset, Limit: x.log.End(), AtLeastOne: true, MayBlock: true})
		if x.succeeded(err) && len(data) < batch.HeaderSize {
			x.t.Fatalf("a read at offset %d gives %d bytes", offset, len(data))
		}
		if match, err := x.log.Search(offset, x.log.End(), validator); x.succeeded(err) &&
			(match == nil || *match != segstore.Match{Offset: offset, Timestamp: offset}) {
			x.t.Fatalf("a search for time %d finds %+v", offset, match)
		}
	}
}

func (x rotting) checkScan(intact bool) {
	var seen []byte
	_, err := x.log.Scan(0, x.log.End(), func(b batch.View) error { seen = append(seen, b...); return nil })
	equal(x.t, "the scan succeeds", x.succeeded(err), intact)
	equal(x.t, "the scan shows only what was written", bytes.HasPrefix(x.stored, seen), true)
}

func (x rotting) checkExcerpt(batches []byte) {
	excerpt, err := x.log.NewExcerpt(0, batches, nil)
	if !x.succeeded(err) {
		return
	}
	defer excerpt.Discard()
	records, _, err := excerpt.Read(segstore.Query{Limit: excerpt.End(), MaxBytes: 1 << 20, MayBlock: true})
	x.must(err)
	data, err := drain(records)
	equal(x.t, "the excerpt is whole", err == nil && bytes.Equal(data, batches), true)
}

func (x rotting) checkTruncation(offset int64) {
	if !x.succeeded(x.log.Truncate(offset)) {
		x.checkScrub(false)
		x.must(x.log.Truncate(offset))
	}
	equal(x.t, "the end after a truncation", x.log.End(), offset-offset%2) // each batch has two records
}

func (x rotting) checkScrub(intact bool) {
	pass(scrubPass + time.Second)
	equal(x.t, "the scrub finds nothing", len(x.log.Damage()) == 0, intact)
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
			rotten := x.flip(int(at)%len(x.stored), masks)
			x.checkReadsAndSearches()
			x.checkScan(bytes.Equal(rotten, x.stored))
			x.checkExcerpt(rotten)
			if offset := int64(cut) % x.log.End(); offset > 0 {
				x.checkTruncation(offset)
			} else {
				x.checkScrub(bytes.Equal(rotten, x.stored))
			}
		})
	})
}
