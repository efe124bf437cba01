package segstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
)

// maxDamage is how many damaged stretches a log remembers. The scrub finds the rest once those are mended.
const maxDamage = 64

// Damage is a stretch of a segment that is not what was written. The log goes on working around it.
type Damage struct {
	File string
	// Position and From are where the first bad batch begins, and To is where batches are known to be in step again.
	Position, From, To int64
	// FileEnd is the offset after the file's last record.
	FileEnd int64
	Cause   error

	segment *segment
	end     int64 // the position of To
}

func (d Damage) String() string {
	return fmt.Sprintf("%s at byte %d, offsets %d to %d: %v", d.File, d.Position, d.From, d.To-1, d.Cause)
}

func (d Damage) overlaps(from, to int64) bool { return d.From < to && d.To > from }

// Damage returns what has been found and is still part of the log, in order. A log that is offline has none.
func (l *Log) Damage() []Damage {
	found := l.damage.Load()
	if found == nil || l.Err() != nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(*found), func(d Damage) bool {
		return d.Position >= d.segment.size || !slices.Contains(l.segments, d.segment)
	})
}

// IsWrecked reports whether damage has taken the log offline, while its directory works.
func (l *Log) IsWrecked() bool { return l.dir.isOnline() && errors.Is(l.fault.get(), disk.ErrCorrupt) }

// wreck takes the log offline, leaving its files as they are.
func (l *Log) wreck(cause error) error {
	if !errors.Is(cause, disk.ErrCorrupt) {
		cause = fmt.Errorf("%w: %w", disk.ErrCorrupt, cause)
	}
	if l.fault.set(cause) {
		l.dir.store.scrubbed.found.Add(1)
		l.dir.store.logger.Error("A replica is damaged, and offline until it is copied from another or its files are restored",
			"partition", l.String(), "error", cause)
		if l.observer.Load() != nil {
			l.dir.background.Go(l.notify) // the caller may hold a partition's locks
		}
	}
	return l.fault.get()
}

// noteDamage replaces what is known between two offsets. The caller holds upkeep.
func (l *Log) noteDamage(from, to int64, found []Damage) {
	known := l.Damage()
	for _, d := range found {
		if len(known) < maxDamage && !slices.ContainsFunc(known, func(old Damage) bool { return old.overlaps(d.From, d.From+1) }) {
			l.dir.store.scrubbed.found.Add(1)
			l.dir.store.logger.Error("A replica is damaged", "partition", l.String(), "found", d.String())
		}
	}
	known = append(slices.DeleteFunc(known, func(d Damage) bool { return d.overlaps(from, to) }), found...)
	slices.SortFunc(known, func(a, b Damage) int { return cmp.Compare(a.From, b.From) })
	if known = known[:min(len(known), maxDamage)]; len(known) == 0 {
		l.damage.Store(nil)
	} else {
		l.damage.Store(&known)
	}
	l.dir.scrubber.remember(l)
}

// Suspect has the batches from an offset on checked soon, since a reader has stumbled there. The check alone decides
// whether they are damaged, so a reader that has only lost a race does no harm. It does not block.
func (l *Log) Suspect(offset int64) { l.dir.scrubber.suspect(l, offset) }

// Fail takes the log offline until the node restarts.
func (l *Log) Fail(cause error) {
	if l.fault.set(cause) {
		l.dir.store.logger.Error("A partition is offline until the node restarts", "partition", l.String(), "error", cause)
	}
}
