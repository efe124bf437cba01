package batch_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

// anyField is null, empty, or of a length on either side of a change in a varint's width.
func anyField() *rapid.Generator[[]byte] {
	return rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOf(rapid.Byte()),
		rapid.Map(rapid.SampledFrom([]int{0, 63, 64, 8191, 8192}), func(n int) []byte { return make([]byte, n) }))
}

func anyRecords() *rapid.Generator[[]batchtest.Record] {
	header := rapid.Custom(func(t *rapid.T) batchtest.Header {
		return batchtest.Header{Key: rapid.String().Draw(t, "key"), Value: anyField().Draw(t, "value")}
	})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) batchtest.Record {
		return batchtest.Record{
			Key:            anyField().Draw(t, "key"),
			Value:          anyField().Draw(t, "value"),
			TimestampDelta: rapid.Int64Range(-hour, hour).Draw(t, "delta"),
			Headers:        append([]batchtest.Header(nil), rapid.SliceOfN(header, 0, 3).Draw(t, "headers")...),
		}
	}), 1, 100)
}

func wantRecords(t rapid.TB, b batch.View, codec batch.Codec, want []batchtest.Record) {
	t.Helper()
	got, err := batchtest.Read(b)
	if err != nil || len(got) != len(want) {
		t.Fatalf("read %d records of %d: %v", len(got), len(want), err)
	}
	latest := int64(-1)
	for i, record := range want {
		stored := batchtest.Stored{
			Offset: int64(i), Timestamp: now + record.TimestampDelta,
			Key: record.Key, Value: record.Value, Headers: record.Headers, Codec: codec,
		}
		if !reflect.DeepEqual(got[i], stored) {
			t.Fatalf("got  %+v\nwant %+v", got[i], stored)
		}
		latest = max(latest, stored.Timestamp)
	}
	if b.MaxTimestamp() != latest {
		t.Fatalf("max timestamp %d, want %d", b.MaxTimestamp(), latest)
	}
}

func TestAdmissionKeepsEveryRecord(t *testing.T) {
	validator := batch.NewValidator(limit)
	rapid.Check(t, func(t *rapid.T) {
		source := plain(anyRecords().Draw(t, "records")...)
		source.ProducerID, source.ProducerEpoch, source.Sequence, source.Transactional = 7, 8, 9, true
		form := rapid.SampledFrom(forms()).Draw(t, "form")
		message := source.Message()
		message.Attributes, message.Records = message.Attributes|int16(form.codec), form.compress(message.Records)
		message.MaxTimestamp = rapid.SampledFrom([]int64{message.MaxTimestamp, -1, 2 * now}).Draw(t, "max timestamp")
		message.PartitionLeaderEpoch = rapid.Int32().Draw(t, "leader epoch")
		sent := batchtest.Encode(message)

		rules, wantCodec := lenient(), form.codec
		rules.Codec = batch.Codec(rapid.IntRange(0, 4).Draw(t, "target"))
		if rules.Recompress = rapid.Bool().Draw(t, "recompress"); rules.Recompress {
			wantCodec = rules.Codec
		}
		got, err := validator.TryAdmit(sent, rules, now)
		if wantCodec != form.codec && !errors.Is(err, batch.ErrHeavy) {
			t.Fatalf("TryAdmit did not put off recompression: %v", err)
		}
		if errors.Is(err, batch.ErrHeavy) {
			if !bytes.Equal(sent, batchtest.Encode(message)) {
				t.Fatal("TryAdmit changed a batch that it put off")
			}
			got, err = validator.Admit(sent, rules, now)
		}
		if err != nil {
			t.Fatal(err)
		}
		wantRecords(t, got, wantCodec, source.Records)
		if inPlace := &got[0] == &sent[0]; inPlace != (wantCodec == form.codec) {
			t.Fatalf("from %v to %v, in place is %v", form.codec, wantCodec, inPlace)
		}
		if got.ProducerID() != 7 || got.ProducerEpoch() != 8 || got.BaseSequence() != 9 || !got.IsTransactional() {
			t.Fatalf("the producer's fields changed: %x", got[:batch.HeaderSize])
		}
	})
}

func TestRecordsBeyondTheFastPath(t *testing.T) {
	noise := make([]byte, 1<<20) // does not compress, so lz4 stores its blocks
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	records := append(events(9000), batchtest.Record{Value: noise},
		batchtest.Record{Headers: slices.Repeat([]batchtest.Header{{Key: "k"}}, 64)}, events(1)[0])
	for _, form := range forms() {
		got, err := admit(form.encode(records), lenient())
		if err != nil {
			t.Fatal(form.name, err)
		}
		wantRecords(t, got, form.codec, records)
	}
}

