package queues

import (
	"bytes"
	"compress/gzip"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord/internal/inflight"
	"github.com/klamm-io/klamm/internal/batch"
)

func lettersAt(offsets ...int64) (letters []inflight.DeadLetter) {
	for _, offset := range offsets {
		letters = append(letters, inflight.DeadLetter{Offset: offset})
	}
	return letters
}

// recordsOf has a record at each even offset, whose key is "k" and the low byte of that.
func recordsOf(count int, value []byte) (records []byte) {
	for i := range int32(count) {
		r := kmsg.Record{OffsetDelta: 2 * i, Key: []byte{'k', byte(2 * i)}, Value: value}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		records = r.AppendTo(records)
	}
	return records
}

func batchOf(codec batch.Codec, records []byte) batch.View {
	return (&kmsg.RecordBatch{Magic: 2, Attributes: int16(codec), Records: records}).AppendTo(nil)
}

func TestOnlyTheLettersRecordsAreCopiedFromALargeBatch(t *testing.T) {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	if _, err := w.Write(recordsOf(50_000, nil)); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	b, expander, letters := batchOf(batch.Gzip, compressed.Bytes()), batch.NewValidator(64<<20), lettersAt(2, 3, 0x1004, 1<<20)
	want := []original{{key: []byte("k\x02")}, {}, {key: []byte("k\x04")}}
	if allocations := testing.AllocsPerRun(1, func() {
		if got := originalsIn(b, expander, letters); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}); allocations > 1000 {
		t.Errorf("%v allocations", allocations)
	}
	large := batchOf(batch.None, recordsOf(3, make([]byte, maxLetterBytes/2)))
	if got := originalsIn(large, expander, lettersAt(0, 2, 4)); len(got) != 2 {
		t.Errorf("%d records of half a batch of letters were copied", len(got))
	}
}

func FuzzOriginals(f *testing.F) {
	f.Add(recordsOf(4, []byte("value")))
	expander, letters := batch.NewValidator(1<<20), lettersAt(1, 2, 6)
	f.Fuzz(func(t *testing.T, records []byte) {
		found := originalsIn(batchOf(batch.None, records), expander, letters)
		madeUp := func(o original) bool { return !bytes.Contains(records, o.key) || !bytes.Contains(records, o.value) }
		if len(found) == 0 || len(found) > len(letters) || slices.ContainsFunc(found, madeUp) {
			t.Fatalf("got %q", found)
		}
	})
}
