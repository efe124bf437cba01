package batch_test

import (
	"errors"
	"testing"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

const fuzzLimit = 1 << 16

// FuzzEnvelope feeds whole records fields, of which few get past the checksum.
func FuzzEnvelope(f *testing.F) {
	f.Add(plain(events(2)...).Bytes())
	validator := batch.NewValidator(fuzzLimit)
	f.Fuzz(func(t *testing.T, records []byte) { checkAdmission(t, validator, records) })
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
