package segstore

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/batch"
)

// AppendCopy appends batches of another replica as they are, once it has checked that they are whole, go on from the
// log's end, and are of no leader epoch after the latest. It may wait for the disk. After an error the first of them
// may have been appended.
func (l *Log) AppendCopy(batches []byte, latestEpoch int32, now int64) error {
	if err := l.checkCopy(batches, latestEpoch); err != nil {
		return err
	}
	for len(batches) > 0 {
		copied, err := l.tryCopy(batches, now)
		if copied == 0 && err == nil {
			l.dir.dirty.await(&l.dir.fault)
			copied, err = l.makeRoomForCopy(batches, now)
		}
		if err != nil {
			return err
		}
		batches = batches[copied:]
	}
	return nil
}

// TryAppendCopy is AppendCopy for as many bytes of the batches as need no waiting.
func (l *Log) TryAppendCopy(batches []byte, latestEpoch int32, now int64) (copied int, err error) {
	if err := l.checkCopy(batches, latestEpoch); err != nil || len(batches) == 0 {
		return 0, err
	}
	return l.tryCopy(batches, now)
}

// checkCopy goes beyond the checksums, which cover neither offsets nor epochs. A log that took an epoch that has
// rotted upwards would refuse every later batch.
func (l *Log) checkCopy(batches []byte, latestEpoch int32) error {
	for offset, epoch := l.End(), l.LastEpoch(); len(batches) > 0; {
		b := batch.View(batches)
		err := b.CheckHeader()
		if err == nil {
			b = b[:min(len(b), b.Size())]
			err = b.Verify()
		}
		if err == nil && (!comesAt(b, offset, l.maxGap()) || b.LeaderEpoch() < epoch || b.LeaderEpoch() > latestEpoch) {
			err = fmt.Errorf("it has offset %d and leader epoch %d, where epochs %d to %d may follow",
				b.BaseOffset(), b.LeaderEpoch(), epoch, latestEpoch)
		}
		if err != nil {
			return fmt.Errorf("the batch that was sent for offset %d is wrong: %w", offset, err)
		}
		offset, epoch, batches = b.NextOffset(), b.LeaderEpoch(), batches[len(b):]
	}
	return nil
}

func (l *Log) makeRoomForCopy(batches batch.View, now int64) (copied int, err error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.Err(); err != nil {
		return 0, err
	}
	if err := l.dir.judge(l.prepare(batches[:batches.Size()], now)); err != nil {
		return 0, err
	}
	return l.tryCopy(batches, now)
}

// tryCopy writes as many of the batches as the last segment has room for.
func (l *Log) tryCopy(batches []byte, now int64) (copied int, err error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	if err := l.Err(); err != nil || !l.isWritable() {
		return 0, err
	}
	active, settings := l.active(), l.settings.Load()
	for end := active.end; copied < len(batches); {
		b, size := batch.View(batches[copied:]), active.size+int64(copied)
		if b = b[:b.Size()]; !l.fits(b, size, end, settings, now) {
			break
		}
		copied, end = copied+len(b), b.NextOffset()
	}
	if copied == 0 {
		return 0, nil
	}
	l.vectors = append(l.vectors[:0], batches[:copied])
	if written, err := l.write(l.vectors, now); !written {
		return 0, err
	}
	l.scheduleSync(settings)
	return copied, nil
}
