package segstore

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// recoverLog loads a log from its checkpoint and its files. Damage takes the log offline, and is not an error.
func (d *directory) recoverLog(name Key, stored *contents) error {
	d.recovering.RLock()
	defer d.recovering.RUnlock()
	path := filepath.Join(d.path, name.String())
	ids, err := listSegments(d.store.files, path)
	if err != nil {
		return err
	}
	var meta storedIdentity
	err = identityFile.Load(d.store.files, filepath.Join(path, identityName), &meta)
	if err == nil && (meta.Topic != name.Topic || meta.Partition != name.Partition) {
		err = fmt.Errorf("%s is %w: it was made for %s-%d", path, disk.ErrCorrupt, meta.Topic, meta.Partition)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(ids) == 0:
		return d.removeUnfinished(path)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, disk.ErrCorrupt):
		log := d.add(identity{Key: name, LogID: uuid.New()})
		log.rebuilding = !stored.complete
		_ = log.wreck(err)
		return nil
	case err != nil:
		return err
	case meta.Future:
		return d.abandonMove(path, meta.LogID)
	}
	name.TopicID = meta.TopicID
	log, checkpoint := d.add(identity{name, meta.LogID}), stored.byID[meta.LogID]
	if checkpoint == nil {
		checkpoint = &storedLog{rebuilding: !stored.complete}
	}
	if log.rebuilding = checkpoint.rebuilding; meta.Start > checkpoint.start {
		// A clean start reads only the catalog, so that must learn of it.
		log.exclusively(func() { checkpoint.start = meta.Start })
	}
	checkpoint.compaction = meta.Compaction
	if ids, err = log.finishSwap(meta.Compaction, ids); err != nil {
		return err
	}
	if err = log.recover(checkpoint, ids); errors.Is(err, disk.ErrCorrupt) {
		_ = log.wreck(err)
		return nil
	}
	return err
}

// removeUnfinished clears away a log whose creation was cut off. A directory with anything else in it is not one.
func (d *directory) removeUnfinished(path string) error {
	names, err := d.store.files.List(path)
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return name != identityName+disk.TempSuffix }) {
		return err
	}
	return d.store.files.RemoveAll(path)
}

func (d *directory) abandonMove(path string, id uuid.UUID) error {
	doomed := &Log{dir: d, identity: identity{LogID: id}}
	d.mu.Lock()
	d.removed = append(d.removed, doomed)
	d.mu.Unlock()
	return d.store.files.Rename(path, doomed.pathAfter(deletedSuffix))
}

