package segstore

import (
	"bytes"
	"errors"
	"slices"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

var errNoFit = errors.New("the batches are not those that were there")

// ReadStretch returns the batches from one offset to another, for a replica that has lost them: as many as are sound,
// up to a limit that is above any stretch of Damage.
func (l *Log) ReadStretch(from, to int64) (batches []byte) {
	errEnough := errors.New("enough")
	_, _ = l.Scan(from, to, func(b batch.View) error { // whoever asks judges what it gets
		if batches = append(batches, b...); len(batches) > 2*windowBytes {
			return errEnough
		}
		return nil
	})
	return batches
}

// Mend writes batches over damage, durably, as far as they are sure to be the ones that were there. It is the one
// write to a position that has been written before, and harmless to sockets since it only restores it.
func (l *Log) Mend(d Damage, batches []byte) error {
	defer l.notify()
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if !slices.ContainsFunc(l.Damage(), func(known Damage) bool { return known.segment == d.segment && known.Position == d.Position }) {
		return nil
	}
	if batches = l.fitting(d, batches); len(batches) == 0 {
		return errNoFit
	}
	file, err := d.segment.file.Pin()
	if err != nil {
		return err
	}
	err = file.WriteAt(d.Position, [][]byte{batches})
	if file.Release(); err != nil {
		return err
	}
	if err := l.flush(d.segment, disk.File.Sync); err != nil {
		return err
	}
	if _, _, err := l.confirm(d.From); err != nil {
		return err
	}
	if slices.ContainsFunc(l.Damage(), func(left Damage) bool { return left.overlaps(d.From, d.From+1) }) {
		return errors.New("the disk does not keep what is written")
	}
	l.dir.store.scrubbed.mended.Add(1)
	l.Suspect(d.To)
	return nil
}

// fitting returns the first of the batches that belong in a damaged stretch. An offset and a leader epoch name the same
// records in every replica, but compaction may have left other ones of them. So unless the batches fill the stretch of
// a log that has never been compacted, each must show by what is left on the disk that it is the same. So must
// each if any would replace sound records with others: recovery may have guessed an epoch wrong, here or there.
func (l *Log) fitting(d Damage, batches batch.View) []byte {
	l.mu.Lock()
	w, size := window{log: l, segment: d.segment}, d.segment.size
	l.mu.Unlock()
	if d.end > size { // a truncation has cut into it, and the next look will say how
		l.Suspect(d.From)
		return nil
	}
	start := point{uint32(d.From - d.segment.base), uint32(d.Position)}
	at, flaw := w.walk(batches, start, point{uint32(d.To - d.segment.base), uint32(d.end)})
	batches, fills := batches[:at.position-start.position], flaw == nil && !l.hasGaps()
	old, _ := cached(d.segment, d.Position, int64(len(batches))) // what cannot be read proves nothing
	same := 0
	for next := 0; next < len(batches); {
		b := firstOf(batches[next:])
		var was batch.View
		if next+len(b) <= len(old) {
			was = old[next:][:len(b)]
		}
		switch isSame := was != nil && isSameBatch(b, was); {
		case !isSame && (!fills || was.Verify() == nil):
			return batches[:same]
		case isSame && same == next:
			same += len(b)
		}
		next += len(b)
	}
	return batches
}

// isSameBatch reports whether a damaged batch still has a sound one's checksum, or else all that the checksum covers.
func isSameBatch(sound, damaged []byte) bool {
	const checksumAt, coveredAt = 17, 21
	return bytes.Equal(sound[checksumAt:coveredAt], damaged[checksumAt:coveredAt]) || bytes.Equal(sound[coveredAt:], damaged[coveredAt:])
}
