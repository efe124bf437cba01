package segstore

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/disk"
)

// A log's directory is renamed to its log id and one of these. The id is short enough for any topic name to be.
const (
	deletedSuffix = ".deleted"
	straySuffix   = ".stray"
)

// Discard deletes the log or, if it is not known to be unwanted, only sets its files aside. Its name is free once
// this returns; its space, soon after.
func (l *Log) Discard(unwanted bool) {
	if size, _ := l.Size(); unwanted || size == 0 && l.Err() == nil {
		l.leave(l.pathAfter(deletedSuffix))
		return
	}
	l.dir.store.logger.Warn("Setting aside a partition that the metadata does not account for; delete it once you are sure",
		"partition", l.String(), "to", l.pathAfter(straySuffix))
	l.leave(l.pathAfter(straySuffix))
}

func (l *Log) pathAfter(suffix string) string {
	return filepath.Join(l.dir.path, l.LogID.String()+suffix)
}

func (l *Log) isRemoved() bool { return errors.Is(l.fault.get(), ErrRemoved) }

func (l *Log) leave(to string) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if l.isRemoved() { // the path may be another log's by now
		return
	}
	l.naming.Lock()
	defer l.naming.Unlock()
	dir := l.dir
	segments, inCatalog := l.retire()
	for _, s := range segments {
		s.file.Retire()
	}
	l.notify()
	var err error
	if dir.fault.get() == nil { // or else the next start prunes it
		err = dir.withReserve(func() error { return dir.store.files.Rename(l.path(), to) })
	}
	if disk.IsFull(err) && to == l.pathAfter(deletedSuffix) {
		err = dir.store.files.RemoveAll(l.path())
	}
	neverWritten := errors.Is(err, fs.ErrNotExist)
	if err != nil && !neverWritten {
		_ = dir.fail(err) // a topic made under the same name must not find these files
	}
	dir.mu.Lock()
	defer dir.mu.Unlock()
	if delete(dir.logs, l.Key); !neverWritten || inCatalog {
		dir.removed = append(dir.removed, l)
		await.Signal(dir.urgent)
	}
}

// retire makes every later call fail, and returns the segments.
func (l *Log) retire() (segments []*segment, inCatalog bool) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault.err.Store(&ErrRemoved)
	l.stopFlushTimer()
	segments = slices.Concat(l.dropped, l.replaced, l.segments)
	for _, s := range segments {
		l.flushedLocked(s, s.size)
	}
	l.segments, l.dropped, l.producers, l.room, l.size = nil, nil, producerTable{}, 0, 0
	l.countProducers()
	if l.severance != nil {
		segments = append(segments, l.severance.later...)
	}
	return segments, l.inCatalog
}

// unlink deletes a segment that has left its log. Each removal is made durable, so that a power cut cannot bring
// an old segment back in front of a hole.
func (l *Log) unlink(s *segment) error {
	s.file.Retire()
	l.naming.Lock()
	defer l.naming.Unlock()
	if l.isRemoved() { // the path may be another log's by now
		return nil
	}
	if err := l.unlinkReplacedLocked(); err != nil { // they would count again without the file that has replaced them
		return l.dir.judge(err)
	}
	if err := disk.RemoveIfExists(l.dir.store.files, s.file.Path()); err != nil {
		return l.dir.judge(err)
	}
	return l.syncDirectory()
}
