package segstore

// Segment describes one file of a log.
type Segment struct {
	End, Bytes int64
	// Newest is the time that retention goes by; Created is by the broker's clock.
	Newest, Created int64
}

// Segments describes the files in order. The last is the one that is appended to.
func (l *Log) Segments() []Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	described := make([]Segment, len(l.segments))
	for i, s := range l.segments {
		described[i] = Segment{s.end, s.size, s.newest(), s.createdAt}
	}
	return described
}

// SetTiered says that the records below an offset are in the object store, or deleted. In a tiered topic, retention
// drops no others.
func (l *Log) SetTiered(offset int64) { l.tiered.Store(offset) }

// Seal starts a new segment, unless the last is empty.
func (l *Log) Seal() (err error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.finishTruncation(); err != nil {
		return l.dir.judge(err)
	}
	active, room := l.pause()
	if active != nil && active.size > 0 {
		room, err = l.rollEarly(active, room)
	}
	l.resume(room)
	return l.dir.judge(err)
}
