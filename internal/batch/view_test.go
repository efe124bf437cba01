package batch_test

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func TestViewReadsTheHeaderAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := kmsg.RecordBatch{
			FirstOffset:          rapid.Int64Range(0, 1<<62).Draw(t, "offset"),
			PartitionLeaderEpoch: rapid.Int32().Draw(t, "leader epoch"),
			Magic:                2,
			Attributes:           rapid.Int16().Draw(t, "attributes"),
			LastOffsetDelta:      rapid.Int32Min(0).Draw(t, "last offset delta"),
			FirstTimestamp:       rapid.Int64().Draw(t, "first timestamp"),
			MaxTimestamp:         rapid.Int64().Draw(t, "max timestamp"),
			ProducerID:           rapid.Int64().Draw(t, "producer"),
			ProducerEpoch:        rapid.Int16().Draw(t, "producer epoch"),
			FirstSequence:        rapid.Int32Min(0).Draw(t, "sequence"),
			NumRecords:           rapid.Int32().Draw(t, "count"),
			Records:              rapid.SliceOf(rapid.Byte()).Draw(t, "records"),
		}
		data := batchtest.Encode(m)
		v := batch.View(data[:batch.HeaderSize:batch.HeaderSize])
		last := m.FirstOffset + int64(m.LastOffsetDelta)
		got := []any{
			v.CheckHeader(), v.Size(), v.BaseOffset(), v.LastOffset(), v.NextOffset(), v.LeaderEpoch(),
			v.FirstTimestamp(), v.MaxTimestamp(), v.ProducerID(), v.ProducerEpoch(), v.BaseSequence(), v.Count(),
			int64(v.LastSequence()),
			v.Codec(), v.IsLogAppendTime(), v.IsTransactional(), v.IsControl(),
		}
		want := []any{
			nil, len(data), m.FirstOffset, last, last + 1, m.PartitionLeaderEpoch,
			m.FirstTimestamp, m.MaxTimestamp, m.ProducerID, m.ProducerEpoch, m.FirstSequence, m.NumRecords,
			(int64(m.FirstSequence) + int64(m.LastOffsetDelta)) % (math.MaxInt32 + 1),
			batch.Codec(m.Attributes & 7), m.Attributes&8 != 0, m.Attributes&16 != 0, m.Attributes&32 != 0,
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	})
}

func TestPlainBatchHasNoSequence(t *testing.T) {
	if got := batch.View(plain(events(3)...).Bytes()).LastSequence(); got != -1 {
		t.Errorf("last sequence %d, want -1", got)
	}
}

func TestSettersKeepTheBatchReadable(t *testing.T) {
	v := batch.View(plain(events(2)...).Bytes())
	v.SetLogAppendTime(now + 7)
	v.SetBaseOffset(40)
	v.SetLeaderEpoch(3)
	// The second copy is cut, as the last batch of a fetch may be.
	records, err := batchtest.Read(slices.Concat(v, v[:len(v)-1]))
	if err != nil || len(records) != 2 || records[1].Offset != 41 || records[1].Timestamp != now+7 || v.LeaderEpoch() != 3 {
		t.Errorf("records %+v, leader epoch %d, error %v", records, v.LeaderEpoch(), err)
	}
}

func TestCheckHeaderAndVerifyFindDamage(t *testing.T) {
	good := plain(events(2)...).Bytes()
	wantRefusal(t, batch.View(good[:60]).CheckHeader(), kerr.CorruptMessage, "too few")
	wantRefusal(t, batch.View(make([]byte, 100)).CheckHeader(), kerr.CorruptMessage, "magic 0")
	wantRefusal(t, batch.View(patched(good, 8, 0, 0, 0, 48)).CheckHeader(), kerr.CorruptMessage, "size as 60")
	wantRefusal(t, batch.View(patched(good, 8, 0x80)).CheckHeader(), kerr.CorruptMessage, "size as -")
	wantRefusal(t, batch.View(patched(good, 23, 0x80)).CheckHeader(), kerr.CorruptMessage, "offset delta")

	wantRefusal(t, batch.View(good[:5]).Verify(), kerr.CorruptMessage, "too few")
	wantRefusal(t, batch.View(good[:len(good)-1]).Verify(), kerr.CorruptMessage, "gives its size")
	for at := 17; at < len(good); at++ {
		wantRefusal(t, batch.View(patched(good, at, good[at]^1)).Verify(), kerr.CorruptMessage, "checksum")
	}
}

func TestParseCodec(t *testing.T) {
	for want, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		if got, ok := batch.ParseCodec(name); !ok || int(got) != want {
			t.Errorf("%s: got %d, %v", name, got, ok)
		}
	}
	if _, ok := batch.ParseCodec("producer"); ok {
		t.Error("producer names a codec")
	}
}
