package batchtest

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
)

// Stored is a record as a consumer sees it.
type Stored struct {
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
	Codec             batch.Codec
}

// Read verifies concatenated batches and returns all their records, even where offsets repeat. It ignores a last
// batch that is cut.
func Read(data []byte) ([]Stored, error) {
	var records []Stored
	for len(data) >= batch.HeaderSize {
		view := batch.View(data)
		if err := view.CheckHeader(); err != nil {
			return records, err
		}
		if view.Size() > len(data) {
			break
		}
		view, data = view[:view.Size()], data[view.Size():]
		more, err := readBatch(view)
		if err != nil {
			return records, fmt.Errorf("batch at offset %d: %w", view.BaseOffset(), err)
		}
		records = append(records, more...)
	}
	return records, nil
}

func readBatch(view batch.View) ([]Stored, error) {
	if err := view.Verify(); err != nil {
		return nil, err
	}
	data, err := kgo.DefaultDecompressor().Decompress(view[batch.HeaderSize:], kgo.CompressionCodecType(view.Codec()))
	if err != nil {
		return nil, err
	}
	var records []Stored
	for len(data) > 0 {
		length, n := binary.Varint(data)
		if n <= 0 || length < 0 || length > int64(len(data)-n) {
			return nil, fmt.Errorf("record %d has a bad length", len(records))
		}
		var record kmsg.Record
		if err := record.ReadFrom(data[:n+int(length)]); err != nil {
			return nil, fmt.Errorf("record %d: %w", len(records), err)
		}
		data = data[n+int(length):]
		records = append(records, stored(view, record))
	}
	if len(records) != int(view.Count()) {
		return nil, fmt.Errorf("%d records, but a count of %d", len(records), view.Count())
	}
	return records, nil
}

func stored(view batch.View, record kmsg.Record) Stored {
	timestamp := view.FirstTimestamp() + record.TimestampDelta64
	if view.IsLogAppendTime() {
		timestamp = view.MaxTimestamp()
	}
	return Stored{
		Offset: view.BaseOffset() + int64(record.OffsetDelta), Timestamp: timestamp,
		Key: record.Key, Value: record.Value, Headers: record.Headers, Codec: view.Codec(),
	}
}
