package load

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/bench/internal/workload"
	"github.com/klamm-io/klamm/internal/batch"
)

// Where the fields that change with each send lie in a batch's header.
const (
	checksumAt  = 17
	checkedFrom = 21
	timesAt     = 27
	producerAt  = 43
	epochAt     = 51
	sequenceAt  = 53
)

// readyBatch is a batch whose records are encoded and compressed once, and whose header is stamped at each send.
type readyBatch struct {
	header [batch.HeaderSize]byte
	body   []byte
	// A CRC is affine in the state that it starts from, so the body need not be read again when the header changes:
	// bodySum is the checksum from a state of 0, and flips[i] is what bit i of the state changes in it.
	bodySum uint32
	flips   [32]uint32
}

func (b *readyBatch) size() int { return batch.HeaderSize + len(b.body) }

// stock is the batches of a case. They hold equally many records, and are the same on every host.
type stock struct {
	batches []readyBatch
	records int64 // in each
	largest int
	table   *crc32.Table
}

func newStock(shape workload.Shape) (*stock, error) {
	compressor, err := kgo.DefaultCompressor(map[batch.Codec]kgo.CompressionCodec{
		batch.None: kgo.NoCompression(), batch.Gzip: kgo.GzipCompression(), batch.Snappy: kgo.SnappyCompression(),
		batch.LZ4: kgo.Lz4Compression(), batch.Zstd: kgo.ZstdCompression(),
	}[shape.Codec])
	if err != nil {
		return nil, err
	}
	s := &stock{table: crc32.MakeTable(crc32.Castagnoli)}
	text := newEvents()
	// Enough that a broker does not see the same few over and over, and few enough to stay in the processor's cache.
	kinds := min(max((512<<10)/max(shape.BatchBytes, shape.RecordBytes), 2), 64)
	for range kinds {
		var body []byte
		body, s.records = encodeRecords(shape, text)
		if compressor != nil {
			var codec kgo.CompressionCodecType
			if body, codec = compressor.Compress(new(bytes.Buffer), body); batch.Codec(codec) != shape.Codec {
				return nil, fmt.Errorf("cannot compress with %s", shape.Codec)
			}
		}
		s.add(body, shape.Codec)
	}
	return s, nil
}

func encodeRecords(shape workload.Shape, text *events) (body []byte, count int64) {
	var encoded []byte
	for ; ; count++ {
		record := kmsg.Record{OffsetDelta: int32(count), Value: text.value(shape.RecordBytes)}
		if shape.KeyBytes > 0 {
			record.Key = text.key(shape.KeyBytes)
		}
		encoded = record.AppendTo(encoded[:0])[1:] // without its length of 0
		size := kbin.VarintLen(int32(len(encoded))) + len(encoded)
		if count > 0 && batch.HeaderSize+len(body)+size > shape.BatchBytes {
			return body, count
		}
		body = append(kbin.AppendVarint(body, int32(len(encoded))), encoded...)
	}
}

func (s *stock) add(body []byte, codec batch.Codec) {
	b := readyBatch{body: body, bodySum: crc32.Update(0, s.table, body)}
	for i := range b.flips {
		b.flips[i] = crc32.Update(1<<i, s.table, body) ^ b.bodySum
	}
	const lengthEnd = 12
	header := kmsg.RecordBatch{
		Length: int32(b.size() - lengthEnd), PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(codec),
		LastOffsetDelta: int32(s.records - 1), NumRecords: int32(s.records),
	}
	copy(b.header[:], header.AppendTo(nil))
	s.batches, s.largest = append(s.batches, b), max(s.largest, b.size())
}

// appendHeader appends the header that makes b's body a valid batch of this producer, at this time.
func (s *stock) appendHeader(dst []byte, b *readyBatch, millis int64, from batch.Producer, sequence int32) []byte {
	dst = append(dst, b.header[:]...)
	header := dst[len(dst)-batch.HeaderSize:]
	binary.BigEndian.PutUint64(header[timesAt:], uint64(millis))
	binary.BigEndian.PutUint64(header[timesAt+8:], uint64(millis))
	binary.BigEndian.PutUint64(header[producerAt:], uint64(from.ID))
	binary.BigEndian.PutUint16(header[epochAt:], uint16(from.Epoch))
	binary.BigEndian.PutUint32(header[sequenceAt:], uint32(sequence))
	sum := b.bodySum
	for state := crc32.Update(0, s.table, header[checkedFrom:]); state != 0; state &= state - 1 {
		sum ^= b.flips[bits.TrailingZeros32(state)]
	}
	binary.BigEndian.PutUint32(header[checksumAt:], sum)
	return dst
}

// events is an endless text of JSON events, which the codecs shrink to about a third.
type events struct {
	random *rand.Rand
	rest   []byte
}

func newEvents() *events { return &events{random: rand.New(rand.NewPCG(1, 2))} }

func (e *events) value(size int) []byte {
	pick := func(words ...string) string { return words[e.random.IntN(len(words))] }
	for len(e.rest) < size {
		e.rest = fmt.Appendf(e.rest,
			`{"id":"%012x","user":%d,"action":"%s","page":"/%s/%d","country":"%s","device":"%s","millis":%d}`,
			e.random.Uint64()>>16, e.random.IntN(1e6), pick("view", "click", "search", "purchase", "share"),
			pick("products", "articles", "profiles", "offers"), e.random.IntN(1000),
			pick("US", "DE", "IN", "BR", "JP", "GB"), pick("phone", "desktop", "tablet"), e.random.IntN(500))
	}
	value := e.rest[:size]
	e.rest = e.rest[size:]
	return value
}

func (e *events) key(size int) []byte {
	key := make([]byte, size)
	for i := range key {
		key[i] = 'a' + byte(e.random.IntN(26))
	}
	return key
}
