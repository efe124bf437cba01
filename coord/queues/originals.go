package queues

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/coord/internal/inflight"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/segstore"
)

// An original is what a dead letter copies of its record. It is empty for one that is gone or damaged, whose letter
// then has only its headers.
type original struct{ key, value []byte }

// readOriginals returns those of one or more of the first letters. It fails if they may be readable later.
func readOriginals(
	ctx context.Context, partition *replica.Partition, expander *batch.Validator, letters []inflight.DeadLetter,
) ([]original, error) {
	records, _, err := partition.AwaitRead(ctx,
		segstore.Query{Offset: letters[0].Offset, Limit: partition.Log().End(), MaxBytes: 1, AtLeastOne: true, MayBlock: true})
	defer records.Release()
	if err != nil && !errors.Is(err, segstore.ErrOutOfRange) && !errors.Is(err, disk.ErrCorrupt) {
		return nil, err
	}
	if err == nil && records.Length > 0 {
		b := make(batch.View, records.Length)
		if n, _ := records.File.ReadAt(b, records.Position); n == len(b) && b.Verify() == nil {
			return originalsIn(b, expander, letters), nil
		}
	}
	return make([]original, 1), nil
}

// originalsIn copies only what one batch of letters can take, since a compressed batch may hold millions of records.
func originalsIn(b batch.View, expander *batch.Validator, letters []inflight.DeadLetter) (found []original) {
	copied := 0
	_ = expander.Expand(b.Codec(), b[batch.HeaderSize:], func(data []byte) error { // one that fails is damaged
		for records := (kbin.Reader{Src: data}); len(found) < len(letters) && copied < maxLetterBytes; {
			fields := kbin.Reader{Src: records.Span(int(records.Varint()))}
			_, _ = fields.Int8(), fields.Varlong() // attributes and timestamp
			offset, key, value := b.BaseOffset()+int64(fields.Varint()), fields.VarintBytes(), fields.VarintBytes()
			if !fields.Ok() {
				break
			}
			for len(found) < len(letters) && letters[len(found)].Offset < offset {
				found = append(found, original{})
			}
			if len(found) < len(letters) && letters[len(found)].Offset == offset {
				found, copied = append(found, original{bytes.Clone(key), bytes.Clone(value)}), copied+len(key)+len(value)
			}
		}
		return nil
	})
	if len(found) == 0 {
		return make([]original, 1)
	}
	return found
}