func TestRecompressionLevelsAndFraming(t *testing.T) {
	validator, records := batch.NewValidator(limit), events(1000)
	recompress := func(codec batch.Codec, level int) []byte {
		rules := lenient()
		rules.Recompress, rules.Codec, rules.Level = true, codec, level
		got, err := validator.Admit(plain(records...).Bytes(), rules, now)
		if err != nil {
			t.Fatal(codec, level, err)
		}
		wantRecords(t, got, codec, records)
		return got[batch.HeaderSize:]
	}
	for codec, levels := range map[batch.Codec][]int{
		batch.Gzip: {1, -1, 9}, batch.LZ4: {9, 1, 2, 8, 17}, batch.Zstd: {-131072, 3, 22},
	} {
		var sizes []int
		for _, level := range levels {
			sizes = append(sizes, len(recompress(codec, level)))
		}
		if sizes[len(sizes)-1] >= sizes[0] {
			t.Errorf("%v: levels %v give the sizes %v", codec, levels, sizes)
		}
	}
	for codec, header := range map[batch.Codec]string{
		batch.Snappy: "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01", // big-endian versions
		batch.LZ4:    "\x04\x22\x4d\x18\x60\x40\x82",                   // independent blocks, no content checksum
	} {
		if got := recompress(codec, 0); !bytes.HasPrefix(got, []byte(header)) {
			t.Errorf("%v starts with %x, want %x", codec, got[:len(header)], header)
		}
	}
}

func TestConcurrentAdmissionsDoNotMix(t *testing.T) {
	validator := batch.NewValidator(limit)
	uncompressed := lenient()
	uncompressed.Recompress = true
	var group sync.WaitGroup
	for i, form := range slices.Repeat(forms(), 3) {
		group.Go(func() {
			records, rules := events(100+i), lenient()
			rules.Recompress, rules.Codec = true, batch.Codec(i%5)
			sent, want := form.encode(records), plain(records...)
			for range 10 {
				got, err := validator.Admit(sent, rules, now)
				if err == nil {
					got, err = validator.Admit(got, uncompressed, now)
				}
				if err != nil || !bytes.Equal(got, want.Bytes()) {
					t.Errorf("%s to %v and back: %v", form.name, rules.Codec, err)
				}
			}
		})
	}
	group.Wait()
}

func TestSeekFindsWhatAScanFinds(t *testing.T) {
	validator := batch.NewValidator(limit)
	rapid.Check(t, func(t *rapid.T) {
		var records []batchtest.Record
		for _, delta := range rapid.SliceOfN(rapid.Int64Range(-9, 9), 1, 20).Draw(t, "deltas") {
			records = append(records, batchtest.Record{TimestampDelta: delta})
		}
		b := batch.View(rapid.SampledFrom(forms()).Draw(t, "form").encode(records))
		b.SetBaseOffset(100)
		if rapid.Bool().Draw(t, "log append time") {
			b.SetLogAppendTime(now + 3)
		}
		minOffset := rapid.Int64Range(98, 121).Draw(t, "min offset")
		timestamp := now + rapid.Int64Range(-10, 10).Draw(t, "timestamp")

		stored, err := batchtest.Read(b)
		must(err)
		i := slices.IndexFunc(stored, func(r batchtest.Stored) bool {
			return r.Offset >= minOffset && r.Timestamp >= timestamp
		})
		offset, at, found, err := validator.Seek(b, minOffset, timestamp)
		if err != nil || found != (i >= 0) || found && (offset != stored[i].Offset || at != stored[i].Timestamp) {
			t.Fatalf("got %d, %d, %v, %v; want record %d of %+v", offset, at, found, err, i, stored)
		}
	})
}

func TestSeekStepsOverGapsAndReportsDamage(t *testing.T) {
	validator, record := batch.NewValidator(limit), events(1)[0]
	compacted := withPayload(batch.None, 9, record.AppendTo(record.AppendTo(nil, 2), 7))
	if offset, _, found, err := validator.Seek(patched(compacted, 35, 0), 3, now); offset != 7 || !found || err != nil {
		t.Errorf("got %d, %v, %v; want offset 7", offset, found, err)
	}
	_, _, _, err := validator.Seek(withPayload(batch.None, 1, []byte{9}), 0, -1)
	wantRefusal(t, err, kerr.CorruptMessage, "malformed")
	_, _, _, err = validator.Seek(withPayload(7, 1, []byte{9}), 0, -1)
	wantRefusal(t, err, kerr.UnknownServerError, "codec 7")
}
