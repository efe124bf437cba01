package load

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
)

// The defaults of Kafka's consumer.
const (
	fetchWait     = 500 * time.Millisecond
	fetchMaxBytes = 50 << 20
)

// fetcher fetches some partitions from their leader, within a fetch session.
type fetcher struct {
	*conn
	topic      string
	partitions []int32
	maxBytes   int // of each partition

	// Of the writing goroutine.
	offsets []int64 // where the next fetch starts, like partitions
	told    []int64 // what the session holds
	session int32
	epoch   int32
	scratch []byte
}

// newFetcher opens a session at the partitions' ends, where there is nothing to read.
func newFetcher(c *conn, log *topic, partitions []int32, maxBytes int) (*fetcher, error) {
	f := &fetcher{conn: c, topic: log.Name, partitions: partitions, maxBytes: maxBytes}
	f.told = make([]int64, len(partitions))
	for _, partition := range partitions {
		f.offsets = append(f.offsets, log.Partitions[partition].End)
	}
	session, err := f.roundTrip(0, func(int, []byte) error { return nil })
	f.session = session
	return f, c.blame(err)
}

func (f *fetcher) roundTrip(wait time.Duration, visit func(slot int, batches []byte) error) (session int32, err error) {
	f.ask(time.Now(), wait)
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.answer(visit)
}

// ask queues a fetch that names the partitions whose offset has moved, or all if the broker granted no session.
func (f *fetcher) ask(now time.Time, wait time.Duration) {
	epoch := int32(-1)
	if f.session != 0 || f.epoch == 0 {
		epoch = f.epoch
	}
	f.epoch++
	named := 0
	for slot, offset := range f.offsets {
		if epoch <= 0 || offset != f.told[slot] {
			named++
		}
	}
	out := f.beginFetch(wait, f.session, epoch)
	out = kbin.AppendCompactArrayLen(out, min(named, 1))
	if named > 0 {
		out = kbin.AppendCompactArrayLen(kbin.AppendCompactString(out, f.topic), named)
		for slot, offset := range f.offsets {
			if epoch <= 0 || offset != f.told[slot] {
				out = f.appendPartition(out, f.partitions[slot], offset)
			}
		}
		out = append(out, noTags)
	}
	copy(f.told, f.offsets)
	f.endFetch(now, out)
}

func (f *fetcher) beginFetch(wait time.Duration, session, epoch int32) []byte {
	const consumer, minBytes, readUncommitted = -1, 1, 0
	out := kbin.AppendInt32(f.begin(f.scratch, kmsg.Fetch, fetchVersion), consumer)
	out = kbin.AppendInt32(kbin.AppendInt32(out, int32(wait.Milliseconds())), minBytes)
	out = append(kbin.AppendInt32(out, int32(max(fetchMaxBytes, f.maxBytes))), readUncommitted)
	return kbin.AppendInt32(kbin.AppendInt32(out, session), epoch)
}

func (f *fetcher) appendPartition(out []byte, partition int32, offset int64) []byte {
	const unknown = -1 // the leader's epoch, that of the last batch, and the log's start
	out = kbin.AppendInt32(kbin.AppendInt32(out, partition), unknown)
	out = kbin.AppendInt32(kbin.AppendInt64(out, offset), unknown)
	return append(kbin.AppendInt32(kbin.AppendInt64(out, unknown), int32(f.maxBytes)), noTags)
}

func (f *fetcher) endFetch(now time.Time, out []byte) {
	out = kbin.AppendCompactArrayLen(out, 0)                      // nothing to forget
	f.scratch = append(kbin.AppendCompactString(out, ""), noTags) // no rack
	setSize(f.scratch, 0)
	f.write(now, f.scratch)
}

// answer reads a reply, and shows visit each partition's batches, of which the last may be cut.
func (f *fetcher) answer(visit func(slot int, batches []byte) error) (session int32, err error) {
	r, err := f.reply()
	if err != nil {
		return 0, err
	}
	r.Int32() // the throttle time
	code, session := r.Int16(), r.Int32()
	if code != 0 {
		return 0, fmt.Errorf("a fetch: %w", kerr.ErrorForCode(code))
	}
	for range r.CompactArrayLen() {
		skipString(&r)
		for range r.CompactArrayLen() {
			if err := f.answerFor(&r, visit); err != nil {
				return 0, err
			}
		}
		skipTags(&r)
	}
	return session, r.Complete()
}

func (f *fetcher) answerFor(r *kbin.Reader, visit func(slot int, batches []byte) error) error {
	partition, code := r.Int32(), r.Int16()
	if code != 0 {
		return refusal("Fetch", partition, code)
	}
	r.Span(24) // the high watermark, the last stable offset and the log's start
	for range r.CompactArrayLen() {
		r.Span(16) // an aborted transaction
		skipTags(r)
	}
	r.Int32() // the preferred replica
	batches := r.CompactNullableBytes()
	skipTags(r)
	slot, found := slices.BinarySearch(f.partitions, partition)
	switch {
	case !r.Ok():
		return r.Complete()
	case !found:
		return fmt.Errorf("a fetch was answered for partition %d, which it was not asked for", partition)
	}
	return visit(slot, batches)
}

// endSession frees the session's place at the broker, which in Kafka outlives the connection.
// It takes another connection, since the fetcher's own may have been cut with a fetch waiting.
func (f *fetcher) endSession(over *conn) error {
	closer := fetcher{conn: over}
	closer.endFetch(time.Now(), kbin.AppendCompactArrayLen(closer.beginFetch(0, f.session, -1), 0))
	if err := over.out.Flush(); err != nil {
		return over.blame(err)
	}
	_, err := closer.answer(nil)
	return over.blame(err)
}

// cutBatch takes the first batch off a partition's data. It returns nil if no whole one is left.
func cutBatch(data []byte) (first batch.View, rest []byte) {
	if len(data) < batch.HeaderSize {
		return nil, nil
	}
	size := batch.View(data).Size()
	if size < batch.HeaderSize || size > len(data) {
		return nil, nil
	}
	return data[:size], data[size:]
}
