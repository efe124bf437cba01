package segstore

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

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

// AppendCopy appends batches of another replica as they are, once it has checked that they are whole and go on from
// the log's end. It may wait for the disk. After an error the first of them may have been appended.
func (l *Log) AppendCopy(batches []byte, now int64) error {
	if err := l.checkCopy(batches); err != nil {
		return err
	}
	for len(batches) > 0 {
		copied, err := l.tryCopy(batches, now)
		if copied == 0 && err == nil {
			l.dir.dirty.await(&l.dir.fault)
			copied, err = l.makeRoomForCopy(batches, now)
		}
		if err != nil {
			return err
		}
		batches = batches[copied:]
	}
	return nil
}

// TryAppendCopy is AppendCopy for as many bytes of the batches as need no waiting.
func (l *Log) TryAppendCopy(batches []byte, now int64) (copied int, err error) {
	if err := l.checkCopy(batches); err != nil || len(batches) == 0 {
		return 0, err
	}
	return l.tryCopy(batches, now)
}

// checkCopy goes beyond the checksums, which cover neither offsets nor epochs.
func (l *Log) checkCopy(batches []byte) error {
	for offset, epoch := l.End(), l.LastEpoch(); len(batches) > 0; {
		b := batch.View(batches)
		err := b.CheckHeader()
		if err == nil {
			b = b[:min(len(b), b.Size())]
			err = b.Verify()
		}
		if err == nil && (!comesAt(b, offset, l.maxGap()) || b.LeaderEpoch() < epoch) {
			err = fmt.Errorf("it has offset %d and leader epoch %d, after epoch %d", b.BaseOffset(), b.LeaderEpoch(), epoch)
		}
		if err != nil {
			return fmt.Errorf("the batch that was sent for offset %d is wrong: %w", offset, err)
		}
		offset, epoch, batches = b.NextOffset(), b.LeaderEpoch(), batches[len(b):]
	}
	return nil
}

func (l *Log) makeRoomForCopy(batches batch.View, now int64) (copied int, err error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.Err(); err != nil {
		return 0, err
	}
	if err := l.dir.judge(l.prepare(batches[:batches.Size()], now)); err != nil {
		return 0, err
	}
	return l.tryCopy(batches, now)
}

// tryCopy writes as many of the batches as the last segment has room for.
func (l *Log) tryCopy(batches []byte, now int64) (copied int, err error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	if err := l.Err(); err != nil || l.room == 0 || l.dir.dirty.atLimit() {
		return 0, err
	}
	active, settings := l.active(), l.settings.Load()
	for end := active.end; copied < len(batches); {
		b, size := batch.View(batches[copied:]), active.size+int64(copied)
		if b = b[:b.Size()]; size+int64(len(b)) > l.room || active.refuses(b, size, end, settings, now) {
			break
		}
		copied, end = copied+len(b), b.NextOffset()
	}
	if copied == 0 {
		return 0, nil
	}
	l.vectors = append(l.vectors[:0], batches[:copied])
	if written, err := l.write(active, now); !written {
		return 0, err
	}
	l.scheduleSync(settings)
	return copied, nil
}
