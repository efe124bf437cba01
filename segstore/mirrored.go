package segstore

import (
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
)

// DisownProducers forgets what producers wrote before a leader epoch, in a log whose earlier batches are another
// cluster's. That one's ids, epochs and coordinators say nothing about ours of the same number, whose writes they would
// have refused, or taken for retries. Followers and recovery learn them again, so each new leader must call this.
func (l *Log) DisownProducers(ownEpoch int32) {
	_, firstOwn := l.EpochEnd(ownEpoch - 1)
	l.appending.Lock()
	defer l.appending.Unlock()
	for id, known := range l.producers.byID {
		own := slices.DeleteFunc(known.batches[:known.count], func(b producedBatch) bool { return b.offset < firstOwn })
		if known.count = int8(len(own)); known.marker != nil && known.marker.offset < firstOwn {
			known.marker = nil
		}
		if known.count == 0 && known.marker == nil && known.open == nil {
			l.producers.forget(id)
			l.markChanged()
		}
	}
}

// EmptyFrom reports whether the log has only batches of batch.Gap from an offset on. It may wait for the disk.
func (l *Log) EmptyFrom(offset int64) (empty bool, err error) {
	header := make(batch.View, batch.HeaderSize)
	for offset = max(offset, l.Base()); offset < l.End(); offset = header.NextOffset() {
		r, err := l.openReader(offset, true)
		if err != nil {
			return false, err
		}
		position, _, err := r.locate(offset, 0)
		if err == nil {
			err = r.readHeader(header, position, offset)
		}
		if r.file.Release(); err != nil {
			l.Suspect(offset)
			return false, err
		}
		if !header.IsGap() {
			return false, nil
		}
	}
	return true, nil
}
