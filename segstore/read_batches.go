package segstore

import "github.com/klamm-io/klamm/internal/disk"

// Cursor is a place between two batches of a log.
type Cursor struct {
	Offset int64
	// Where that is, if known.
	segment  *segment
	position int64
}

// ReadBatches returns whole batches from a cursor on, of about maxBytes at most, and moves the cursor past them. It
// is for making another replica, so it also reads below the log's start and past any high watermark. It may wait for
// the disk. The caller releases the range.
func (l *Log) ReadBatches(cursor *Cursor, maxBytes int64) (records disk.Range, err error) {
	return l.readBatches(cursor, maxBytes, true)
}

// TryReadBatches is ReadBatches for a range that is in memory. Otherwise it returns ErrWouldBlock.
func (l *Log) TryReadBatches(cursor *Cursor, maxBytes int64) (records disk.Range, err error) {
	return l.readBatches(cursor, maxBytes, false)
}

func (l *Log) readBatches(cursor *Cursor, maxBytes int64, mayBlock bool) (records disk.Range, err error) {
	switch end := l.End(); {
	case l.Err() != nil || cursor.Offset == end:
		return records, l.Err()
	case cursor.Offset > end:
		return records, ErrOutOfRange
	}
	swaps := l.swaps.Load()
	r, err := l.openReader(cursor.Offset, mayBlock)
	if err == nil {
		if records, err = r.readBatches(cursor, maxBytes); err != nil {
			r.file.Release()
		}
	}
	if err != nil && swaps != l.swaps.Load() {
		return l.readBatches(cursor, maxBytes, mayBlock)
	}
	if err != nil {
		return records, l.explain(err, cursor.Offset)
	}
	return records, nil
}

func (r *reader) readBatches(cursor *Cursor, maxBytes int64) (records disk.Range, err error) {
	from, to := cursor.position, r.endPoint()
	if cursor.segment != r.segment {
		from, _, err = r.locate(cursor.Offset, r.size)
	}
	if wanted := from + maxBytes; err == nil && wanted < r.size {
		err = r.log.withChunk(r.segment, uint32(cursor.Offset-r.segment.base), r.mayBlock, func(c *chunk) {
			last := r.clamp(c.extent(c.find(byPosition, uint32(wanted))))
			if to = last.point; int64(last.position) <= from || int64(last.end.position) <= wanted {
				to = last.end
			}
		})
	}
	if err == nil && !r.mayBlock {
		err = r.warm(from, int64(to.position)-from)
	}
	if err != nil {
		return records, err
	}
	*cursor = Cursor{r.segment.base + int64(to.offset), r.segment, int64(to.position)}
	return disk.Range{File: r.file, Position: from, Length: cursor.position - from}, nil
}

// BytesAfter is at least how much of the log lies past a cursor.
func (l *Log) BytesAfter(cursor Cursor) (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.end > cursor.Offset {
			if bytes += s.size; s == cursor.segment {
				bytes -= cursor.position
			}
		}
	}
	return bytes
}
