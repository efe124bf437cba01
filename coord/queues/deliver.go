package queues

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/coord/internal/inflight"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// maxReadBytes is the most that a reply takes of one partition, beyond a single batch. The limit on records
	// usually ends it far sooner, and all of the range is brought into memory first.
	maxReadBytes = 4 << 20
	// scanBytes is the least that is read at a time.
	scanBytes = 32 << 10
)

var scanBuffers = sync.Pool{New: func() any { return new([]byte) }}

// deliver acquires records, and returns the range of a segment that holds them. It may wait for the disk.
func (q *queue) deliver(claim *inflight.Claim, maxBytes int64, atLeastOne bool) (records disk.Range, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.check() != nil {
		return records, nil
	}
	defer q.settle()
	next, limit, ok := q.deliverable()
	if !ok {
		return records, nil
	}
	d := delivery{queue: q, claim: claim, rules: q.rules(), next: next}
	claim.Until = time.Now().Add(q.settings().LockDuration)
	query := segstore.Query{
		Offset: next, Limit: limit, MaxBytes: min(maxBytes, maxReadBytes), AtLeastOne: atLeastOne, MayBlock: true,
	}
	if q.settings().ReadCommitted {
		query.Aborts = &d.aborts
	}
	switch records, more, err := q.partition.Read(query); {
	case errors.Is(err, segstore.ErrOutOfRange) && next < q.partition.Start():
		d.skipTo(q.partition.Start())
	case errors.Is(err, replica.ErrDownloading):
		q.downloading = true
		return records, nil
	case err != nil:
		return records, cmp.Or(q.check(), err)
	case records.Length == 0 && !more: // compaction has left nothing below the limit
		records.Release()
		d.skipTo(limit)
	default:
		return d.take(records)
	}
	q.demandSave()
	return records, nil
}

// delivery is one pass over the batches of a range.
type delivery struct {
	*queue
	claim  *inflight.Claim
	rules  inflight.Rules
	aborts []segstore.Abort
	// next is the first offset that has not been passed.
	next    int64
	skipped bool
}

func (d *delivery) skipTo(end int64) {
	if end > d.next {
		d.window.Skip(d.next, end-1)
		d.next, d.skipped = end, true
	}
}

// take narrows a range to the batches from the first to the last in which it acquires records.
func (d *delivery) take(records disk.Range) (disk.Range, error) {
	var from, to int64
	err := d.eachBatch(records, func(header batch.View, position int64) (more bool) {
		if d.skipTo(header.BaseOffset()); header.IsControl() || header.Count() == 0 || d.isAborted(header) {
			d.skipTo(header.NextOffset())
			return true
		}
		took, more := d.window.Acquire(d.claim, d.next, header.LastOffset(), d.rules)
		if d.next = header.NextOffset(); took {
			if to == 0 {
				from = position
			}
			to = position + int64(header.Size())
		}
		return more
	})
	if d.window.Settle(); d.skipped && to == 0 { // or else the acknowledgement will save it
		d.demandSave()
	}
	if to == 0 {
		records.Release()
		return records, err
	}
	records.Position, records.Length = from, to-from
	return records, nil // what is damaged further on fails the next fetch
}

func (d *delivery) isAborted(header batch.View) bool {
	return header.IsTransactional() && slices.ContainsFunc(d.aborts, func(abort segstore.Abort) bool {
		return abort.ProducerID == header.ProducerID() && abort.First <= header.LastOffset() &&
			header.BaseOffset() < abort.Marker
	})
}

// eachBatch visits the batches that lie whole in a range, and checks each first: a client rejects one that is damaged,
// and a wrong header would have records skipped, both for good.
func (d *delivery) eachBatch(records disk.Range, visit func(b batch.View, position int64) (more bool)) error {
	buffer := scanBuffers.Get().(*[]byte)
	defer scanBuffers.Put(buffer)
	var unread batch.View
	log, end := d.partition.Log(), records.Position+records.Length
	for position := records.Position; position+batch.HeaderSize <= end; {
		size := int64(batch.HeaderSize)
		if unread.CheckHeader() == nil {
			size = int64(unread.Size())
		}
		switch {
		case position+size > end && position > records.Position:
			return nil
		case position+size > end: // a read gives its first batch whole, or not at all
			return log.CheckBatch(unread, d.next)
		case int64(len(unread)) < size:
			length := min(max(size+batch.HeaderSize, scanBytes), end-position)
			*buffer = slices.Grow((*buffer)[:0], int(length))
			unread = (*buffer)[:length]
			if n, err := records.File.ReadAt(unread, position); n < len(unread) {
				return fmt.Errorf("reading a segment at byte %d: %w", position, err)
			}
			continue
		}
		if err := log.CheckBatch(unread[:size], d.next); err != nil || !visit(unread[:size], position) {
			return err
		}
		unread, position = unread[size:], position+size
	}
	return nil
}

// pendingBytes is about how much could be delivered, counted up to a limit.
func (q *queue) pendingBytes(most int64) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	next, limit, ok := q.deliverable()
	if !ok {
		return 0
	}
	records, more, err := q.partition.Read(
		segstore.Query{Offset: next, Limit: limit, MaxBytes: min(most, maxReadBytes), MayBlock: true})
	defer records.Release()
	if more || err != nil {
		return most
	}
	return records.Length
}
