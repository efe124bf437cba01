package segstore

import (
	"math"

	"github.com/klamm-io/klamm/internal/batch"
)

const (
	// rememberedBatches is how many requests a producer may have in flight, and so retry.
	rememberedBatches = 5
	// maxProducers is the most that one log remembers. Past it, one of those silent for longest is forgotten,
	// but never one with an open transaction.
	maxProducers = 250_000
	// evictionSample is how many producers are compared to choose that one.
	evictionSample = 16
)

// producer is an idempotent producer's last batches of its epoch in one log, oldest first.
type producer struct {
	batches [rememberedBatches]producedBatch
	count   int8
	changed bool
	epoch   int16
	seenAt  int64 // by the broker's clock
	open    *transaction
	marker  *lastMarker
}

// lastMarker ended a producer's last transaction. It is replaced, never changed.
type lastMarker struct {
	offset           int64 // -1 once a truncation has dropped it
	coordinatorEpoch int32
	// decision is the marker's, if this log took it as the leader of leaderEpoch, and otherwise -1.
	decision    int64
	leaderEpoch int32
}

type producedBatch struct {
	firstSequence, lastSequence int32
	offset, timestamp           int64
}

// standIn takes the place of a producer's last batch when a truncation has dropped all that were remembered. It has
// only the sequence, and an offset that the real one is not above.
func standIn(nextSequence int32, end int64) producedBatch {
	return producedBatch{firstSequence: -1, lastSequence: nextSequence - 1, offset: end - 1}
}

func (b *producedBatch) isStandIn() bool { return b.firstSequence < 0 }

type producerTable struct {
	byID map[int64]*producer
	// changed is the producers that were written or forgotten since the last checkpoint.
	changed []int64
}

// note takes account of a batch that has been written.
func (t *producerTable) note(b batch.View, now int64) *producer {
	id := b.ProducerID()
	known := t.byID[id]
	if known == nil {
		known = t.add(id)
	}
	if known.epoch != b.ProducerEpoch() {
		known.epoch, known.count = b.ProducerEpoch(), 0
	}
	if b.BaseSequence() >= 0 { // what coordinators write has none
		if known.count == rememberedBatches {
			known.count = int8(copy(known.batches[:], known.batches[1:]))
		}
		known.batches[known.count] = producedBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.MaxTimestamp()}
		known.count++
	}
	known.seenAt = now
	t.markChanged(id, known)
	return known
}

// noteDecision follows the note of a marker that this log has taken as a leader.
func (t *producerTable) noteDecision(marker *batch.Marker, leaderEpoch int32) {
	known := t.byID[marker.ID]
	known.marker = &lastMarker{known.marker.offset, marker.CoordinatorEpoch, marker.Decision, leaderEpoch}
}

func (t *producerTable) markChanged(id int64, known *producer) {
	if !known.changed {
		known.changed, t.changed = true, append(t.changed, id)
	}
}

// rewind forgets the batches from an offset on, given the first of them of each producer. Where that leaves none,
// the producer must go on with that first one. It cannot retry an earlier batch: too many have followed it.
// A marker's epoch stays in force, since its coordinator had committed that.
//
// The headers are unchecked, so every producer is looked at: one that kept a dropped batch would have its retry
// acknowledged and not written.
func (t *producerTable) rewind(offset int64, firsts map[int64]batch.View) {
	for id, known := range t.byID {
		first := firsts[id]
		keepsSequence := first == nil || first.BaseSequence() < 0 && first.ProducerEpoch() == known.epoch
		for known.count > 0 && known.batches[known.count-1].offset >= offset {
			if last := &known.batches[known.count-1]; last.isStandIn() && keepsSequence {
				last.offset = offset - 1 // the batch that it stands for lies further back
			} else {
				known.count--
			}
			t.markChanged(id, known)
		}
		if known.marker != nil && known.marker.offset >= offset {
			known.marker = &lastMarker{offset: -1, coordinatorEpoch: known.marker.coordinatorEpoch, decision: -1}
			t.markChanged(id, known)
		}
		if first != nil && known.count == 0 {
			if known.epoch = first.ProducerEpoch(); first.BaseSequence() >= 0 {
				known.count, known.batches[0] = 1, standIn(first.BaseSequence(), offset)
			}
			t.markChanged(id, known)
		}
	}
}

