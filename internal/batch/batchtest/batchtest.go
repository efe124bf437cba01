// Package batchtest builds and reads record batches for tests. It does so with a client library's encoders and
// decoders, so that the broker's are never checked against themselves.
package batchtest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
)

const (
	lengthEnd, magicAt, checksumEnd = 12, 16, 21
	magic                           = 2
)

// Batch describes a batch as a producer sends it.
type Batch struct {
	Codec         batch.Codec
	ProducerID    int64 // 0 is a producer that is not idempotent
	ProducerEpoch int16
	Sequence      int32
	Transactional bool
	Timestamp     int64 // what the records' deltas count from
	Records       []Record
}

// Record is one record of a Batch. A nil key or value is null.
type Record struct {
	Key, Value     []byte
	TimestampDelta int64
	Headers        []Header
}

// Header is one header of a Record.
type Header = kmsg.Header

// Values returns a record without a key for each value.
func Values(values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i].Value = []byte(value)
	}
	return records
}

// Bytes encodes the batch.
func (b Batch) Bytes() []byte { return Encode(b.Message()) }

// Message returns the fields of the batch, for a test that changes some before it calls Encode.
func (b Batch) Message() kmsg.RecordBatch {
	const transactionalFlag = 0x10
	message := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1,
		Magic:                magic,
		Attributes:           int16(b.Codec),
		LastOffsetDelta:      int32(len(b.Records) - 1),
		FirstTimestamp:       b.Timestamp,
		MaxTimestamp:         -1,
		ProducerID:           -1,
		ProducerEpoch:        -1,
		FirstSequence:        -1,
		NumRecords:           int32(len(b.Records)),
	}
	if b.ProducerID != 0 {
		message.ProducerID, message.ProducerEpoch, message.FirstSequence = b.ProducerID, b.ProducerEpoch, b.Sequence
	}
	if b.Transactional {
		message.Attributes |= transactionalFlag
	}
	for i, record := range b.Records {
		message.MaxTimestamp = max(message.MaxTimestamp, b.Timestamp+record.TimestampDelta)
		message.Records = record.AppendTo(message.Records, int32(i))
	}
	message.Records = Compress(b.Codec, message.Records)
	return message
}

// AppendTo appends the encoded record to dst.
func (r Record) AppendTo(dst []byte, offsetDelta int32) []byte {
	record := kmsg.Record{
		TimestampDelta64: r.TimestampDelta, OffsetDelta: offsetDelta, Key: r.Key, Value: r.Value, Headers: r.Headers,
	}
	body := record.AppendTo(nil)[1:] // without the length, a zero of one byte
	return append(binary.AppendVarint(dst, int64(len(body))), body...)
}

// Encode encodes a batch with the right length and checksum, whatever its other fields say.
func Encode(message kmsg.RecordBatch) []byte {
	message.Length = int32(batch.HeaderSize - lengthEnd + len(message.Records))
	data := message.AppendTo(nil)
	seal(data)
	return data
}

// Resealed returns a copy of data with the right checksum in whatever looks like a whole batch, wherever that begins.
// A fuzzer cannot find checksums, and without this would never reach what lies behind them.
func Resealed(data []byte) []byte {
	data = bytes.Clone(data)
	for rest := batch.View(data); len(rest) >= batch.HeaderSize; {
		if size := rest.Size(); rest[magicAt] == magic && size >= batch.HeaderSize && size <= len(rest) {
			seal(rest[:size])
			rest = rest[size:]
		} else {
			rest = rest[1:]
		}
	}
	return data
}

func seal(b []byte) {
	checksum := crc32.Checksum(b[checksumEnd:], crc32.MakeTable(crc32.Castagnoli))
	binary.BigEndian.PutUint32(b[checksumEnd-crc32.Size:], checksum)
}

// Compress compresses encoded records as franz-go does.
func Compress(codec batch.Codec, records []byte) []byte {
	if codec == batch.None {
		return records
	}
	compressor, err := kgo.DefaultCompressor(map[batch.Codec]kgo.CompressionCodec{
		batch.Gzip:   kgo.GzipCompression(),
		batch.Snappy: kgo.SnappyCompression(),
		batch.LZ4:    kgo.Lz4Compression(),
		batch.Zstd:   kgo.ZstdCompression(),
	}[codec])
	if err != nil {
		panic(fmt.Sprintf("compressing with %v: %v", codec, err))
	}
	compressed, _ := compressor.Compress(new(bytes.Buffer), records)
	return compressed
}
