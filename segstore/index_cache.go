package segstore

import (
	"slices"
	"sync"
	"unsafe"
)

// indexCache bounds the memory of the index chunks that the catalog has too. Event loops cannot read the catalog,
// so a chunk that is not here sends a fetch to a worker.
type indexCache struct {
	limit int64
	free  sync.Pool // of full-sized chunks

	mu    sync.Mutex // taken before a log's locks
	queue []cachedChunk
	bytes int64
	// untilSweep is how many more chunks are admitted before those of deleted segments are looked for.
	untilSweep int
}

type cachedChunk struct {
	log     *Log
	segment *segment
	chunk   *chunk
}

func (c cachedChunk) memory() int64 {
	return int64(unsafe.Sizeof(c)+unsafe.Sizeof(*c.chunk)) + int64(cap(c.chunk.spans))*int64(unsafe.Sizeof(span{}))
}

// newChunk returns an empty chunk. Only a log that has filled one gets all the room at once.
func (c *indexCache) newChunk(busy bool) *chunk {
	if !busy {
		return new(chunk)
	}
	if reused, ok := c.free.Get().(*chunk); ok {
		return reused
	}
	return &chunk{spans: make([]span, 0, chunkSpans)}
}

// admit takes charge of a sealed chunk, and evicts those that have gone unread for longest.
func (c *indexCache) admit(newcomer cachedChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.untilSweep--; c.untilSweep < 0 {
		c.sweep()
	}
	c.queue, c.bytes = append(c.queue, newcomer), c.bytes+newcomer.memory()
	for chances := len(c.queue); c.bytes > c.limit; chances-- {
		oldest := c.queue[0]
		c.queue[0], c.queue = cachedChunk{}, c.queue[1:]
		if !oldest.evict(chances > 0) {
			c.queue = append(c.queue, oldest)
			continue
		}
		if c.bytes -= oldest.memory(); cap(oldest.chunk.spans) >= chunkSpans {
			*oldest.chunk = chunk{spans: oldest.chunk.spans[:0]}
			c.free.Put(oldest.chunk)
		}
	}
}

// sweep lets go of the chunks of deleted segments. Each keeps its segment and its log alive, which the limit does not count.
func (c *indexCache) sweep() {
	c.queue = slices.DeleteFunc(c.queue, func(cached cachedChunk) bool {
		gone := cached.isGone()
		if gone {
			c.bytes -= cached.memory()
		}
		return gone
	})
	c.untilSweep = len(c.queue) / 4
}

func (c cachedChunk) isGone() bool {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	i, found := slices.BinarySearchFunc(c.log.segments, c.segment.segmentID, (*segment).compare)
	return !found || c.log.segments[i] != c.segment
}

func (c cachedChunk) evict(spareIfUsed bool) bool {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	if c.chunk.used && spareIfUsed {
		c.chunk.used = false
		return false
	}
	i, _ := c.segment.place(c.chunk)
	c.segment.chunks = slices.Delete(c.segment.chunks, i, i+1)
	return true
}
