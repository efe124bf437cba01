package batch_test

import (
	"encoding/hex"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

func TestBuiltBatchesReadBackInAClient(t *testing.T) {
	var builder batch.Builder
	rapid.Check(t, func(t *rapid.T) {
		field := rapid.OneOf(rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 200))
		var want []batchtest.Stored
		for offset := range rapid.Int64Range(1, 70).Draw(t, "records") {
			record := batchtest.Stored{Offset: offset, Timestamp: 99, Key: field.Draw(t, "key"), Value: field.Draw(t, "value")}
			builder.Add(record.Key, record.Value)
			want = append(want, record)
		}
		built := builder.Finish(nil, 99)
		if got, err := batchtest.Read(built); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("a client reads %v with error %v, want %v", got, err, want)
		}
		var got []batchtest.Stored
		err := built.Entries(func(offset int64, key, value []byte) error {
			got = append(got, batchtest.Stored{Offset: offset, Timestamp: 99, Key: key, Value: value})
			return nil
		})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("the broker reads %v with error %v, want %v", got, err, want)
		}
	})
}

func TestAMarkerHasKafkasBytes(t *testing.T) {
	for commit, record := range map[bool]string{
		false: "20000000" + "0800000000" + "0c000000000107" + "00",
		true:  "20000000" + "0800000001" + "0c000000000107" + "00",
	} {
		marker := batch.Marker{Producer: batch.Producer{ID: 5, Epoch: 2}, Commit: commit, CoordinatorEpoch: 263, Decision: -1}
		b := marker.Batch(99)
		if got := hex.EncodeToString(b[batch.HeaderSize:]); got != record {
			t.Errorf("got the record %s, want %s", got, record)
		}
		if got, ok := b.Marker(); !ok || got != marker || b.Verify() != nil || !b.IsTransactional() || b.BaseSequence() != -1 {
			t.Errorf("got %+v from %x, want %+v", got, []byte(b), marker)
		}
	}
}
