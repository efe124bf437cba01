package segstore

import (
	"cmp"
	"slices"
	"sort"
	"sync/atomic"
)

// recentAborts is how many of a log's aborts stay in memory once they are in the catalog, for readers near the end.
const recentAborts = 256

// Abort is a transaction whose records a read_committed consumer must skip, from the first of them to its marker.
type Abort struct {
	ProducerID, First, Marker int64
}

type indexedAbort struct {
	Abort
	// stable is where the earliest transaction began that was still open, so no later abort begins below it.
	stable int64
}

// abortIndex is a log's aborts in the order of their markers. Its log's mu guards it.
type abortIndex struct {
	// recent has all from the offset recentFrom on. The catalog has the earlier ones.
	recent     []indexedAbort
	recentFrom int64
	captured   int // how many of recent a checkpoint has taken
	// stale is the ranges of offsets whose entries the next checkpoint deletes.
	stale [][2]int64
	// Aborts whose markers are below floor no longer count, and there are none from end on.
	floor, end atomic.Int64
}

func (x *abortIndex) add(abort indexedAbort) {
	x.recent = append(x.recent, abort)
	x.end.Store(abort.Marker + 1)
}

// place returns how many of the recent aborts have their markers below an offset.
func (x *abortIndex) place(offset int64) int {
	return sort.Search(len(x.recent), func(i int) bool { return x.recent[i].Marker >= offset })
}

// cut drops the aborts whose markers a truncation has dropped.
func (x *abortIndex) cut(offset int64) {
	if end := x.end.Load(); end > offset {
		x.recent, x.stale = x.recent[:x.place(offset)], append(x.stale, [2]int64{offset, end})
		x.end.Store(offset)
	}
	x.recentFrom, x.captured = min(x.recentFrom, offset), min(x.captured, len(x.recent))
	x.floor.Store(min(x.floor.Load(), offset))
}

// forgetAborts drops the aborts whose markers are below an offset. Their records must be gone. The caller holds
// appending and mu.
func (l *Log) forgetAborts(below int64) {
	t := l.transactions.Load()
	if t == nil {
		return
	}
	x := &t.aborts
	if floor := x.floor.Load(); floor < min(below, x.end.Load()) {
		gone := x.place(below)
		x.recent, x.captured = x.recent[gone:], max(0, x.captured-gone)
		x.stale = append(x.stale, [2]int64{floor, below})
		x.floor.Store(below)
	}
}

// captureAborts adds what the catalog lacks to a checkpoint. The caller holds mu.
func (l *Log) captureAborts(x *abortIndex, r *round) {
	for _, offsets := range x.stale {
		r.changes.forgetAborts(l.LogID, offsets[0], offsets[1])
	}
	for _, abort := range x.recent[x.captured:] {
		r.changes.putAbort(l.LogID, abort)
	}
	if x.stale, x.captured = nil, len(x.recent); x.captured > recentAborts {
		r.withAborts = append(r.withAborts, l)
	}
}

// releaseAborts follows a checkpoint, after which the catalog has all that were captured.
func (l *Log) releaseAborts() {
	l.mu.Lock()
	defer l.mu.Unlock()
	x := &l.transactions.Load().aborts
	if gone := min(x.captured, len(x.recent)-recentAborts); gone > 0 {
		x.recentFrom, x.captured, x.recent = x.recent[gone-1].Marker+1, x.captured-gone, slices.Clone(x.recent[gone:])
	}
}

// Aborted returns the aborts that overlap the offsets from one up to another. It may wait for the disk.
func (l *Log) Aborted(from, to int64) (found []Abort, err error) {
	err = l.gatherAborts(&found, from, to, true)
	return found, err
}

// gatherAborts adds the aborts that overlap a range to an empty list, in the order in which they began.
func (l *Log) gatherAborts(list *[]Abort, from, to int64, mayBlock bool) error {
	t := l.transactions.Load()
	if t == nil {
		return nil
	}
	x := &t.aborts
	from = max(from, x.floor.Load())
	l.mu.Lock()
	stored := min(x.recentFrom, x.end.Load())
	if from < stored && !mayBlock {
		l.mu.Unlock()
		return ErrWouldBlock
	}
	for i := x.place(from); i < len(x.recent) && x.recent[i].addTo(list, to); i++ {
	}
	l.mu.Unlock()
	if from < stored {
		earlier, err := l.dir.catalog.aborts(l.LogID, from, stored, to)
		if err != nil {
			return err
		}
		*list = append(*list, earlier...)
	}
	slices.SortFunc(*list, func(a, b Abort) int { return cmp.Compare(a.First, b.First) })
	return nil
}

// addTo lists an abort if it begins below an offset, and reports whether a later one might.
func (a *indexedAbort) addTo(list *[]Abort, below int64) bool {
	if a.First < below {
		*list = append(*list, a.Abort)
	}
	return a.stable < below
}
