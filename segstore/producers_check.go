package segstore

import (
	"math"

	"github.com/klamm-io/klamm/internal/batch"
)

// Verification says that a coordinator has confirmed a transaction, and where the log ended before it was asked. A
// marker past that may have ended the very transaction, and a write after it would open one that nobody ends.
type Verification struct {
	LeaderEpoch int32
	End         int64
}

// follows reports whether a sequence comes right after another. Sequences wrap around to zero.
func follows(next, last int32) bool { return next == (last+1)&math.MaxInt32 }

// check decides whether a batch is its producer's next. A retry gets the place of the earlier copy.
func (t *producerTable) check(a *Append, leaderEpoch int32) (repeated bool, err error) {
	b := a.Batch
	known := t.byID[b.ProducerID()]
	if a.Marker != nil {
		return known.checkMarker(a, leaderEpoch)
	}
	if b.BaseSequence() >= 0 {
		if repeated, err = known.checkSequence(a); repeated || err != nil {
			return repeated, err
		}
	}
	if b.IsTransactional() {
		return false, known.checkTransaction(b.ProducerEpoch(), a.Verified, leaderEpoch)
	}
	if known != nil && known.open != nil {
		return false, ErrInTransaction
	}
	return false, nil
}

// The receiver of the checks is nil for a producer that the log does not know.

func (p *producer) checkSequence(a *Append) (repeated bool, err error) {
	b := a.Batch
	switch {
	case p == nil && a.Overtakes:
		return false, ErrOutOfOrder
	case p == nil: // it may have been forgotten, so it may start anywhere
		return false, nil
	case b.ProducerEpoch() < p.epoch:
		return false, ErrStaleEpoch
	case b.ProducerEpoch() > p.epoch || p.count == 0:
		if b.BaseSequence() != 0 {
			return false, ErrOutOfOrder
		}
		return false, nil
	}
	for i := range p.count {
		if earlier := &p.batches[i]; earlier.firstSequence == b.BaseSequence() && earlier.lastSequence == b.LastSequence() {
			a.Offset, a.End, a.Timestamp = earlier.offset, earlier.offset+int64(b.Count()), earlier.timestamp
			a.Retried = true
			return true, nil
		}
	}
	if !follows(b.BaseSequence(), p.batches[p.count-1].lastSequence) {
		return false, ErrOutOfOrder
	}
	return false, nil
}

func (p *producer) checkTransaction(epoch int16, verified *Verification, leaderEpoch int32) error {
	switch {
	case p != nil && epoch < p.epoch:
		return ErrStaleEpoch
	case p != nil && p.open != nil && p.open.Epoch == epoch:
		return nil
	case verified == nil || verified.LeaderEpoch != leaderEpoch:
		return ErrUnverified
	case p != nil && p.marker != nil && p.marker.offset >= verified.End:
		return ErrUnverified
	}
	return nil
}

func (p *producer) checkMarker(a *Append, leaderEpoch int32) (repeated bool, err error) {
	if p == nil {
		return false, nil
	}
	switch m, last := a.Marker, p.marker; {
	case last != nil && m.CoordinatorEpoch < last.coordinatorEpoch:
		return false, ErrStaleCoordinator
	case last != nil && m.CoordinatorEpoch == last.coordinatorEpoch && last.leaderEpoch == leaderEpoch &&
		0 <= m.Decision && m.Decision <= last.decision:
		a.Offset, a.End = last.offset, last.offset+1
		return true, nil
	case m.Epoch < p.epoch, m.Bumped && p.open != nil && p.open.Epoch >= m.Epoch:
		return false, ErrStaleEpoch
	}
	return false, nil
}

// CheckTransaction returns the error that a producer's transactional batch would get, its sequence aside.
func (l *Log) CheckTransaction(producer batch.Producer, verified *Verification, leaderEpoch int32) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	return l.producers.byID[producer.ID].checkTransaction(producer.Epoch, verified, leaderEpoch)
}
