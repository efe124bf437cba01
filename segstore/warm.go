package segstore

// readAheadBytes is more than the kernel reads ahead of a reader, at the settings that people use.
const readAheadBytes = 16 << 20

// warm makes sure that a range is in the page cache. What has not been written out yet still is.
func (r *reader) warm(position, length int64) error {
	switch {
	case position >= r.flushed || r.isSettled(position, length):
		return nil
	case r.mayBlock:
		return r.unreadable(position, r.file.Warm(position, length))
	default:
		return ErrWouldBlock
	}
}

// isSettled reports whether a range can be read without waiting. Pages count as cached while the kernel is still
// reading them ahead, and touching them makes it read on. So once a segment has been found cold, a range is trusted
// only when all that follows it for a good way is cached too.
func (r *reader) isSettled(position, length int64) bool {
	cold := r.segment.cold.Load()
	if cold {
		length = max(length, min(length+readAheadBytes, r.flushed-position))
	}
	cached := r.file.Cached(position, length)
	if cached == cold {
		r.segment.cold.Store(!cached)
	}
	return cached
}
