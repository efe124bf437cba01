package segstore

import (
	"errors"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
)

// Match is a record that was found by its time.
type Match struct {
	Offset, Timestamp int64
}

// Search returns the first record below the limit whose timestamp is at least the one given, or nil. It waits for
// the disk.
func (l *Log) Search(timestamp, limit int64, records *batch.Validator) (*Match, error) {
	return l.SearchFrom(l.Start(), timestamp, limit, records)
}

// SearchFrom is Search among the records from an offset on.
func (l *Log) SearchFrom(offset, timestamp, limit int64, records *batch.Validator) (*Match, error) {
	for {
		if err := l.Err(); err != nil {
			return nil, err
		}
		if offset = l.firstCandidate(max(offset, l.Start()), timestamp); offset >= limit {
			return nil, nil
		}
		swaps := l.swaps.Load()
		match, next, err := l.searchSpan(offset, timestamp, records)
		if err != nil && swaps != l.swaps.Load() {
			continue
		}
		if err != nil {
			if err = l.explain(err, max(offset, next)); errors.Is(err, ErrOutOfRange) {
				continue
			}
			return nil, err
		}
		if match != nil && match.Offset < limit {
			return match, nil
		}
		offset = next
	}
}

// firstCandidate moves an offset past the segments whose records are all too old.
func (l *Log) firstCandidate(offset, timestamp int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.end > offset && s.maxTimestamp >= timestamp {
			return max(offset, s.base)
		}
	}
	return l.End()
}

// searchSpan looks into the first promising span of the chunk that holds an offset, and says where to go on, or
// where it has failed.
func (l *Log) searchSpan(offset, timestamp int64, records *batch.Validator) (match *Match, next int64, err error) {
	r, err := l.openReader(offset, true)
	if err != nil {
		return nil, 0, err
	}
	defer r.file.Release()
	var found extent
	relative := uint32(offset - r.segment.base)
	err = l.withChunk(r.segment, relative, true, func(c *chunk) {
		from := c.find(byOffset, relative)
		found = extent{span{point: c.end}, c.end}
		if i := slices.IndexFunc(c.spans[from:], func(s span) bool { return s.maxTimestamp >= timestamp }); i >= 0 {
			found = c.extent(from + i)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	found = r.clamp(found)
	if match, err = r.search(found, offset, timestamp, records); err != nil {
		return nil, r.segment.base + int64(found.offset), err
	}
	return match, r.segment.base + int64(found.end.offset), nil
}

func (r *reader) search(in extent, offset, timestamp int64, records *batch.Validator) (*Match, error) {
	position, rest := int64(in.position), make([]byte, in.length())
	if n, err := r.file.ReadAt(rest, position); n < len(rest) {
		return nil, r.unreadable(position, err)
	}
	for next, limit := r.segment.base+int64(in.offset), r.segment.base+int64(in.end.offset); len(rest) > 0; {
		b, err := r.firstBatch(rest, position, next, limit)
		if err != nil {
			return nil, err
		}
		// A client can check the batches of a fetch, but not the offset that it is given here.
		if err := b.Verify(); err != nil {
			return nil, r.corruption(position, err)
		}
		at, atTime, matches, err := records.Seek(b, offset, timestamp)
		if err != nil {
			return nil, r.corruption(position, err)
		}
		if matches {
			return &Match{at, atTime}, nil
		}
		next, rest, position = b.NextOffset(), rest[len(b):], position+int64(len(b))
	}
	return nil, nil
}

// MaxTimestamp is no less than any record's.
func (l *Log) MaxTimestamp() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	ceiling := int64(noTimestamp)
	for _, s := range l.segments {
		ceiling = max(ceiling, s.maxTimestamp)
	}
	return ceiling
}

// Newest returns the first of the records that have the largest timestamp, or nil, among those that a search by time
// can find. None is later than the ceiling.
func Newest(ceiling int64, search func(timestamp int64) (*Match, error)) (*Match, error) {
	// The first try succeeds unless the newest record is deleted or past the limit; then the range is halved.
	var best *Match
	for floor, try := int64(0), ceiling; floor <= ceiling; try = floor + (ceiling-floor)/2 {
		match, err := search(try)
		switch {
		case err != nil:
			return nil, err
		case match == nil:
			ceiling = try - 1
		case match.Timestamp >= ceiling:
			return match, nil
		default:
			best, floor = match, match.Timestamp+1
		}
	}
	return best, nil
}
