package segstore

import (
	"cmp"
	"slices"
	"sort"

	"github.com/klamm-io/klamm/internal/batch"
)

const (
	// spanBytes is the most that a span of several batches covers. So a longer span is one batch, whose bounds
	// are known without reading it.
	spanBytes = 4096
	// chunkSpans is how many spans are stored and cached together.
	chunkSpans = 512
)

// point is the start of a batch, counted from the start of its segment.
type point struct {
	offset, position uint32
}

// span is an entry of the offset and time index: the batches from its point to the next span's.
type span struct {
	point
	maxTimestamp int64
}

// chunk is a run of a segment's spans. Its log's mu guards it.
type chunk struct {
	spans []span
	end   point
	// changed says that the catalog's copy is out of date; used, that it was read since the cache last looked.
	changed, used bool
}

// extent is a span with its end.
type extent struct {
	span
	end point
}

func (e extent) length() int64 { return int64(e.end.position - e.position) }

func (c *chunk) extent(i int) extent {
	if i+1 < len(c.spans) {
		return extent{c.spans[i], c.spans[i+1].point}
	}
	return extent{c.spans[i], c.end}
}

// byOffset and byPosition are the two orders that the index can be searched in.
func byOffset(p point) uint32   { return p.offset }
func byPosition(p point) uint32 { return p.position }

// find returns the place of the span that holds the target, which must be in the chunk.
func (c *chunk) find(order func(point) uint32, target uint32) int {
	return sort.Search(len(c.spans), func(i int) bool { return order(c.spans[i].point) > target }) - 1
}

// index adds the batch that is about to be counted into the segment's size.
func (s *segment) index(b batch.View, cache *indexCache) {
	start := point{uint32(s.end - s.base), uint32(s.size)}
	end := point{uint32(b.NextOffset() - s.base), start.position + uint32(b.Size())}
	open := s.open
	if open != nil && end.position-open.spans[len(open.spans)-1].position <= spanBytes {
		last := &open.spans[len(open.spans)-1]
		last.maxTimestamp = max(last.maxTimestamp, b.MaxTimestamp())
	} else {
		if open == nil || len(open.spans) == chunkSpans {
			s.seal()
			open = cache.newChunk(open != nil)
			s.open, s.chunks = open, append(s.chunks, open)
		}
		open.spans = append(open.spans, span{start, b.MaxTimestamp()})
	}
	open.end, open.changed = end, true
}

// seal ends the open chunk, which the next checkpoint then hands over to the cache.
func (s *segment) seal() {
	if s.open != nil {
		s.open.changed, s.changed, s.open = true, true, nil
	}
}

// resident returns the chunk that holds the target, if it is in memory.
func (s *segment) resident(order func(point) uint32, target uint32) *chunk {
	i := sort.Search(len(s.chunks), func(i int) bool { return order(s.chunks[i].end) > target })
	if i == len(s.chunks) || order(s.chunks[i].spans[0].point) > target {
		return nil
	}
	s.chunks[i].used = true
	return s.chunks[i]
}

// place returns where a chunk is, or belongs, among those in memory.
func (s *segment) place(c *chunk) (int, bool) {
	return slices.BinarySearchFunc(s.chunks, c.spans[0].offset, func(c *chunk, offset uint32) int {
		return cmp.Compare(c.spans[0].offset, offset)
	})
}

// withChunk shows the chunk that holds an offset to a function, which must not keep it or block.
func (l *Log) withChunk(s *segment, offset uint32, mayBlock bool, look func(*chunk)) error {
	l.mu.Lock()
	found := s.resident(byOffset, offset)
	if found != nil {
		look(found)
	}
	l.mu.Unlock()
	switch {
	case found != nil:
		return nil
	case !mayBlock:
		return ErrWouldBlock
	}
	loaded, err := l.dir.catalog.chunks(l.LogID, s.segmentID, offset)
	if err != nil {
		return err
	}
	look(loaded[0])
	for _, c := range loaded {
		l.mu.Lock()
		i, known := s.place(c)
		if !known {
			s.chunks = slices.Insert(s.chunks, i, c)
		}
		l.mu.Unlock()
		if !known {
			l.dir.store.index.admit(cachedChunk{l, s, c})
		}
	}
	return nil
}