func (t *producerTable) clone() producerTable {
	copied := producerTable{byID: make(map[int64]*producer, len(t.byID))}
	for id, known := range t.byID {
		twin := *known
		twin.open, twin.changed = nil, true
		copied.byID[id], copied.changed = &twin, append(copied.changed, id)
	}
	return copied
}

func (t *producerTable) add(id int64) *producer {
	if t.byID == nil {
		t.byID = map[int64]*producer{}
	}
	if len(t.byID) >= maxProducers {
		t.evict()
	}
	added := new(producer)
	t.byID[id] = added
	return added
}

func (t *producerTable) evict() {
	oldest, oldestAt, sampled := int64(-1), int64(math.MaxInt64), 0
	for id, candidate := range t.byID {
		if candidate.seenAt < oldestAt && candidate.open == nil {
			oldest, oldestAt = id, candidate.seenAt
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	if oldest >= 0 {
		t.forget(oldest)
	}
}

func (t *producerTable) forget(id int64) {
	if !t.byID[id].changed {
		t.changed = append(t.changed, id)
	}
	delete(t.byID, id)
}

// expire forgets the producers that were last seen before a time, and have no transaction open.
func (t *producerTable) expire(before int64) {
	for id, known := range t.byID {
		if known.seenAt < before && known.open == nil {
			t.forget(id)
		}
	}
	if len(t.byID) == 0 {
		t.byID = nil
	}
}

// isProducersLast reports whether a batch holds the last sequence or the last marker of a producer that is remembered.
// Any that a stand-in may stand for does.
func (l *Log) isProducersLast(b batch.View) bool {
	if b.ProducerID() < 0 {
		return false
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	known := l.producers.byID[b.ProducerID()]
	if known == nil {
		return false
	}
	// What is not committed may yet be truncated, which would make an earlier one the last again.
	committed := l.Committed()
	if b.IsControl() {
		return known.marker != nil && (known.marker.offset <= b.BaseOffset() || known.marker.offset >= committed)
	}
	for _, later := range known.batches[:known.count] {
		if later.offset > b.BaseOffset() && later.offset < committed && !later.isStandIn() {
			return false
		}
	}
	return known.count > 0 && known.epoch == b.ProducerEpoch() && b.BaseSequence() >= 0
}

// ProducerState is what a log remembers of a producer. What it does not know is -1.
type ProducerState struct {
	batch.Producer
	LastSequence, CoordinatorEpoch  int32
	LastTimestamp, TransactionStart int64
}

// DescribeProducers lists the producers that the log remembers, in no order.
func (l *Log) DescribeProducers() []ProducerState {
	l.appending.Lock()
	defer l.appending.Unlock()
	states := make([]ProducerState, 0, len(l.producers.byID))
	for id, known := range l.producers.byID {
		state, lastBatch := ProducerState{batch.Producer{ID: id, Epoch: known.epoch}, -1, -1, known.seenAt, -1}, int64(-1)
		if known.count > 0 {
			last := known.batches[known.count-1]
			state.LastSequence, state.LastTimestamp, lastBatch = last.lastSequence, last.timestamp, last.offset
		}
		if known.marker != nil {
			if state.CoordinatorEpoch = known.marker.coordinatorEpoch; known.marker.offset > lastBatch {
				state.LastTimestamp = known.seenAt
			}
		}
		if known.open != nil {
			state.TransactionStart = known.open.first
		}
		states = append(states, state)
	}
	return states
}
