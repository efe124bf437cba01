package segstore

import (
	"errors"
	"fmt"
	"sort"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// reader is a pinned segment as it was at one moment.
type reader struct {
	log     *Log
	segment *segment
	file    *disk.Pinned
	summary
	fresh    int64 // from here on the segment is taken to be in memory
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
	return reader{log: l, segment: s, summary: s.summary, fresh: l.freshFrom(s)}, nil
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

// locate returns where the batch that holds an offset starts and ends. If that would take a read, and the batch is
// sure to end within slack bytes, the end is only an upper bound.
func (r *reader) locate(offset, slack int64) (start, end int64, err error) {
	var found extent
	relative := uint32(offset - r.segment.base)
	if relative == 0 && r.size <= slack { // so reading many small logs from their starts does not search the catalog
		return 0, r.size, nil
	}
	err = r.log.withChunk(r.segment, relative, r.mayBlock, func(c *chunk) {
		found = r.clamp(c.extent(c.find(byOffset, relative)))
	})
	start, end = int64(found.position), int64(found.end.position)
	if err != nil || found.length() > spanBytes || found.offset == relative && found.length() <= slack {
		return start, end, err
	}
	return r.locateInSpan(found, offset)
}

// locateInSpan reads a span of small batches, and steps through it to the one that holds an offset.
func (r *reader) locateInSpan(found extent, offset int64) (start, end int64, err error) {
	start = int64(found.position)
	if err := r.warm(start, found.length()); err != nil {
		return 0, 0, err
	}
	buffer := r.log.dir.store.spans.Get().(*[spanBytes]byte)
	defer r.log.dir.store.spans.Put(buffer)
	rest := buffer[:found.length()]
	if n, err := r.file.ReadAt(rest, start); n < len(rest) {
		return 0, 0, r.unreadable(start, err)
	}
	for next, limit := r.segment.base+int64(found.offset), r.segment.base+int64(found.end.offset); ; {
		b, err := r.firstBatch(rest, start, next, limit)
		if err != nil || b.NextOffset() > offset {
			return start, start + int64(len(b)), err
		}
		next, rest, start = b.NextOffset(), rest[len(b):], start+int64(len(b))
	}
}

// firstBatch returns the batch that must begin the rest of a span, which was read at a position and holds the offsets
// from next up to limit. A rotten header must not pass one batch off for another, so its neighbours confirm its
// offsets, or else its checksum does.
func (r *reader) firstBatch(rest batch.View, position, next, limit int64) (batch.View, error) {
	if rest.CheckHeader() != nil || rest.Size() > len(rest) {
		return nil, r.corruption(position, errors.New("no batch begins there"))
	}
	b, after := rest[:rest.Size()], rest[rest.Size():]
	if len(after) >= batch.HeaderSize {
		limit = min(limit, after.BaseOffset())
	}
	begins := b.BaseOffset() == next || r.log.maxGap() > 0 && comesAt(b, next, limit-next)
	if ends := len(after) > 0 || b.NextOffset() == limit; !begins || !ends { // a gap belongs to the span after it
		return nil, r.corruption(position, fmt.Errorf("a batch has offsets %d to %d", b.BaseOffset(), b.LastOffset()))
	}
	if b.NextOffset() != limit {
		if err := b.Verify(); err != nil {
			return nil, r.corruption(position, err)
		}
	}
	return b, nil
}

// readHeader reads the header at a position, which must be that of the batch that holds an offset.
func (r *reader) readHeader(b batch.View, position, offset int64) error {
	if n, err := r.file.ReadAt(b, position); n < len(b) {
		r.log.Suspect(offset)
		return r.unreadable(position, err)
	}
	if b.CheckHeader() != nil || offset < b.BaseOffset() && !r.log.hasGaps() || offset >= b.NextOffset() {
		r.log.Suspect(offset)
		return r.corruption(position, fmt.Errorf("no batch begins there that holds offset %d", offset))
	}
	return nil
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
