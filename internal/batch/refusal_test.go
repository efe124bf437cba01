package batch_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func TestEnvelopeFaults(t *testing.T) {
	good := plain(events(2)...).Bytes()
	type fields = kmsg.RecordBatch
	edited := func(edit func(*fields)) []byte {
		message := plain(events(2)...).Message()
		edit(&message)
		return batchtest.Encode(message)
	}
	check := func(records []byte, code *kerr.Error, cause string) {
		t.Helper()
		_, err := admit(records, lenient())
		wantRefusal(t, err, code, cause)
		_, err = batch.NewValidator(limit).TryAdmit(records, lenient(), now)
		wantRefusal(t, err, code, cause)
	}
	for size := range good {
		check(good[:size:size], kerr.InvalidRecord, "no whole batch")
	}
	check(slices.Concat(good, good), kerr.InvalidRecord, "only one batch")
	check(slices.Concat(good, make([]byte, 30)), kerr.CorruptMessage, "size as 12")
	check(patched(good, 8, 0xff), kerr.CorruptMessage, "size as -")
	check(patched(good, 8, 0, 0, 0, 20)[:32], kerr.CorruptMessage, "too few")
	check(patched(good, 16, 3), kerr.CorruptMessage, "magic 3")
	check((&kmsg.MessageV1{Magic: 1, MessageSize: 22}).AppendTo(nil), kerr.InvalidRecord, "magic 1")
	check(patched(good, 100, 0), kerr.CorruptMessage, "checksum")
	check(edited(func(m *fields) { m.FirstOffset = 5 }), kerr.InvalidRecord, "base offset")
	check(plain().Bytes(), kerr.InvalidRecord, "count is 0")
	check(edited(func(m *fields) { m.LastOffsetDelta = 5 }), kerr.InvalidRecord, "last offset delta")
	check(edited(func(m *fields) { m.NumRecords, m.LastOffsetDelta = 3, 2 }), kerr.InvalidRecord, "count as 3")
	check(edited(func(m *fields) { m.NumRecords, m.LastOffsetDelta = 1, 0 }), kerr.InvalidRecord, "count as 1")
	check(edited(func(m *fields) { m.Attributes = 5 }), kerr.UnknownServerError, "codec 5")
	check(edited(func(m *fields) { m.Attributes = 0x20 }), kerr.InvalidRecord, "control")
	check(edited(func(m *fields) { m.Attributes = 0x10 }), kerr.InvalidRecord, "producer id")
	check(edited(func(m *fields) { m.ProducerID = 0 }), kerr.InvalidRecord, "sequence -1")
	check(edited(func(m *fields) { m.ProducerID, m.FirstSequence, m.ProducerEpoch = 1, 0, -2 }),
		kerr.InvalidProducerEpoch, "epoch -2")

	if got, err := admit(slices.Concat(good, good[:70]), lenient()); err != nil || !bytes.Equal(got, good) {
		t.Errorf("a batch before a cut one: got %d bytes, want %d; %v", len(got), len(good), err)
	}
}

