package segstore

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/batch"
)

// maxDecided is how many transactions are told apart while their markers wait to be committed. A log that is being
// rebuilt or moved commits nothing until the end, so past this the older half is merged into one.
const maxDecided = 1 << 16

// transaction is a producer's records in one log, from the first of them to the marker.
type transaction struct {
	batch.Producer
	first, marker int64
	began         int64 // by the broker's clock
}

// transactions is what a log knows of them. It changes under the log's mu and, but for Commit, under appending too.
type transactions struct {
	// open have no marker, and are in the order of their first records. Decided have one that is not yet committed,
	// and are in the order of those.
	open    []*transaction
	decided []transaction
	// forgotten is the offset after the last marker that decided no longer lists.
	forgotten int64
	aborts    abortIndex

	// These spare readers and Commit the lock.
	firstUnstable, firstMarker atomic.Int64
}

// useTransactions returns the log's transactions, which most logs never have. The caller holds appending.
func (l *Log) useTransactions() *transactions {
	if l.transactions.Load() == nil {
		fresh := new(transactions)
		fresh.publish()
		l.transactions.Store(fresh)
	}
	return l.transactions.Load()
}

func (t *transactions) publish() {
	unstable, marker := int64(math.MaxInt64), int64(math.MaxInt64)
	if len(t.open) > 0 {
		unstable = t.open[0].first
	}
	for i := range t.decided {
		unstable, marker = min(unstable, t.decided[i].first), min(marker, t.decided[i].marker)
	}
	t.firstUnstable.Store(unstable)
	t.firstMarker.Store(marker)
}

// noteTransactional takes account of a transaction's batch or marker. The caller holds appending and mu.
func (l *Log) noteTransactional(b batch.View, known *producer, now int64) {
	t := l.useTransactions()
	switch {
	case b.IsControl():
		if marker, ok := b.Marker(); ok {
			known.marker = &lastMarker{offset: b.BaseOffset(), coordinatorEpoch: marker.CoordinatorEpoch, decision: -1}
			t.decide(known, b.BaseOffset(), marker.Commit)
		}
	case known.open != nil:
		known.open.Epoch = b.ProducerEpoch()
	default:
		known.open = &transaction{Producer: b.Producer(), first: b.BaseOffset(), began: now}
		t.open = append(t.open, known.open)
		t.firstUnstable.Store(min(t.firstUnstable.Load(), b.BaseOffset()))
	}
}

func (t *transactions) decide(known *producer, marker int64, committed bool) {
	ended := known.open
	if ended == nil {
		return
	}
	i := slices.Index(t.open, ended)
	known.open, ended.marker, t.open = nil, marker, slices.Delete(t.open, i, i+1)
	if len(t.decided) == maxDecided {
		t.mergeDecided(maxDecided / 2)
	}
	t.decided = append(t.decided, *ended)
	t.firstMarker.Store(min(t.firstMarker.Load(), marker))
	if !committed {
		stable := marker + 1
		if len(t.open) > 0 {
			stable = t.open[0].first
		}
		t.aborts.add(indexedAbort{Abort{ended.ID, ended.first, marker}, stable})
	}
}

func (t *transactions) mergeDecided(count int) {
	merged := &t.decided[count-1]
	for _, earlier := range t.decided[:count] {
		merged.first = min(merged.first, earlier.first)
	}
	t.forgotten, t.decided = merged.marker+1, slices.Delete(t.decided, 0, count-1)
}

// settleTransactions lets go of those whose markers are below a committed offset.
func (l *Log) settleTransactions(t *transactions, committed int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	settled := 0
	for ; settled < len(t.decided) && t.decided[settled].marker < committed; settled++ {
		t.forgotten = max(t.forgotten, t.decided[settled].marker+1)
	}
	if t.decided = t.decided[settled:]; len(t.decided) == 0 {
		t.decided = nil
	}
	t.publish()
}

// Stable is the last stable offset: every transaction that has a record below it has a committed marker.
func (l *Log) Stable() int64 { return l.StableBelow(l.Committed()) }

// StableBelow is Stable for a high watermark that the caller has read.
func (l *Log) StableBelow(highWatermark int64) int64 {
	t := l.transactions.Load()
	if t == nil {
		return highWatermark
	}
	return min(highWatermark, max(t.firstUnstable.Load(), l.Start()))
}

// OldestTransaction returns when the longest open transaction began here, if there is one.
func (l *Log) OldestTransaction() (beganMillis int64, found bool) {
	t := l.transactions.Load()
	if t == nil {
		return 0, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.open) == 0 {
		return 0, false
	}
	return t.open[0].began, true
}

// openAt returns the transactions that were open when the log ended at an offset. No append may run meanwhile.
func (l *Log) openAt(offset, now int64) (open []*transaction, err error) {
	t := l.transactions.Load()
	if t == nil {
		return nil, nil
	}
	l.mu.Lock()
	known := offset >= t.forgotten
	for _, still := range t.open {
		open = append(open, new(*still))
	}
	for _, decided := range t.decided {
		if decided.marker >= offset {
			open = append(open, &decided)
		}
	}
	l.mu.Unlock()
	if !known { // only an unclean election cuts committed markers
		if open, err = l.findOpen(offset, now); err != nil {
			return nil, err
		}
	}
	open = slices.DeleteFunc(open, func(t *transaction) bool { return t.first >= offset })
	slices.SortFunc(open, func(a, b *transaction) int { return cmp.Compare(a.first, b.first) })
	return open, nil
}

func (l *Log) findOpen(end, now int64) (open []*transaction, err error) {
	byProducer := map[int64]*transaction{}
	err = l.scanHeaders(l.Base(), end, func(b batch.View) {
		switch known := byProducer[b.ProducerID()]; {
		case b.IsControl():
			delete(byProducer, b.ProducerID())
		case b.IsTransactional() && known != nil:
			known.Epoch = b.ProducerEpoch()
		case b.IsTransactional():
			byProducer[b.ProducerID()] = &transaction{Producer: b.Producer(), first: b.BaseOffset(), began: now}
		}
	})
	for _, t := range byProducer {
		open = append(open, t)
	}
	return open, err
}

// rewindTransactions follows a truncation, given what openAt said. The caller holds appending and mu.
func (l *Log) rewindTransactions(offset int64, open []*transaction) {
	t := l.transactions.Load()
	if t == nil {
		return
	}
	for _, was := range t.open {
		if known := l.producers.byID[was.ID]; known != nil {
			known.open = nil
		}
	}
	t.open, t.forgotten = open, min(t.forgotten, offset)
	t.decided = slices.DeleteFunc(t.decided, func(t transaction) bool { return t.marker >= offset })
	t.aborts.cut(offset)
	l.adoptTransactions(t)
}

// adoptTransactions makes a table the log's, and ties its open transactions to their producers.
func (l *Log) adoptTransactions(t *transactions) {
	for _, open := range t.open {
		known := l.producers.byID[open.ID]
		if known == nil {
			known = l.producers.add(open.ID)
			known.epoch, known.seenAt = open.Epoch, open.began
			l.producers.markChanged(open.ID, known)
		}
		known.open = open
	}
	t.publish()
	l.transactions.Store(t)
}

// forgetProducers is for a log that has lost the batches, and the markers, that followed what it knows.
func (l *Log) forgetProducers() {
	l.exclusively(func() {
		l.rewindTransactions(l.End(), nil)
		l.producers.expire(math.MaxInt64)
	})
}
