package batch_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

const fuzzLimit = 1 << 16

// FuzzEnvelope feeds whole records fields, as they are and with the right checksums.
func FuzzEnvelope(f *testing.F) {
	f.Add(plain(events(2)...).Bytes())
	f.Add(batchtest.Batch{ProducerID: 7, Transactional: true, Codec: batch.Snappy, Records: events(1)}.Bytes())
	validator := batch.NewValidator(fuzzLimit)
	f.Fuzz(func(t *testing.T, records []byte) {
		checkAdmission(t, validator, batchtest.Resealed(records))
		checkAdmission(t, validator, records)
	})
}

// FuzzPayload puts a sound header before each input, so that it reaches the decoders and the record walk.
func FuzzPayload(f *testing.F) {
	records := append(events(2), batchtest.Record{Key: []byte("k"), Headers: []batchtest.Header{{Key: "h"}}})
	for _, form := range forms() {
		f.Add(uint8(form.codec), uint8(len(records)), form.compress(plain(records...).Message().Records))
	}
	validator := batch.NewValidator(fuzzLimit)
	f.Fuzz(func(t *testing.T, codec, count uint8, payload []byte) {
		checkAdmission(t, validator, withPayload(batch.Codec(codec%5), int32(count), payload))
	})
}

// FuzzStored covers the readers of stored batches. What a mirror copies has been checked only by its checksum.
func FuzzStored(f *testing.F) {
	f.Add([]byte(new(batch.Marker).Batch(1)), int64(0))
	f.Add([]byte(batch.Gap(0, 5, 0)), int64(-1))
	records := append(batchtest.Values("a", "b"), batchtest.Record{Key: []byte("k"), TimestampDelta: 9})
	for _, form := range forms() {
		f.Add(form.encode(records), int64(now+1))
	}
	validator := batch.NewValidator(fuzzLimit)
	f.Fuzz(func(t *testing.T, data []byte, timestamp int64) {
		b := batch.View(batchtest.Resealed(data))
		if b.CheckHeader() != nil || b.Size() > len(b) {
			return
		}
		b = b[:b.Size()]
		checkEntries(t, b)
		// A sieve has no limit of its own.
		if b.Codec() == batch.None || validator.Expand(b.Codec(), b[batch.HeaderSize:], func([]byte) error { return nil }) == nil {
			checkSeekAndSieve(t, validator, b, timestamp)
		}
	})
}

func checkEntries(t *testing.T, b batch.View) {
	shown := int32(0)
	err := b.Entries(func(int64, []byte, []byte) error { shown++; return nil })
	if _, isMarker := b.Marker(); err == nil && shown != max(b.Count(), 0) || isMarker && (err != nil || shown == 0) {
		t.Fatalf("%d of %d records shown, error %v, marker %v", shown, b.Count(), err, isMarker)
	}
}

// checkSeekAndSieve holds both to what a client reads, if the sieve and the client take the batch.
func checkSeekAndSieve(t *testing.T, validator *batch.Validator, b batch.View, timestamp int64) {
	offset, _, found, seekErr := validator.Seek(b, math.MinInt64, timestamp)
	kept, sieveErr := new(batch.Sieve).Filter(b, func(record batch.Keyed) bool { return record.Offset%2 == 0 })
	all, readErr := batchtest.Read(b)
	if sieveErr != nil || readErr != nil {
		return
	}
	first := slices.IndexFunc(all, func(record batchtest.Stored) bool { return min(record.Timestamp, b.MaxTimestamp()) >= timestamp })
	if seekErr != nil || found != (first >= 0) || found && offset != all[first].Offset {
		t.Fatalf("sought record %d, and got offset %d, %t, %v", first, offset, found, seekErr)
	}
	want := slices.DeleteFunc(all, func(record batchtest.Stored) bool { return record.Offset%2 != 0 })
	if got, err := batchtest.Read(kept); err != nil || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Fatalf("kept %+v, want %+v: %v", got, want, err)
	}
}

func TestEveryChangeOfOneByte(t *testing.T) {
	records := batchtest.Values("first, first, first", "second, second", "", "last")
	records[1].Key, records[1].Headers = []byte("k"), []batchtest.Header{{Key: "h", Value: []byte("v")}, {}}
	validator := batch.NewValidator(fuzzLimit)
	for _, form := range forms() {
		payload := form.compress(plain(records...).Message().Records)
		for at, old := range payload {
			for _, changed := range []byte{0, 1, 0x7e, 0xff, old + 1, old + 2, old - 2, old ^ 0x80} {
				checkAdmission(t, validator, withPayload(form.codec, int32(len(records)), patched(payload, at, changed)))
			}
		}
	}
}

// checkAdmission wants either a refusal with a code, or records that a client can read. It has them decompressed first,
// since some clients verify an lz4 content checksum and the broker does not.
func checkAdmission(t *testing.T, validator *batch.Validator, records []byte) {
	rules := lenient()
	rules.Recompress = true
	admitted, err := validator.Admit(records, rules, now)
	if err != nil {
		if refusal, ok := errors.AsType[*batch.Error](err); !ok || refusal.Code == nil {
			t.Fatalf("a refusal without a code: %v", err)
		}
		return
	}
	stored, err := batchtest.Read(admitted)
	if err != nil {
		t.Fatalf("admitted what a client cannot read: %v", err)
	}
	latest := int64(-1)
	for i, record := range stored {
		if record.Offset != int64(i) {
			t.Fatalf("record %d has the offset %d", i, record.Offset)
		}
		latest = max(latest, record.Timestamp)
	}
	if admitted.MaxTimestamp() != latest {
		t.Fatalf("max timestamp %d, want %d", admitted.MaxTimestamp(), latest)
	}
}
