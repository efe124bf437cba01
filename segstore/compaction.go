package segstore

import (
	"errors"
	"math"
	"slices"
)

// maxPasses is how many passes a log remembers the time of. Forgetting one only keeps its tombstones for longer.
const maxPasses = 32

// ErrCompacted says that a log cannot be cut at an offset: records before it may have given way to those after it.
var ErrCompacted = errors.New("the log has been compacted past the offset")

// compaction is the state of a log that may have gaps. It is replaced, never changed, and stored before it is used.
type compaction struct {
	// Reach is the offset below which records may have displaced others.
	Reach int64 `json:"reach"`
	// Cleaned is the offset below which they all have, aborted records are gone, and no batch needs a marker.
	Cleaned int64 `json:"cleaned"`
	// Purged is the offset from which no tombstone or marker is missing.
	Purged int64 `json:"purged"`
	// Waiting is the first tombstone or marker that the last pass would have dropped, had it been old enough; or -1.
	Waiting int64        `json:"waiting"`
	Passes  []passRecord `json:"passes,omitempty"`
	Swap    *swapIntent  `json:"swap,omitempty"`
}

// passRecord says when a log had been cleaned up to an offset.
type passRecord struct {
	Cleaned int64 `json:"cleaned"`
	At      int64 `json:"at"`
}

// aged returns how many of the passes are at least as old as a retention.
func (c *compaction) aged(retentionMillis, now int64) int {
	if i := slices.IndexFunc(c.Passes, func(p passRecord) bool { return now-p.At < retentionMillis }); i >= 0 {
		return i
	}
	return len(c.Passes)
}

// notePass keeps the times that still matter, spread as evenly as it can.
func (c *compaction) notePass(cleaned, retentionMillis, now int64) {
	if cleaned <= c.Cleaned {
		return
	}
	passes := append(slices.Clone(c.Passes[max(0, c.aged(retentionMillis, now)-1):]), passRecord{cleaned, now})
	if len(passes) > maxPasses {
		crowded, span := 0, int64(math.MaxInt64)
		for i := 1; i < len(passes)-1; i++ {
			if around := passes[i+1].At - passes[i-1].At; around < span {
				crowded, span = i, around
			}
		}
		passes = slices.Delete(passes, crowded, crowded+1)
	}
	c.Cleaned, c.Passes = cleaned, passes
}

func (l *Log) hasGaps() bool { return l.compaction.Load() != nil }

// compactionState is that of a log that nothing has been done to, if it has none.
func (l *Log) compactionState() compaction {
	if state := l.compaction.Load(); state != nil {
		return *state
	}
	return compaction{Waiting: -1}
}

// amend durably changes the log's state of compaction. From then on the log may have gaps.
func (l *Log) amend(change func(*compaction)) error {
	l.naming.Lock()
	defer l.naming.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	next := l.compactionState()
	change(&next)
	if err := l.dir.store.files.MkdirAll(l.path()); err != nil {
		return err
	}
	if err := l.writeIdentity(l.Start(), &next); err != nil {
		return err
	}
	l.exclusively(func() { l.compaction.Store(&next) })
	return nil
}

// Compaction is how far a log has been compacted.
type Compaction struct {
	// Begun says that the log may have gaps.
	Begun bool
	// Cleaned is the offset below which the log durably holds nothing that a later record or marker there overrides.
	Cleaned int64
	// Purged is the offset from which the log lacks no tombstone or marker.
	Purged int64
	// Gate is what SetGate was last given.
	Gate int64
}

// Compaction returns how far the log has been compacted. It takes no lock.
func (l *Log) Compaction() Compaction {
	state := l.compaction.Load()
	if state == nil {
		return Compaction{}
	}
	return Compaction{Begun: true, Cleaned: state.Cleaned, Purged: state.Purged, Gate: l.gate.Load()}
}

// SetGate says that every replica has been cleaned up to an offset. Tombstones and markers go only below it.
func (l *Log) SetGate(offset int64) { l.gate.Store(min(offset, l.Compaction().Cleaned)) }

// ExpectGaps durably prepares the log for copies of a compacted one, which may lack tombstones and markers below an
// offset. It may wait for the disk.
func (l *Log) ExpectGaps(purged int64) error {
	if purged <= l.End() { // this log has its own
		purged = 0
	}
	if state := l.Compaction(); state.Begun && state.Purged >= purged {
		return nil
	}
	return l.judgeOwn(l.amend(func(c *compaction) { c.Purged = max(c.Purged, purged) }))
}

// judgeOwn is judge for an error that may be the log's own fault, which has been judged before.
func (l *Log) judgeOwn(err error) error {
	if err != nil && l.Err() != nil {
		return l.Err()
	}
	return l.dir.judge(err)
}

// purgeBound is the offset below which tombstones and markers may go.
func (l *Log) purgeBound(state *compaction, retentionMillis, now int64) int64 {
	aged := state.aged(retentionMillis, now)
	if aged == 0 {
		return 0
	}
	return min(state.Passes[aged-1].Cleaned, state.Cleaned, l.gate.Load())
}

// maxGap is how many offsets may be missing before a batch. No segment spans more, and each keeps its last batch.
func (l *Log) maxGap() int64 {
	if origin := l.origin.Load(); l.hasGaps() || origin != nil && origin.hasGaps() {
		return maxSegmentOffsets
	}
	return 0
}