func listSegments(files disk.FS, path string) (ids []segmentID, err error) {
	names, err := files.List(path)
	for _, name := range names {
		if id, ok := parseSegmentName(name); ok {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, segmentID.compare)
	return ids, err
}

func (l *Log) recover(checkpoint *storedLog, ids []segmentID) error {
	l.restore(checkpoint)
	for _, id := range ids {
		l.generation = max(l.generation, id.cuts())
	}
	if err := l.adoptCleaned(ids); err != nil {
		return err
	}
	ids, err := l.dropSevered(ids)
	if err != nil {
		return err
	}
	later, err := l.reconcile(ids)
	if err != nil {
		return err
	}
	if err := l.scanForward(later); err != nil {
		return err
	}
	if l.Start() > l.End() {
		return fmt.Errorf("%w: the log ends at offset %d, before its start at %d", disk.ErrCorrupt, l.End(), l.Start())
	}
	if l.rebuilding {
		l.exclusively(func() { l.rebuilding = false })
	}
	l.resumeCompaction()
	return nil
}

// reconcile compares the checkpoint's segments with the files, and returns the files that come after them.
func (l *Log) reconcile(ids []segmentID) (later []segmentID, err error) {
	// The oldest files may have been deleted to free space, by retention on a full disk or by hand.
	if len(ids) > 0 && ids[0].base > l.Start() {
		l.dir.store.logger.Info("A partition starts at its first file", "partition", l.String(), "offset", ids[0].base)
		l.exclusively(func() { l.start.Store(ids[0].base) })
	}
	for len(ids) > 0 && len(l.segments) > 0 && l.segments[0].compare(ids[0]) < 0 && l.segments[0].end <= ids[0].base {
		l.exclusively(func() {
			l.dropped, l.size, l.segments = append(l.dropped, l.segments[0]), l.size-l.segments[0].size, l.segments[1:]
		})
	}
	if len(l.segments) == 0 {
		if len(ids) > 0 {
			if ids[0].base > l.End() { // producers went on in files that are gone, and would seem to skip ahead
				l.forgetProducers()
			}
			l.end.Store(ids[0].base)
			l.synced.Store(ids[0].base)
		}
		return ids, nil
	}
	first, _ := slices.BinarySearchFunc(ids, l.segments[0].segmentID, segmentID.compare)
	earlier, ids := ids[:first], ids[first:]
	for i, s := range l.segments {
		if i >= len(ids) || ids[i] != s.segmentID {
			return nil, fmt.Errorf("%w: %s is missing", disk.ErrCorrupt, s.file.Path())
		}
	}
	for _, id := range earlier { // a crash kept them from being unlinked
		if err := l.dir.store.files.Remove(filepath.Join(l.path(), id.fileName())); err != nil {
			return nil, err
		}
	}
	return ids[len(l.segments):], nil
}

// scanForward reads on from the checkpoint, through the later files, up to the first thing that is out of place.
func (l *Log) scanForward(later []segmentID) error {
	for active := l.active(); ; later = later[1:] {
		var flaw, err error
		if active != nil {
			if flaw, err = l.scan(active); err != nil {
				return err
			}
		}
		if flaw == nil && len(later) > 0 && later[0].base != l.End() {
			flaw = fmt.Errorf("the next file is %s", later[0].fileName())
		}
		if flaw != nil {
			return l.cutTail(active, later, flaw)
		}
		if len(later) == 0 {
			return nil
		}
		// A kill may have come before the cut was synced, and the old tail must not return in front of new records.
		if active != nil && active.generation != later[0].generation {
			if err := l.cutFile(active); err != nil {
				return err
			}
		}
		handle := l.dir.store.handles.Handle(filepath.Join(l.path(), later[0].fileName()))
		active = newSegment(later[0], handle, time.Now().UnixMilli())
		l.addSegment(active)
		if err := l.dir.relieveRecovery(); err != nil {
			return err
		}
	}
}

// relieveRecovery makes a checkpoint if much has been scanned, which also bounds the memory of the index. It waits
// until every other log is recovered or has come here too, since a checkpoint must not find one half restored.
func (d *directory) relieveRecovery() error {
	if !d.dirty.isHeavy() {
		return nil
	}
	d.recovering.RUnlock()
	defer d.recovering.RLock()
	d.recovering.Lock()
	defer d.recovering.Unlock()
	if err := d.checkpoint(); !errors.Is(err, ErrFull) {
		return err
	}
	return nil
}

// scan takes in the batches past a segment's known size, and says what is wrong with the first that it cannot.
func (l *Log) scan(s *segment) (flaw, err error) {
	file, err := s.file.Pin()
	if err != nil {
		return nil, err
	}
	defer file.Release()
	size, err := file.Size()
	switch {
	case err != nil:
		return nil, err
	case size == s.size:
		return nil, file.Truncate(size) // preallocated space
	case size < s.size:
		return nil, fmt.Errorf("%w: %s has %d bytes, and %d were synced", disk.ErrCorrupt, s.file.Path(), size, s.size)
	}
	// After a failed sync the page cache shows bytes that the device never got.
	if err := file.DropCache(); err != nil {
		return nil, err
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	source := bufio.NewReaderSize(io.NewSectionReader(file, s.size, size-s.size), int(min(scanBufferBytes, size-s.size)))
	now, b := time.Now().UnixMilli(), make(batch.View, batch.HeaderSize)
	for beganEpoch := false; s.size < size; {
		gap := max(0, min(l.maxGap(), s.base+maxSegmentOffsets-s.end))
		if b, flaw, err = readBatch(source, b, size-s.size, s.end, gap); l.rebuilding && errors.Is(flaw, errCutShort) {
			return checkCutShort(file, s.size, size-s.size, gap)
		} else if flaw != nil || err != nil {
			return flaw, err
		}
		if b.LeaderEpoch() < l.LastEpoch() { // it has rotted, or the one before has: no checksum covers epochs
			if next, _ := source.Peek(batch.HeaderSize); beganEpoch {
				l.doubtLastEpoch(b, next)
			}
			l.Suspect(s.end - 1)
		}
		beganEpoch = b.LeaderEpoch() > l.LastEpoch()
		l.note(s, now, b)
	}
	return nil, file.Truncate(size) // preallocated space
}

// doubtLastEpoch takes back an epoch that a single batch has begun, unless the two that follow show the first of them
// to be the one that is out of line. The second may be missing.
func (l *Log) doubtLastEpoch(first, second batch.View) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.epochs) - 1
	if (last == 0 || first.LeaderEpoch() >= l.epochs[last-1].epoch) &&
		(second.CheckHeader() != nil || second.LeaderEpoch() < l.epochs[last].epoch) {
		l.epochs = l.epochs[:last]
	}
}

// cutTail drops what a crash has torn, and goes on in a new file: no position is written twice. Without a
// checkpoint nothing says what had been synced, so then only a file that simply stops short is taken for torn.
func (l *Log) cutTail(active *segment, later []segmentID, flaw error) error {
	if l.rebuilding && (len(later) > 0 || !errors.Is(flaw, errCutShort)) {
		return fmt.Errorf("%w: %s at byte %d, offset %d: %w", disk.ErrCorrupt, active.file.Path(), active.size, active.end, flaw)
	}
	l.dir.store.logger.Warn("Dropping the torn tail of a partition", "partition", l.String(), "offset", l.End(), "found", flaw)
	files := l.dir.store.files
	for _, id := range later {
		if err := files.Remove(filepath.Join(l.path(), id.fileName())); err != nil {
			return err
		}
	}
	if err := files.SyncDir(l.path()); err != nil {
		return err
	}
	l.torn = true
	if err := l.trim(active, 0); err != nil {
		return err
	}
	l.generation++
	if _, err := l.roll(time.Now().UnixMilli()); !disk.IsFull(err) {
		return err
	}
	return nil // the cut is synced, so the old file will do
}
