package segstore

import (
	"math"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// draftName is the file that a cleaning writes. It means nothing until it has been renamed.
const draftName = "cleaning" + disk.TempSuffix

// draft is a cleaned segment in the making. Nothing is written while it is the same as the one that it would replace.
type draft struct {
	*cleaning
	group   []*segment
	segment *segment
	differs bool
	file    disk.File
	// The file has been given written bytes, and has sent flushed to the device. The cleaning's output comes next.
	written, flushed int64
}

func newDraft(c *cleaning, group []*segment) *draft {
	id := segmentID{group[0].base, cleanedGeneration}
	for _, s := range group {
		id.generation = max(id.generation, s.generation)
	}
	id.generation++
	c.output = c.output[:0]
	return &draft{cleaning: c, group: group, segment: newSegment(id, nil, 0), differs: len(group) > 1}
}

// add appends a batch, or nothing for nil.
func (d *draft) add(b batch.View, same bool) error {
	if !same && !d.differs {
		d.differs = true
		if err := d.copyUnchanged(); err != nil {
			return err
		}
	}
	if b == nil {
		return nil
	}
	if d.segment.size+int64(len(b)) > math.MaxUint32 {
		return errTooLarge
	}
	if d.segment.note(b, 0, &d.log.dir.store.index); !d.differs {
		return nil
	}
	if d.output = append(d.output, b...); len(d.output) < cleanStepBytes {
		return nil
	}
	return d.write()
}

// copyUnchanged catches up with the batches that came before the first change.
func (d *draft) copyUnchanged() error {
	source, err := d.group[0].file.Pin()
	if err != nil {
		return err
	}
	defer source.Release()
	for d.written < d.segment.size {
		d.output = append(d.output, make([]byte, min(cleanStepBytes, d.segment.size-d.written))...)
		if n, err := source.ReadAt(d.output, d.written); n < len(d.output) {
			return err
		}
		if err := d.write(); err != nil {
			return err
		}
	}
	return nil
}

// write leaves appends as much room as it takes, and keeps little of the file unwritten in the page cache.
func (d *draft) write() error {
	size := int64(len(d.output))
	if spare, err := d.log.dir.spare(); err != nil {
		return err
	} else if spare < 2*size {
		return ErrFull
	}
	if d.file == nil {
		if err := d.create(); err != nil {
			return err
		}
	}
	if err := d.file.WriteAt(d.written, [][]byte{d.output}); err != nil {
		return err
	}
	d.cleaner.bytesWritten.Add(size)
	if d.written, d.output = d.written+size, d.output[:0]; d.written-d.flushed >= writeBackStep {
		if err := d.file.WriteBack(d.flushed, d.written-d.flushed); err != nil {
			return err
		}
		d.flushed = d.written
	}
	return d.pay(int(size))
}

func (d *draft) create() (err error) {
	l := d.log
	l.naming.Lock()
	defer l.naming.Unlock()
	if err := l.removeDraft(); err != nil {
		return err
	}
	d.file, err = l.dir.store.files.Create(filepath.Join(l.path(), draftName))
	return err
}

// removeDraft is called with naming held, or before the log is in use.
func (l *Log) removeDraft() error {
	if l.isRemoved() { // the path may be another log's by now
		return ErrRemoved
	}
	return disk.RemoveIfExists(l.dir.store.files, filepath.Join(l.path(), draftName))
}

// finish makes the file's bytes durable.
func (d *draft) finish() error {
	if len(d.output) > 0 {
		if err := d.write(); err != nil {
			return err
		}
	}
	d.segment.inherit(d.group)
	if err := d.file.Sync(); err != nil {
		return err
	}
	return d.settle()
}

// discard closes the file, and deletes it unless it has been renamed.
func (d *draft) discard() {
	if d.file == nil {
		return
	}
	_ = d.file.Close() // it has been synced, or is not wanted
	if d.segment.file == nil {
		d.log.naming.Lock()
		defer d.log.naming.Unlock()
		_ = d.log.removeDraft() // or else the next cleaning does
	}
}
