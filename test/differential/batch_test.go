package differential_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// A batch's attributes, beside its codec.
const (
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// Where a batch's length and checksum end.
const lengthEnd, checksumEnd = 12, 21

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batchOf has a record for each value, a millisecond apart and keyed by that value. Change it at will, then seal it.
func batchOf(values ...string) kmsg.RecordBatch {
	records := make([]kmsg.Record, len(values))
	for i, value := range values {
		records[i] = kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Key: []byte(value), Value: []byte(value)}
	}
	return batchOfRecords(records...)
}

func batchOfRecords(records ...kmsg.Record) kmsg.RecordBatch {
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(len(records)) - 1, FirstTimestamp: past, MaxTimestamp: past,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: int32(len(records)),
	}
	for _, record := range records {
		record.Length = int32(len(record.AppendTo(nil))) - 1
		b.Records = record.AppendTo(b.Records)
		b.MaxTimestamp = max(b.MaxTimestamp, past+record.TimestampDelta64)
	}
	return b
}

func compressed(b kmsg.RecordBatch, codec kgo.CompressionCodec) kmsg.RecordBatch {
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		panic(err)
	}
	records, kind := compressor.Compress(new(bytes.Buffer), b.Records)
	b.Records, b.Attributes = records, b.Attributes|int16(kind)
	return b
}

func idempotent(b kmsg.RecordBatch, producerID int64, epoch int16, sequence int32) kmsg.RecordBatch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producerID, epoch, sequence
	return b
}

var seal = broker.Seal

// fetchedBatch is what a consumer can tell of a batch, which is not how it was compressed.
type fetchedBatch struct {
	FirstOffset, FirstTimestamp, MaxTimestamp, ProducerID            int64
	PartitionLeaderEpoch, LastOffsetDelta, FirstSequence, NumRecords int32
	Attributes, ProducerEpoch                                        int16
	Intact                                                           bool
	Records                                                          []byte
}

// readBatches drops a last batch that is cut off, as consumers do.
func readBatches(raw []byte) []fetchedBatch {
	var batches []fetchedBatch
	for b := (kmsg.RecordBatch{}); b.ReadFrom(raw) == nil; raw = raw[lengthEnd+b.Length:] {
		records, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Attributes&codecBits))
		if len(records) > 256 {
			records = binary.BigEndian.AppendUint32([]byte("checksum "), crc32.Checksum(records, castagnoli))
		}
		batches = append(batches, fetchedBatch{
			b.FirstOffset, b.FirstTimestamp, b.MaxTimestamp, b.ProducerID,
			b.PartitionLeaderEpoch, b.LastOffsetDelta, b.FirstSequence, b.NumRecords, b.Attributes, b.ProducerEpoch,
			err == nil && uint32(b.CRC) == crc32.Checksum(raw[checksumEnd:lengthEnd+b.Length], castagnoli), records,
		})
	}
	return batches
}
