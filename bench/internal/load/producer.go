package load

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
)

// producer is one producer's connection to one leader. It takes the leader's partitions in turn, and the stock's
// batches too, so that the number of a batch says which it is and where it goes.
type producer struct {
	*conn
	stock      *stock
	topic      string
	acks       int16
	identity   batch.Producer
	partitions []int32
	perRequest int
	// settleBytes, if set, is how much is sent between two rounds of the partitions with acks=all.
	settleBytes int

	// Of the writing goroutine.
	unsettled int // bytes
	settling  int // batches left of such a round
	nextOut   int
	sequences []int32
	scratch   []byte

	// Of the reading goroutine.
	nextIn  int
	written []written // like partitions
	ends    []int64   // the offset after the latest acknowledged batch, likewise
	// With traced, each batch is noted in sends.
	traced bool
	sends  []send
}

// written sums up what a partition has acknowledged.
type written struct {
	Records int64
	// Digest is the sum of each batch's placement, which is the same in whatever order producers are merged.
	Digest uint64
}

func (w *written) add(other written) {
	w.Records, w.Digest = w.Records+other.Records, w.Digest+other.Digest
}

// placement is a hash of one batch's lying at one offset.
func placement(offset int64, b *readyBatch) uint64 {
	h := (uint64(offset) + 1) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32 ^ uint64(b.bodySum)) * 0xd6e8feb86659fd93
	return h ^ h>>32
}

// send is a batch's place in the log, and the time at which it was due.
type send struct {
	partition int32
	offset    int64
	due       time.Duration
}

func notIdempotent() batch.Producer { return batch.Producer{ID: -1, Epoch: -1} }

func newProducer(c *conn, s *stock, topic string, acks int, partitions []int32) *producer {
	return &producer{
		conn: c, stock: s, topic: topic, acks: int16(acks), identity: notIdempotent(),
		partitions: partitions, perRequest: 1, sequences: make([]int32, len(partitions)),
		written: make([]written, len(partitions)), ends: make([]int64, len(partitions)),
	}
}

func (p *producer) batch(number int) (slot int, b *readyBatch) {
	slot = number % len(p.partitions)
	return slot, &p.stock.batches[(slot+number/len(p.partitions))%len(p.stock.batches)]
}

func (p *producer) request(now time.Time) (bytes int, ok bool) {
	further := 2 // the tags of the topic and of the request
	for i := range p.perRequest {
		_, b := p.batch(p.nextOut + i)
		bytes += b.size()
		further += 4 + kbin.UvarintLen(uint32(b.size()+1)) + b.size() + 1
	}
	out := p.begin(p.scratch, kmsg.Produce, produceVersion)
	out = kbin.AppendInt16(kbin.AppendCompactNullableString(out, nil), p.takeAcks(bytes))
	out = kbin.AppendInt32(out, int32(p.timeout.Milliseconds()))
	out = kbin.AppendCompactString(kbin.AppendCompactArrayLen(out, 1), p.topic)
	out = kbin.AppendCompactArrayLen(out, p.perRequest)
	setSize(out, further)
	for range p.perRequest {
		slot, b := p.batch(p.nextOut)
		p.nextOut++
		out = kbin.AppendUvarint(kbin.AppendInt32(out, p.partitions[slot]), uint32(b.size()+1))
		out = p.stock.appendHeader(out, b, now.UnixMilli(), p.identity, p.takeSequence(slot))
		p.write(now, out)
		p.write(now, b.body)
		out = append(out[:0], noTags)
	}
	p.scratch = append(out, noTags, noTags)
	p.write(now, p.scratch)
	return bytes, true
}

func (p *producer) takeAcks(bytes int) int16 {
	if p.unsettled += bytes; p.settleBytes > 0 && p.unsettled >= p.settleBytes {
		p.unsettled, p.settling = 0, len(p.partitions)
	}
	if p.settling > 0 {
		p.settling -= p.perRequest
		return -1
	}
	return p.acks
}

func (p *producer) takeSequence(slot int) int32 {
	if p.identity.ID < 0 {
		return -1
	}
	sequence := p.sequences[slot]
	p.sequences[slot] = (sequence + int32(p.stock.records)) & math.MaxInt32
	return sequence
}

func (p *producer) response(due time.Duration) (records, bytes int64, err error) {
	r, err := p.reply()
	if err != nil {
		return 0, 0, err
	}
	topics := r.CompactArrayLen()
	skipString(&r)
	if answered := int(r.CompactArrayLen()); topics != 1 || answered != p.perRequest {
		return 0, 0, fmt.Errorf("a produce was answered for %d partitions of %d topics, not %d of 1",
			answered, topics, p.perRequest)
	}
	for range p.perRequest {
		partition, code, offset := r.Int32(), r.Int16(), r.Int64()
		if code != 0 {
			return 0, 0, refusal("Produce", partition, code)
		}
		r.Span(16) // the append time and the log's start
		for range r.CompactArrayLen() {
			r.Int32()
			skipString(&r)
			skipTags(&r)
		}
		skipString(&r)
		skipTags(&r)
		if !r.Ok() {
			return 0, 0, r.Complete()
		}
		size, err := p.acknowledged(partition, offset, due)
		if err != nil {
			return 0, 0, err
		}
		bytes += int64(size)
	}
	p.nextIn += p.perRequest
	return int64(p.perRequest) * p.stock.records, bytes, nil
}

func (p *producer) acknowledged(partition int32, offset int64, due time.Duration) (size int, err error) {
	// A reply may list its partitions in any order. A request holds one, or all.
	slot, b := p.batch(p.nextIn)
	found := p.partitions[slot] == partition
	if p.perRequest > 1 {
		slot, found = slices.BinarySearch(p.partitions, partition)
		_, b = p.batch(p.nextIn + slot)
	}
	if !found {
		return 0, fmt.Errorf("a produce was answered for partition %d, which it was not sent", partition)
	}
	if offset < p.ends[slot] {
		return 0, fmt.Errorf("partition %d put a batch at offset %d, before the end of an earlier one at %d",
			partition, offset, p.ends[slot])
	}
	p.ends[slot] = offset + p.stock.records
	p.written[slot].add(written{p.stock.records, placement(offset, b)})
	if p.traced {
		p.sends = append(p.sends, send{partition, offset, due})
	}
	return b.size(), nil
}
