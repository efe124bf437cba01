package segstore

import (
	"errors"
	"fmt"
	"sort"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// Query asks for the batches from the one that holds Offset up to Limit, which must not be inside a batch. A gap that
// compaction has left counts as part of the batch after it.
type Query struct {
	Offset, Limit int64
	MaxBytes      int64
	// AtLeastOne has the first batch returned even if it is larger than MaxBytes.
	AtLeastOne bool
	// HeaderOnly, with AtLeastOne, cuts the range after the first batch's header.
	HeaderOnly bool
	// MayBlock lets the call wait for the disk. Either way, the range that it returns is in the page cache.
	MayBlock bool
	// Aborts, an empty list, is for a read_committed consumer. It gets those that overlap the range.
	Aborts *[]Abort
	// End, if set, gets an offset that the range does not reach. It is exact but for small batches and one that is cut.
	End *int64
}

// Read returns a range of one segment, which may end inside a batch, and whether there is more below the limit.
// The caller releases the range.
func (l *Log) Read(q Query) (records disk.Range, more bool, err error) {
	if err := l.Err(); err != nil {
		return records, false, err
	}
	if q.Offset < l.Start() || q.Offset > l.End() {
		return records, false, ErrOutOfRange
	}
	if q.Offset >= q.Limit || q.MaxBytes <= 0 && !q.AtLeastOne {
		return records, q.Offset < q.Limit, nil
	}
	swaps := l.swaps.Load()
	if t := l.transactions.Load(); t != nil && q.Aborts != nil && t.aborts.end.Load() > q.Offset {
		records, more, err = l.readCommitted(&t.aborts, q)
	} else {
		_, records, more, err = l.readSegment(q)
	}
	if err != nil && swaps != l.swaps.Load() { // compaction may have taken the file, or its index
		return l.Read(q)
	}
	if err != nil {
		return records, false, l.explain(err, q.Offset)
	}
	return records, more, nil
}

// readSegment leaves the reader's file pinned only as part of the range.
func (l *Log) readSegment(q Query) (r reader, records disk.Range, more bool, err error) {
	if r, err = l.openReader(q.Offset, q.MayBlock); err == nil {
		if records, more, err = r.read(q); records.File == nil {
			r.file.Release()
		} else if q.End != nil {
			length := records.Length
			if *q.End, err = r.bound(q.Offset, &records); err != nil {
				records.Release()
			}
			*q.End, more = min(*q.End, q.Limit), more || records.Length < length
		}
	}
	return r, records, more, err
}

// explain tells a read that has lost a race with a deletion from one that has met a fault.
func (l *Log) explain(err error, offset int64) error {
	switch {
	case errors.Is(err, ErrWouldBlock):
		return err
	case l.Err() != nil:
		return l.Err()
	case offset < l.Start():
		return ErrOutOfRange
	default:
		l.Suspect(offset)
		return l.dir.judge(err)
	}
}

// reader is a pinned segment as it was at one moment.
type reader struct {
	log     *Log
	segment *segment
	file    *disk.Pinned
	summary
	flushed  int64
	mayBlock bool
}

// readerAt finds the segment that holds an offset, and leaves it closed.
func (l *Log) readerAt(offset int64) (reader, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].end > offset })
	if i == len(l.segments) || l.segments[i].base > offset {
		return reader{}, disk.ErrRetired
	}
	s := l.segments[i]
	return reader{log: l, segment: s, summary: s.summary, flushed: s.flushed}, nil
}

// openReader opens the segment that holds an offset.
func (l *Log) openReader(offset int64, mayBlock bool) (r reader, err error) {
	if r, err = l.readerAt(offset); err != nil {
		return r, err
	}
	switch r.file, r.mayBlock = r.segment.file.TryPin(), mayBlock; {
	case r.file != nil:
	case mayBlock:
		r.file, err = r.segment.file.Pin()
	default:
		err = ErrWouldBlock
	}
	return r, err
}

func (r *reader) endPoint() point { return point{uint32(r.end - r.segment.base), uint32(r.size)} }

