package batch_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func TestSieveKeepsRecordsAndHeaderAsTheyWere(t *testing.T) {
	var sieve batch.Sieve
	field := rapid.SampledFrom([][]byte{nil, {}, []byte("x"), bytes.Repeat([]byte("long"), 20_000)})
	rapid.Check(t, func(t *rapid.T) {
		source := batchtest.Batch{Codec: batch.Codec(rapid.IntRange(0, 4).Draw(t, "codec")), ProducerID: 3, Timestamp: 50}
		for i := range rapid.Int64Range(1, 5).Draw(t, "records") {
			source.Records = append(source.Records, batchtest.Record{
				Key: field.Draw(t, "key"), Value: field.Draw(t, "value"), TimestampDelta: i,
				Headers: []batchtest.Header{{Key: "h", Value: field.Draw(t, "header")}},
			})
		}
		b := batch.View(source.Bytes())
		b.SetBaseOffset(100)
		all, _ := batchtest.Read(b)
		want := []batchtest.Stored(nil)
		kept, err := sieve.Filter(b, func(shown batch.Keyed) bool {
			record := all[shown.Offset-100]
			if !reflect.DeepEqual(shown.Key, record.Key) || shown.Tombstone != (record.Value == nil) {
				t.Fatalf("record %d is shown wrongly", shown.Offset)
			}
			keeps := rapid.Bool().Draw(t, "keeps")
			if keeps {
				want = append(want, record)
			}
			return keeps
		})
		got, readErr := batchtest.Read(kept)
		if err != nil || readErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("kept %d records that are not the %d wanted; errors %v and %v", len(got), len(want), err, readErr)
		}
		const offsetsFrom, producerTo = 23, 57
		if kept.BaseOffset() != 100 || !bytes.Equal(kept[offsetsFrom:producerTo], b[offsetsFrom:producerTo]) {
			t.Fatalf("the header has changed")
		}
	})
}

func TestSieveRefusesRecordsThatDoNotFitTheirHeader(t *testing.T) {
	for name, spoil := range map[string]func(*kmsg.RecordBatch){
		"count":       func(m *kmsg.RecordBatch) { m.NumRecords++ },
		"last offset": func(m *kmsg.RecordBatch) { m.LastOffsetDelta-- },
		"length":      func(m *kmsg.RecordBatch) { m.Records = slices.Delete(m.Records, 3, 4) },
		"codec":       func(m *kmsg.RecordBatch) { m.Attributes = int16(batch.Zstd) },
	} {
		message := batchtest.Batch{Records: batchtest.Values("a", "b")}.Message()
		spoil(&message)
		_, err := new(batch.Sieve).Filter(batchtest.Encode(message), func(batch.Keyed) bool { return false })
		if !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("a wrong %s gives the error %v", name, err)
		}
	}
}
