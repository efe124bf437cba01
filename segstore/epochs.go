package segstore

import (
	"sort"

	"github.com/klamm-io/klamm/internal/batch"
)

// epochStart is the first offset that was written under a leader epoch.
type epochStart struct {
	epoch  int32
	offset int64
}

// noteEpoch takes account of a batch at the log's end. The caller holds appending and mu.
func (l *Log) noteEpoch(b batch.View, active *segment) {
	if n := len(l.epochs); n == 0 { // a gap before the first batch may have been of its epoch
		l.epochs = append(l.epochs, epochStart{b.LeaderEpoch(), active.base})
	} else if l.epochs[n-1].epoch < b.LeaderEpoch() {
		l.epochs = append(l.epochs, epochStart{b.LeaderEpoch(), b.BaseOffset()})
	}
}

// LastEpoch is the leader epoch of the last batch, or -1.
func (l *Log) LastEpoch() int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.epochs) == 0 {
		return -1
	}
	return l.epochs[len(l.epochs)-1].epoch
}

// EpochAt returns the leader epoch that an offset was written under, if it has been.
func (l *Log) EpochAt(offset int64) (epoch int32, written bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].offset > offset })
	if i == 0 || offset >= l.End() {
		return 0, false
	}
	return l.epochs[i-1].epoch, true
}

// EpochEnd returns the offset where the records of later epochs begin, or else the log's end, and the epoch of the
// records just before it. With no such records the epoch is the one asked for.
func (l *Log) EpochEnd(epoch int32) (found int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].epoch > epoch })
	if found, end = epoch, l.End(); i > 0 {
		found = l.epochs[i-1].epoch
	}
	if i < len(l.epochs) {
		end = l.epochs[i].offset
	}
	return found, end
}
