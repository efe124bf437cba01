package segstore

import (
	"cmp"
	"errors"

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
		records, more, err = l.readSegment(q, q.End)
	}
	if err != nil && swaps != l.swaps.Load() { // compaction may have taken the file, or its index
		return l.Read(q)
	}
	if err != nil {
		return records, false, l.explain(err, q.Offset)
	}
	return records, more, nil
}

// readCommitted is readSegment for a log with aborts at or past the offset.
func (l *Log) readCommitted(x *abortIndex, q Query) (disk.Range, bool, error) {
	for end := cmp.Or(q.End, new(int64)); ; {
		floor := x.floor.Load()
		records, more, err := l.readSegment(q, end)
		if records.File == nil {
			return records, more, err
		}
		err = l.gatherAborts(q.Aborts, q.Offset, *end, q.MayBlock)
		// If compaction has forgotten aborts meanwhile, the file may be one that still has their records.
		if err == nil && floor == x.floor.Load() {
			return records, more, nil
		}
		records.Release()
		if *q.Aborts = (*q.Aborts)[:0]; err != nil {
			return records, false, err
		}
	}
}

// readSegment leaves the file pinned only as part of the range. An end, if given, is set as the query's would be.
func (l *Log) readSegment(q Query, end *int64) (disk.Range, bool, error) {
	r, err := l.openReader(q.Offset, q.MayBlock)
	if err != nil {
		return disk.Range{}, false, err
	}
	records, more, err := r.read(q)
	if records.File != nil && end != nil {
		length := records.Length
		*end, err = r.bound(q, &records)
		more = more || records.Length < length
	}
	if records.File == nil || err != nil {
		r.file.Release()
		return disk.Range{}, more, err
	}
	return records, more, nil
}

// read finds the query's range in the reader's segment, and makes sure that it is in memory.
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

// bound returns an offset that a range does not reach. It cuts the range where the index chunk of its start ends.
func (r *reader) bound(q Query, records *disk.Range) (end int64, err error) {
	err = r.log.withChunk(r.segment, uint32(q.Offset-r.segment.base), r.mayBlock, func(c *chunk) {
		records.Length = min(records.Length, int64(c.end.position)-records.Position)
		last := c.extent(c.find(byPosition, uint32(records.Position+records.Length-1)))
		end = min(q.Limit, r.segment.base+int64(last.end.offset))
	})
	return end, err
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