// clamp cuts a span at the segment's size, which a truncation leaves the index reaching past.
func (r *reader) clamp(e extent) extent {
	if end := r.endPoint(); e.position >= end.position {
		e.point, e.end = end, end
	} else if e.end.position > end.position {
		e.end = end
	}
	return e
}

func (r *reader) read(q Query) (records disk.Range, more bool, err error) {
	from, firstEnd, err := r.locate(q.Offset, q.MaxBytes)
	if err != nil {
		return records, false, err
	}
	limit := r.size
	if q.Limit < r.end {
		if limit, _, err = r.locate(q.Limit, r.size); err != nil {
			return records, false, err
		}
	}
	to := limit
	switch {
	case q.HeaderOnly:
		to = min(limit, from+batch.HeaderSize)
	case from+q.MaxBytes >= limit:
	case from+q.MaxBytes >= firstEnd:
		to = r.dropCutBatch(from + q.MaxBytes)
	case q.AtLeastOne:
		to = firstEnd
	default:
		return records, true, nil
	}
	if err := r.warm(from, to-from); err != nil {
		return records, false, err
	}
	return disk.Range{File: r.file, Position: from, Length: to - from}, to < limit || q.Limit > r.end, nil
}

// locate returns where the batch that holds an offset starts and ends. If that would take a read, and the batch is
// sure to end within slack bytes, the end is only an upper bound.
func (r *reader) locate(offset, slack int64) (start, end int64, err error) {
	var found extent
	relative := uint32(offset - r.segment.base)
	err = r.log.withChunk(r.segment, relative, r.mayBlock, func(c *chunk) {
		found = r.clamp(c.extent(c.find(byOffset, relative)))
	})
	start, end = int64(found.position), int64(found.end.position)
	if err != nil || found.length() > spanBytes || found.offset == relative && found.length() <= slack {
		return start, end, err
	}
	if err := r.warm(start, found.length()); err != nil {
		return 0, 0, err
	}
	buffer := r.log.dir.store.spans.Get().(*[spanBytes]byte)
	defer r.log.dir.store.spans.Put(buffer)
	rest := buffer[:found.length()]
	if n, err := r.file.ReadAt(rest, start); n < len(rest) {
		return 0, 0, r.unreadable(start, err)
	}
	// A rotten header must not make a reader miss its batch. One that seems to end early shows as a gap after it.
	next, limit := r.segment.base+int64(found.offset), r.segment.base+int64(found.end.offset)
	for before := batch.View(nil); ; {
		b, err := r.firstBatch(rest, start)
		if err == nil && b.BaseOffset() != next &&
			(!r.log.hasGaps() || !comesAt(b, next, limit-next) || before != nil && before.Verify() != nil) {
			err = r.corruption(start, fmt.Errorf("a batch has offset %d", b.BaseOffset()))
		}
		if err != nil || b.NextOffset() > offset {
			return start, start + int64(len(b)), err
		}
		before, next, rest, start = b, b.NextOffset(), rest[len(b):], start+int64(len(b))
	}
}

// firstBatch returns the batch that the index says must begin the data, which was read at a position.
func (r *reader) firstBatch(data []byte, position int64) (batch.View, error) {
	b := batch.View(data)
	if b.CheckHeader() != nil || b.Size() > len(data) {
		return nil, r.corruption(position, errors.New("no batch begins there"))
	}
	return b[:b.Size()], nil
}

func (r *reader) corruption(position int64, cause error) error {
	return fmt.Errorf("%s is %w at byte %d: %w", r.segment.file.Path(), disk.ErrCorrupt, position, cause)
}

// unreadable takes a bad sector or a short file for damage to the segment, not for a failure of the whole disk.
func (r *reader) unreadable(position int64, err error) error {
	if isLoss(err) {
		return r.corruption(position, err)
	}
	return err
}

// dropCutBatch moves the end of a range back to the start of the batch that it would cut, where the index in memory
// knows that. A client throws the part away.
func (r *reader) dropCutBatch(end int64) int64 {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	if c := r.segment.resident(byPosition, uint32(end)); c != nil {
		if found := c.extent(c.find(byPosition, uint32(end))); found.length() > spanBytes {
			return int64(found.position)
		}
	}
	return end
}
