package txn

import (
	"context"
	"math"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/peer"
)

// A decision is a stored outcome that its partitions have yet to learn.
type decision struct {
	id         string
	marker     batch.Marker
	partitions partitionSet
}

// bumped returns the record with the next epoch, which fences what the producer has sent so far. The producer can
// take that epoch over if it is named as the previous one.
func (r record) bumped(previousID int64) record {
	r.ProducerEpoch++
	r.PreviousProducerID, r.ClientTransactionVersion = previousID, bumpingVersion
	return r
}

// decide stores a transaction's outcome, in the record given.
func (m *machine) decide(s *coord.Step, t *transaction, r record, commit bool) {
	s.Cancel(&t.timeout)
	if r.State = prepareAbort; commit {
		r.State = prepareCommit
	}
	if len(r.Topics) == 0 {
		m.store(s, t.id, r.completed())
		return
	}
	m.store(s, t.id, r)
	m.announce(s, t, s.LeaderEpoch)
}

// announce has the markers sent, once the decision is committed.
func (m *machine) announce(s *coord.Step, t *transaction, coordinatorEpoch int32) {
	d := decision{id: t.id, partitions: t.Topics, marker: batch.Marker{
		Producer: batch.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch}, Commit: t.commits(),
		CoordinatorEpoch: coordinatorEpoch, Bumped: t.ClientTransactionVersion >= bumpingVersion, Decision: t.offset,
	}}
	s.Go(func(ctx context.Context) { m.deliver(ctx, d) })
}

// complete follows a decision's markers. Some partitions may have refused theirs for its coordinator epoch.
//
// That usually means that another coordinator has taken over, and then nothing that this one writes can commit. So
// if the decision commits a second time, the higher epoch was one that a tool made up, and must be outbid, or the
// partition's last stable offset would never move again.
func (m *machine) complete(s *coord.Step, d decision, refused []peer.TopicPartition) {
	t := m.transactions[d.id]
	if t == nil || t.offset != d.marker.Decision {
		return
	}
	if len(refused) == 0 {
		m.store(s, t.id, t.completed())
		m.release(s, t)
		return
	}
	again := t.record
	again.Topics = partitionSet(nil).with(refused)
	m.store(s, t.id, again)
	m.announce(s, t, math.MaxInt32)
}

func (r record) completed() record {
	if r.commits() {
		r.State = completeCommit
	} else {
		r.State = completeAbort
	}
	next := r.producer()
	r.ProducerID, r.ProducerEpoch, r.NextProducerID, r.NextProducerEpoch = next.ID, next.Epoch, noID, -1
	r.Topics = partitionSet{}
	return r
}
