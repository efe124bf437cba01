package segstore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// CheckBatch checks a batch that a reader has got for an offset: the one that holds it, or the first after a gap. If
// it is wrong, the log is suspected. It may wait for the disk.
func (l *Log) CheckBatch(b batch.View, offset int64) error {
	err := cmp.Or(b.CheckHeader(), b.Verify())
	if err == nil && offset >= l.Base() { // or else it has come from the object store
		err = l.checkPlace(b, offset)
	}
	if err != nil {
		l.Suspect(offset)
		return fmt.Errorf("%s is %w at offset %d: %v", l, disk.ErrCorrupt, offset, err) //nolint:errorlint // it is no client's fault
	}
	return nil
}

// checkPlace checks what no checksum covers.
func (l *Log) checkPlace(b batch.View, offset int64) error {
	placed := comesAt(b, offset, l.maxGap()) || b.BaseOffset() < offset && offset < b.NextOffset() && l.inOneBatch(b.BaseOffset(), offset)
	if !placed || b.NextOffset() > l.End() {
		return fmt.Errorf("a batch has offset %d", b.BaseOffset())
	}
	return l.checkEpoch(b)
}

// inOneBatch gives the benefit of the doubt to a batch that retention has just taken.
func (l *Log) inOneBatch(first, second int64) bool {
	r, err := l.openReader(second, true)
	if err != nil {
		return true
	}
	defer r.file.Release()
	if first < r.segment.base {
		return false
	}
	a, _, errA := r.locate(first, 0)
	b, _, errB := r.locate(second, 0)
	return a == b && errA == nil && errB == nil
}

func (l *Log) checkEpoch(b batch.View) error {
	if epoch, known := l.EpochAt(b.BaseOffset()); known && epoch != b.LeaderEpoch() {
		return fmt.Errorf("a batch has leader epoch %d, not %d", b.LeaderEpoch(), epoch)
	}
	return nil
}

// Scan shows a function the batches from the one that holds an offset up to another offset, and checks each first. It
// returns how far it has got. It may wait for the disk.
func (l *Log) Scan(offset, end int64, visit func(batch.View) error) (reached int64, err error) {
	var buffer batch.View
	for cursor := (Cursor{Offset: offset}); offset < end; {
		records, err := l.ReadBatches(&cursor, windowBytes)
		if err != nil || records.Length == 0 {
			records.Release()
			return offset, cmp.Or(err, ErrOutOfRange)
		}
		buffer = slices.Grow(buffer[:0], int(records.Length))[:records.Length]
		n, _ := records.File.ReadAt(buffer, records.Position) // a batch that is missing fails its check
		records.Release()
		for rest := buffer[:n]; offset < min(end, cursor.Offset); {
			b := firstOf(rest)
			if err := l.CheckBatch(b, offset); err != nil {
				return offset, err
			}
			next := b.NextOffset()
			if err := visit(b); err != nil {
				return offset, err
			}
			offset, rest = next, rest[len(b):]
		}
	}
	return offset, nil
}
