package segstore

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// excerptsName is the folder of a log directory's excerpts. A start deletes it.
const excerptsName = "tier.cache"

// An Excerpt is a run of batches that a log no longer has, put back on its disk for a while. It is read as a log is:
// inside it is one, with a single segment, that no checkpoint knows.
type Excerpt struct{ log Log }

func (d *directory) excerptsPath() string { return filepath.Join(d.path, excerptsName) }

// NewExcerpt stores the batches that follow an offset, with the aborts that overlap them.
func (l *Log) NewExcerpt(base int64, batches []byte, aborts []Abort) (*Excerpt, error) {
	dir, s := l.dir, newSegment(segmentID{base: base}, nil, 0)
	for b := batch.View(batches); len(b) > 0; b = b[b.Size():] {
		if b.CheckHeader() != nil || b.Size() > len(b) || !comesAt(b, s.end, s.base+maxSegmentOffsets-s.end) {
			return nil, fmt.Errorf("%w: no batch follows offset %d", disk.ErrCorrupt, s.end)
		}
		s.note(b, 0, &dir.store.index)
	}
	var err error
	if s.file, err = dir.storeExcerpt(batches); err != nil {
		return nil, dir.judge(err)
	}
	s.flushed = s.size // so that reads ask whether it is in memory
	e := &Excerpt{Log{identity: l.identity, dir: dir, segments: []*segment{s}}}
	e.log.compaction.Store(&compaction{}) // its batches may have gaps
	e.log.start.Store(base)
	e.log.end.Store(s.end)
	if len(aborts) > 0 {
		e.log.useTransactions().aborts.fill(aborts)
	}
	return e, nil
}

func (d *directory) storeExcerpt(batches []byte) (*disk.Handle, error) {
	if err := d.fault.get(); err != nil {
		return nil, err
	}
	if spare, err := d.spare(); err != nil || spare < int64(len(batches)) {
		return nil, cmp.Or(err, ErrFull)
	}
	if err := d.store.files.MkdirAll(d.excerptsPath()); err != nil {
		return nil, err
	}
	handle, err := d.store.handles.Create(filepath.Join(d.excerptsPath(), uuid.New().String()))
	if err != nil {
		return nil, err
	}
	file, err := handle.Pin()
	if err == nil {
		err = file.WriteAt(0, [][]byte{batches})
		file.Release()
	}
	if err != nil {
		handle.Retire()
		return nil, errors.Join(err, disk.RemoveIfExists(d.store.files, handle.Path()))
	}
	return handle, nil
}

// fill gives an empty index all of its aborts, in any order.
func (x *abortIndex) fill(aborts []Abort) {
	for _, abort := range slices.SortedFunc(slices.Values(aborts), func(a, b Abort) int { return cmp.Compare(a.Marker, b.Marker) }) {
		x.add(indexedAbort{Abort: abort})
	}
	stable := int64(math.MaxInt64)
	for i := range slices.Backward(x.recent) {
		x.recent[i].stable, stable = stable, min(stable, x.recent[i].First)
	}
}

// End is the offset after the last batch.
func (e *Excerpt) End() int64 { return e.log.End() }

// Read is Log.Read. Once the excerpt is discarded, it gives ErrRemoved.
func (e *Excerpt) Read(q Query) (records disk.Range, more bool, err error) { return e.log.Read(q) }

// Search is Log.Search from an offset on.
func (e *Excerpt) Search(from, timestamp, limit int64, records *batch.Validator) (*Match, error) {
	return e.log.SearchFrom(from, timestamp, min(limit, e.End()), records)
}

// Discard deletes the file. Fetches that hold it open go on.
func (e *Excerpt) Discard() {
	e.log.fault.err.Store(&ErrRemoved)
	file := e.log.segments[0].file
	file.Retire()
	_ = e.log.dir.judge(disk.RemoveIfExists(e.log.dir.store.files, file.Path())) // or else the next start does
}