// Each record is tried last, where the careful reader meets it, and before another, where the fast path does.
func TestRecordFraming(t *testing.T) {
	check := func(name, cause string, record ...byte) {
		t.Run(name, func(t *testing.T) {
			followed := events(1)[0].AppendTo(slices.Clone(record), 1)
			for i, payload := range [][]byte{record, followed} {
				_, err := admit(withPayload(batch.None, int32(i+1), payload), lenient())
				if cause != "" {
					wantRefusal(t, err, kerr.InvalidRecord, cause)
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
	check("smallest", "", 12, 0, 0, 0, 1, 1, 0)
	check("unassigned attributes", "", 12, 0xff, 0, 0, 1, 1, 0)
	check("any negative length is null", "", 16, 0, 0, 0, 3, 5, 2, 0, 7)
	check("padded varints", "", 24, 0, 0x80, 0, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0x80, 0)
	check("offset delta", "offset delta 3", 12, 0, 0, 6, 1, 1, 0)
	check("negative length", "record 0 is malformed", 13, 0, 0, 0, 1, 1, 0)
	check("length too short", "record 0 is malformed", 10, 0, 0, 0, 1, 1, 0)
	check("length too long", "record 0 is malformed", 14, 0, 0, 0, 1, 1, 0, 0)
	check("key overruns", "record 0 is malformed", 12, 0, 0, 0, 20, 1, 0)
	check("value overruns", "record 0 is malformed", 12, 0, 0, 0, 1, 20, 0)
	check("negative header count", "record 0 is malformed", 12, 0, 0, 0, 1, 1, 1)
	check("missing header", "record 0 is malformed", 16, 0, 0, 0, 1, 1, 4, 0, 0)
	check("null header key", "record 0 is malformed", 16, 0, 0, 0, 1, 1, 2, 1, 1)
	check("header value overruns", "record 0 is malformed", 16, 0, 0, 0, 1, 1, 2, 0, 2)
	check("varint of six bytes", "record 0 is malformed", 22, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0)
	check("varint past 32 bits", "record 0 is malformed", 20, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x20, 1, 1, 0)
}

func TestUndecodableStreams(t *testing.T) {
	records := plain(events(20)...).Message().Records
	check := func(codec batch.Codec, payload []byte, cause string) {
		t.Helper()
		_, err := admit(withPayload(codec, 20, payload), lenient())
		code := kerr.UnknownServerError
		if cause == "" && errors.Is(err, kerr.InvalidRecord) { // a stream may be cut between its blocks
			code = kerr.InvalidRecord
		}
		wantRefusal(t, err, code, cause)
	}
	for _, form := range forms()[1:] {
		stream := form.compress(records)
		check(form.codec, records, "cannot be decompressed")
		check(form.codec, slices.Concat(stream, []byte{1, 2, 3}), "cannot be decompressed")
		for size := range stream {
			if size < 32 || size > len(stream)-16 {
				check(form.codec, stream[:size], "")
			}
		}
	}
	check(batch.Snappy, patched(xerial.Encode(nil, records), 16, 0xff), "cut short")
	check(batch.Snappy, []byte{9, 0, 'a', 1, 1, 1, 0}, "cannot be decompressed") // S2's repeat, a copy from offset 0

	frame := lz4Frame(records, lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	check(batch.LZ4, patched(frame, 4, 0x40, 0x40, 0xc0), "independent blocks")
	check(batch.LZ4, patched(frame, 5, 0x30), "block size")
	check(batch.LZ4, patched(frame, 6, frame[6]^1), "header has a wrong checksum")
	check(batch.LZ4, patched(frame, 9, 2), "larger than its frame allows")
	check(batch.LZ4, patched(frame, 11, 0x0f, 0xff, 0xff), "block is corrupt")
	check(batch.LZ4, slices.Concat(frame, frame), "follow the frame")
	frame = lz4Frame(records, lz4.BlockChecksumOption(true))
	check(batch.LZ4, patched(frame, 30, frame[30]^1), "block has a wrong checksum")
}

func TestSizeLimitHoldsBeforeAndAfterRecompression(t *testing.T) {
	source := plain(events(100)...)
	rules := lenient()
	rules.MaxBytes = len(source.Bytes())
	rules.Recompress = true
	for _, source.Codec = range []batch.Codec{batch.None, batch.Gzip} {
		if _, err := admit(source.Bytes(), rules); err != nil {
			t.Errorf("%v at the limit: %v", source.Codec, err)
		}
	}
	rules.MaxBytes--
	for _, source.Codec = range []batch.Codec{batch.None, batch.Gzip} {
		_, err := admit(source.Bytes(), rules)
		wantRefusal(t, err, kerr.MessageTooLarge, "max.message.bytes")
	}
}

func TestRecordsThatBreakRulesAreNamed(t *testing.T) {
	rules := lenient()
	rules.RequireKeys, rules.TimestampBeforeMillis = true, hour
	at := func(delta int64) batchtest.Record { return batchtest.Record{Key: []byte{}, TimestampDelta: delta} }
	check := func(code *kerr.Error, cause string, want []int32, records ...batchtest.Record) {
		t.Helper()
		for _, form := range forms()[:2] {
			_, err := admit(form.encode(records), rules)
			var got []int32
			for _, fault := range wantRefusal(t, err, code, cause) {
				got = append(got, fault.Index)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: records %v, want %v", form.name, got, want)
			}
		}
	}
	check(kerr.InvalidTimestamp, "after.max.ms", []int32{1, 3}, at(hour), at(hour+1), at(-hour), at(-hour-1))
	check(kerr.InvalidTimestamp, "before.max.ms", []int32{1}, at(-now-1), at(-now-2))
	check(kerr.InvalidTimestamp, "64 bits", nil, at(0), at(math.MaxInt64))
	check(kerr.InvalidRecord, "without a key", []int32{1}, at(0), batchtest.Record{TimestampDelta: 2 * hour})
	check(kerr.InvalidTimestamp, "without a key", []int32{0, 1}, batchtest.Record{}, at(2*hour))

	_, err := admit(plain(events(5000)...).Bytes(), rules)
	if named := wantRefusal(t, err, kerr.InvalidRecord, "5000"); len(named) != 1000 {
		t.Errorf("%d records are named, want 1000", len(named))
	}
}

func TestTimestampRules(t *testing.T) {
	strict := &batch.Rules{MaxBytes: limit}
	unbounded := &batch.Rules{MaxBytes: limit, TimestampBeforeMillis: math.MaxInt64, TimestampAfterMillis: math.MaxInt64}
	overridden := &batch.Rules{MaxBytes: limit, LogAppendTime: true}
	for _, c := range []struct {
		rules           *batch.Rules
		timestamp, want int64
	}{
		{strict, now, now}, {strict, -1, -1},
		{unbounded, math.MaxInt64, math.MaxInt64}, {unbounded, -5, -1},
		{overridden, 3 * now, 3 * now},
	} {
		got, err := admit(batchtest.Batch{Timestamp: c.timestamp, Records: events(1)}.Bytes(), c.rules)
		if err != nil || got.MaxTimestamp() != c.want {
			t.Errorf("timestamp %d under %+v: %x, %v", c.timestamp, c.rules, got, err)
		}
	}

	stamped := batch.View(plain(events(1)...).Bytes())
	stamped.SetLogAppendTime(now)
	_, err := admit(stamped, overridden)
	wantRefusal(t, err, kerr.InvalidTimestamp, "LogAppendTime")
	if got, err := admit(stamped, strict); err != nil || got.IsLogAppendTime() || got.Verify() != nil {
		t.Errorf("a producer's timestamp type was not replaced by the topic's: %x, %v", got, err)
	}
}
