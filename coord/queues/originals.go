package queues

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/segstore"
)

// originals reads records in rising order, and decodes each batch once.
type originals struct {
	partition *replica.Partition
	records   []*kgo.Record
}

// read returns nothing for a record that is gone or damaged, whose letter then has only its headers. It fails if the
// record may be readable later.
func (o *originals) read(ctx context.Context, offset int64) (key, value []byte, err error) {
	for len(o.records) > 0 && o.records[0].Offset < offset {
		o.records = o.records[1:]
	}
	if len(o.records) == 0 {
		o.records, err = o.readBatch(ctx, offset)
	}
	if len(o.records) == 0 || o.records[0].Offset != offset {
		return nil, nil, err
	}
	return o.records[0].Key, o.records[0].Value, nil
}

func (o *originals) readBatch(ctx context.Context, offset int64) ([]*kgo.Record, error) {
	records, _, err := o.partition.AwaitRead(ctx,
		segstore.Query{Offset: offset, Limit: o.partition.Log().End(), MaxBytes: 1, AtLeastOne: true, MayBlock: true})
	defer records.Release()
	if errors.Is(err, segstore.ErrOutOfRange) || errors.Is(err, disk.ErrCorrupt) {
		return nil, nil
	} else if err != nil || records.Length == 0 {
		return nil, err
	}
	fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: make([]byte, records.Length)}
	if n, _ := records.File.ReadAt(fetched.RecordBatches, records.Position); n < len(fetched.RecordBatches) {
		return nil, nil
	}
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset}, fetched, kgo.DefaultDecompressor(), nil)
	return decoded.Records, nil
}
