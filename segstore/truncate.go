package segstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// severance is a truncation that memory has seen and the files have not. No append gets past it.
type severance struct {
	kept  *segment
	later []*segment
	// recorded says that the catalog describes bytes that are to go, and so must be brought up to date first.
	recorded bool
}

// Truncate durably drops the batch that holds an offset and all after it, or returns ErrOutOfRange if that batch
// begins before the log's start, or ErrCompacted. The log goes on in a new file, since sockets may still hold pages of
// the old one. No append may run meanwhile. After an error the log may have been cut in memory only; the next append
// or truncation then finishes the work.
func (l *Log) Truncate(offset int64) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if offset < l.Start() {
		return ErrOutOfRange
	}
	// Whatever is committed may have displaced records on the replica that this one has copied.
	if offset < l.End() && (offset < l.reach || l.hasGaps() && offset < l.Committed()) {
		return ErrCompacted
	}
	err := l.finishTruncation()
	if err == nil && offset < l.End() {
		if err = l.sever(offset); err == nil {
			err = l.finishTruncation()
		} else {
			l.Suspect(offset)
		}
	}
	return l.dir.judge(err)
}

// Truncations counts the times that the log has been cut since it was loaded.
func (l *Log) Truncations() int64 { return l.truncations.Load() }

func (l *Log) sever(offset int64) error {
	if err := l.trim(l.pause()); err != nil {
		return err
	}
	kept, position, offset, err := l.batchAt(offset)
	if err != nil {
		return err
	}
	if offset < l.Start() {
		return ErrOutOfRange
	}
	firsts, err := l.survey(offset)
	if err != nil {
		return err
	}
	open, err := l.openAt(offset, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	l.generation++
	id := segmentID{offset, l.generation}
	var file *disk.Handle
	if err := l.dir.withReserve(func() (err error) {
		file, err = l.dir.store.handles.Create(filepath.Join(l.path(), id.fileName()))
		return err
	}); err != nil {
		return err
	}
	l.exclusively(func() {
		from := slices.Index(l.segments, kept)
		l.active().seal()
		for _, s := range l.segments[from:] {
			l.flushedLocked(s, s.size)
			l.size -= s.size
		}
		l.severance = &severance{kept, slices.Clone(l.segments[from+1:]), l.captured > offset}
		l.severed = append(l.severed, l.severance.later...)
		// The index keeps its entries past the cut, and readers stop at the size.
		kept.size, kept.end, kept.changed, l.size = position, offset, true, l.size+position
		kept.flushed, kept.syncedSize = position, min(kept.syncedSize, position)
		l.segments = append(l.segments[:from+1], newSegment(id, file, time.Now().UnixMilli()))
		l.epochs = slices.DeleteFunc(l.epochs, func(e epochStart) bool { return e.offset >= offset })
		l.producers.rewind(offset, firsts)
		l.rewindTransactions(offset, open)
		l.truncations.Add(1)
		l.end.Store(offset)
		l.synced.Store(min(l.Synced(), offset))
		l.committed.Store(min(l.committed.Load(), offset))
	})
	return nil
}

// batchAt finds the batch that holds an offset. Replicas that have diverged need not agree on where batches begin.
func (l *Log) batchAt(offset int64) (in *segment, position, base int64, err error) {
	r, err := l.openReader(offset, true)
	if err != nil {
		return nil, 0, 0, err
	}
	defer r.file.Release()
	if position, _, err = r.locate(offset, 0); err != nil {
		return nil, 0, 0, err
	}
	header := make(batch.View, batch.HeaderSize)
	if err := r.readHeader(header, position, offset); err != nil {
		return nil, 0, 0, err
	}
	base = header.BaseOffset()
	return r.segment, position, base, r.checkCut(position, base)
}

// checkCut has the index confirm the offset in a batch's header, which no checksum covers and which is to become the
// log's end. That must be the end of a batch, so there may be no gap before this one either.
func (r *reader) checkCut(position, base int64) (err error) {
	at, before := int64(-1), int64(-1)
	if r.segment.base <= base && base < r.end {
		at, _, err = r.locate(base, 0)
	}
	if err == nil && at == position && base > r.segment.base {
		before, _, err = r.locate(base-1, 0)
	}
	switch {
	case err != nil || at == position && before != position:
		return err
	case at == position && r.log.hasGaps():
		return ErrCompacted
	default:
		return r.corruption(position, fmt.Errorf("a batch has offset %d", base))
	}
}

// survey returns the header of each producer's first batch from an offset on. A marker gives way to the records that
// follow it in the same epoch, since those show the sequence.
func (l *Log) survey(offset int64) (map[int64]batch.View, error) {
	firsts := map[int64]batch.View{}
	return firsts, l.scanHeaders(offset, l.End(), func(b batch.View) {
		id := b.ProducerID()
		if first := firsts[id]; id >= 0 && (first == nil || first.IsControl() && first.ProducerEpoch() == b.ProducerEpoch()) {
			firsts[id] = slices.Clone(b)
		}
	})
}

// scanHeaders shows a function the header of each batch from one offset up to another.
func (l *Log) scanHeaders(from, to int64, visit func(batch.View)) error {
	for from < to {
		r, err := l.openReader(from, true)
		if err != nil {
			return err
		}
		err = r.scanHeaders(from, to, visit)
		if r.file.Release(); err != nil {
			return err
		}
		from = r.end
	}
	return nil
}

func (r *reader) scanHeaders(offset, to int64, visit func(batch.View)) error {
	position, _, err := r.locate(offset, 0)
	if err != nil {
		return err
	}
	for b := make(batch.View, batch.HeaderSize); position < r.size && offset < to; position += int64(b.Size()) {
		if err := r.readHeader(b, position, offset); err != nil {
			return err
		}
		if offset = b.NextOffset(); offset <= to {
			visit(b)
		}
	}
	return nil
}

// finishTruncation brings the files into line with a paused log. The caller holds upkeep.
func (l *Log) finishTruncation() error {
	pending := l.severance
	if pending == nil {
		return nil
	}
	if pending.recorded {
		if err := l.dir.checkpoint(); err != nil {
			return err
		}
		pending.recorded = false
	}
	for _, s := range pending.later {
		s.file.Retire()
		if err := disk.RemoveIfExists(l.dir.store.files, s.file.Path()); err != nil {
			return err
		}
	}
	if err := l.syncDirectory(); err != nil {
		return err
	}
	if err := l.cutFile(pending.kept); err != nil {
		return err
	}
	l.severance = nil
	return nil
}

// cutFile durably drops what a segment's file has past its size.
func (l *Log) cutFile(s *segment) error {
	return l.flush(s, func(file disk.File) error {
		size, err := file.Size()
		if err == nil && size > s.size {
			err = file.Truncate(s.size)
		}
		if err != nil {
			return err
		}
		return file.Sync()
	})
}

// dropSevered finishes a truncation that a crash has interrupted, and returns the files that still count.
func (l *Log) dropSevered(ids []segmentID) (kept []segmentID, err error) {
	last := l.active()
	if last == nil {
		return ids, nil
	}
	for _, id := range ids {
		left, err := l.isLeftOver(id)
		if left {
			err = l.dir.store.files.Remove(filepath.Join(l.path(), id.fileName()))
		} else {
			kept = append(kept, id)
		}
		if err != nil {
			return nil, err
		}
	}
	if n := len(l.segments); n > 1 {
		if before := l.segments[n-2]; before.generation != last.generation && slices.Contains(ids, before.segmentID) {
			err = l.cutFile(before)
		}
	}
	if err == nil && len(kept) < len(ids) {
		err = l.syncDirectory()
	}
	return kept, err
}

// isLeftOver reports whether a file is one that the checkpoint's last truncation has dropped, or the empty one of a
// truncation that never took effect. Records among the checkpoint's files mean that the catalog is out of date.
func (l *Log) isLeftOver(id segmentID) (bool, error) {
	switch i, known := slices.BinarySearchFunc(l.segments, id, (*segment).compare); {
	case known || i == 0:
		return false, nil
	case i == len(l.segments):
		return id.generation < l.active().cuts(), nil
	}
	file, err := l.dir.store.files.Open(filepath.Join(l.path(), id.fileName()))
	if err != nil {
		return false, err
	}
	size, err := file.Size()
	return err == nil && size == 0, errors.Join(err, file.Close())
}
