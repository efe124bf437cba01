package segstore

// The kernel counts pages as cached while it is still reading them ahead, and a read near the edge of what it has
// makes it read on. So an event loop takes a range only if the file is also in memory well past it.
const (
	// readAheadBytes is more than the kernel reads ahead of a reader, at the settings that people use.
	readAheadBytes = 16 << 20
	// probeBytes is how often a reader looks that far ahead in a segment that has not been found cold.
	probeBytes = 1 << 20
)

// freshBytes is the most of a segment's end that is read without asking whether it is in memory.
const freshBytes = 1 << 20

// freshFrom is where that part begins. What the log has not written out is likely to be there, but the kernel writes and
// drops pages by itself when memory is short. Where it cannot be asked, likely must do. The caller holds mu.
func (l *Log) freshFrom(s *segment) int64 {
	if !l.dir.store.seesCache {
		return s.flushed
	}
	return max(s.flushed, s.size-freshBytes)
}

// warm makes sure that a range is in the page cache.
func (r *reader) warm(position, length int64) error {
	switch {
	case position >= r.fresh || r.isSettled(position, length):
		return nil
	case !r.mayBlock:
		return ErrWouldBlock
	}
	if err := r.file.Warm(position, length); err != nil {
		return r.unreadable(position, err)
	}
	coldAt := position + length
	if ahead := r.ahead(coldAt); ahead <= 0 || r.file.Cached(coldAt, ahead) && r.file.Warm(coldAt, ahead) == nil {
		coldAt = 0
	}
	r.segment.coldAt.Store(coldAt)
	return nil
}

// isSettled reports whether a range can be read without waiting.
func (r *reader) isSettled(position, length int64) bool {
	end, coldAt := position+length, r.segment.coldAt.Load()
	switch ahead := r.ahead(end); {
	case coldAt > 0 && max(position-coldAt, coldAt-position) < readAheadBytes:
		return false
	case ahead > 0 && (coldAt > 0 || position/probeBytes != end/probeBytes) && !r.file.Cached(end+ahead-1, 1):
		return false
	default:
		return r.file.Cached(position, length)
	}
}

// ahead is how much the kernel might read from the device on its own after a position.
func (r *reader) ahead(position int64) int64 { return min(readAheadBytes, r.fresh-position) }
