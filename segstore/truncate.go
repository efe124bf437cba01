package segstore

import (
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

// Truncate durably drops the records from an offset on, which must be the start of a batch. The log goes on in a new
// file, since sockets may still hold pages of the old one. No append may run meanwhile. After an error the log may
// have been cut in memory only; the next append or truncation then finishes the work.
func (l *Log) Truncate(offset int64) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if offset < l.Start() {
		return ErrOutOfRange
	}
	err := l.finishTruncation()
	if err == nil && offset < l.End() {
		if err = l.sever(offset); err == nil {
			err = l.finishTruncation()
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
	kept, position, firsts, err := l.survey(offset)
	if err != nil {
		return err
	}
	l.generation++
	id := segmentID{offset, l.generation}
	file, err := l.dir.store.handles.Create(filepath.Join(l.path(), id.fileName()))
	if err != nil {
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
		l.truncations.Add(1)
		l.end.Store(offset)
		l.synced.Store(min(l.Synced(), offset))
		l.committed.Store(min(l.committed.Load(), offset))
	})
	return nil
}

// survey finds where an offset lies, and the header of each producer's first batch from there on.
func (l *Log) survey(offset int64) (in *segment, position int64, firsts map[int64]batch.View, err error) {
	firsts = map[int64]batch.View{}
	for next := offset; next < l.End() && err == nil; {
		var r reader
		if r, err = l.openReader(next, true); err != nil {
			break
		}
		var at int64
		if at, _, err = r.locate(next, 0); in == nil {
			in, position = r.segment, at
		}
		if err == nil {
			err = r.surveyFrom(at, next, firsts)
		}
		r.file.Release()
		next = r.end
	}
	return in, position, firsts, err
}

func (r *reader) surveyFrom(position, offset int64, firsts map[int64]batch.View) error {
	for b := make(batch.View, batch.HeaderSize); position < r.size; position, offset = position+int64(b.Size()), b.NextOffset() {
		if n, err := r.file.ReadAt(b, position); n < len(b) {
			return fmt.Errorf("%s: %w", r.segment.file.Path(), err)
		}
		if b.CheckHeader() != nil || b.BaseOffset() != offset {
			return r.corruption(position, fmt.Errorf("no batch begins there with offset %d", offset))
		}
		if id := b.ProducerID(); id >= 0 && firsts[id] == nil {
			firsts[id] = slices.Clone(b)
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

// dropSevered finishes a truncation that a crash has interrupted, and returns the files that still count. A file
// that the checkpoint lacks is left from before it, if it is of an earlier generation, or from a truncation that
// never took effect, if it lies among the checkpoint's.
func (l *Log) dropSevered(ids []segmentID) (kept []segmentID, err error) {
	last := l.active()
	if last == nil {
		return ids, nil
	}
	for _, id := range ids {
		_, known := slices.BinarySearchFunc(l.segments, id, (*segment).compare)
		if known || id.compare(l.segments[0].segmentID) < 0 || id.compare(last.segmentID) > 0 && id.generation >= last.generation {
			kept = append(kept, id)
		} else if err := l.dir.store.files.Remove(filepath.Join(l.path(), id.fileName())); err != nil {
			return nil, err
		}
	}
	if n := len(l.segments); n > 1 && l.segments[n-2].generation != last.generation && slices.Contains(ids, l.segments[n-2].segmentID) {
		err = l.cutFile(l.segments[n-2])
	}
	if err == nil && len(kept) < len(ids) {
		err = l.syncDirectory()
	}
	return kept, err
}
