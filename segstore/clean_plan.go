package segstore

import (
	"slices"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	// maxMerged is how many segments one file may replace, all of which the swap has to name.
	maxMerged = 1000
	// Under retention by time, a merged segment spans at most this part of it: its oldest records stay that much longer.
	mergedRetentionParts = 10
)

// need is what a log asks of the cleaner.
type need struct {
	// rolls says that the last segment holds records older than max.compaction.lag.ms.
	rolls, due bool
	urgency    float64
	dirtyBytes int64
	// limit is the end of the last segment that may be cleaned, and purgeBelow the bound for tombstones and markers.
	limit, purgeBelow int64
}

func (l *Log) assess(now int64) (n need) {
	settings, state, stable := l.settings.Load(), l.compactionState(), l.Stable()
	isOverdue := func(s *segment) bool { return s.size > 0 && now-s.oldest() > settings.MaxCompactionLagMillis }
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return n
	}
	var bytes int64
	var overdue bool
	for _, s := range l.segments[:len(l.segments)-1] {
		dirty, lag := s.end > state.Cleaned, settings.MinCompactionLagMillis
		if s.end > stable || dirty && s.size > 0 && lag > 0 && now-s.newest() < lag {
			break
		}
		if n.limit, bytes = s.end, bytes+s.size; dirty {
			n.dirtyBytes, overdue = n.dirtyBytes+s.size, overdue || isOverdue(s)
		}
	}
	n.rolls, n.purgeBelow = isOverdue(l.active()), l.purgeBound(&state, settings.DeleteRetentionMillis, now)
	if n.urgency = float64(n.dirtyBytes) / float64(max(1, bytes)); overdue || n.rolls {
		n.urgency++
	}
	dirtyEnough := n.dirtyBytes > 0 && float64(n.dirtyBytes) >= settings.MinDirtyRatio*float64(bytes)
	purges := 0 <= state.Waiting && state.Waiting < n.purgeBelow
	n.due = bytes > 0 && n.limit >= state.Cleaned && (dirtyEnough || overdue || purges)
	return n
}

// plan decides what a cleaning covers, and keeps truncations out of it. It first rolls a segment that is overdue.
func (l *Log) plan(now int64) (need, error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if l.Err() != nil {
		return need{}, errCancelled
	}
	if err := l.finishTruncation(); err != nil {
		return need{}, err
	}
	if l.assess(now).rolls {
		if err := l.trim(l.pause()); err != nil {
			return need{}, err
		}
		if _, err := l.roll(now); err != nil {
			return need{}, err
		}
	}
	n := l.assess(now)
	if n.due {
		l.reach = max(l.reach, n.limit)
	}
	return n, nil
}

// record makes the log durable, and its checkpoint reach an offset. Recovery then never has to learn of producers or
// transactions from a file that has been cleaned since.
func (l *Log) record(offset int64) error {
	// The markers that made the records stable may lie further on.
	if err := l.Sync(); err != nil {
		return err
	}
	l.dir.checkpointing.Lock()
	l.appending.Lock()
	recorded := l.captured >= offset && len(l.dir.round.changes) == 0
	l.appending.Unlock()
	l.dir.checkpointing.Unlock()
	if recorded {
		return nil
	}
	return l.dir.checkpoint()
}

// between returns the segments that begin from one offset up to another.
func (l *Log) between(from, to int64) []*segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, _ := slices.BinarySearchFunc(l.segments, segmentID{base: from}, (*segment).compare)
	last, _ := slices.BinarySearchFunc(l.segments, segmentID{base: to}, (*segment).compare)
	return slices.Clone(l.segments[first:max(first, last)])
}

// firstGroup returns the leading segments that one file is to replace. The last of them is not empty, unless all are.
func firstGroup(segments []*segment, settings *config.Topic) []*segment {
	var count int
	var merged summary
	for i, s := range segments {
		if s.size == 0 {
			continue
		}
		if count == 0 {
			count, merged = i+1, s.summary
			continue
		}
		merged.absorb(&s.summary)
		tooLong := settings.Delete && settings.RetentionMillis >= 0 &&
			merged.newest()-merged.oldest() > settings.RetentionMillis/mergedRetentionParts
		if tooLong || merged.size > settings.SegmentBytes || s.end-segments[0].base > maxSegmentOffsets || i >= maxMerged {
			break
		}
		count = i + 1
	}
	return segments[:count]
}

// absorb extends a summary by that of the next segment.
func (s *summary) absorb(next *summary) {
	if next.firstTimestamp >= 0 && (s.firstTimestamp < 0 || next.firstTimestamp < s.firstTimestamp) {
		s.firstTimestamp = next.firstTimestamp
	}
	s.size, s.end, s.maxTimestamp = s.size+next.size, next.end, max(s.maxTimestamp, next.maxTimestamp)
	s.createdAt, s.writtenAt = min(s.createdAt, next.createdAt), max(s.writtenAt, next.writtenAt)
}

// inherit gives a cleaned segment the age of those that it replaces, so that retention goes on as if they were there.
func (s *segment) inherit(group []*segment) {
	group = slices.DeleteFunc(slices.Clone(group), func(s *segment) bool { return s.size == 0 })
	merged := group[0].summary
	for _, next := range group[1:] {
		merged.absorb(&next.summary)
	}
	merged.size = s.size
	s.summary, s.flushed, s.syncedSize = merged, s.size, s.size
	s.seal()
}
