package segstore

import (
	"math"

	"github.com/klamm-io/klamm/internal/batch"
)

const (
	// rememberedBatches is how many requests a producer may have in flight, and so retry.
	rememberedBatches = 5
	// maxProducers is the most that one log remembers. Past it, one of those silent for longest is forgotten.
	maxProducers = 250_000
	// evictionSample is how many producers are compared to choose that one.
	evictionSample = 16
)

// producer is an idempotent producer's last batches in one log, oldest first.
type producer struct {
	batches [rememberedBatches]producedBatch
	count   int8
	changed bool
	epoch   int16
	seenAt  int64 // by the broker's clock
}

type producedBatch struct {
	firstSequence, lastSequence int32
	offset, timestamp           int64
}

type producerTable struct {
	byID map[int64]*producer
	// changed is the producers that were written or forgotten since the last checkpoint.
	changed []int64
}

// follows reports whether a sequence comes right after another. Sequences wrap around to zero.
func follows(next, last int32) bool { return next == (last+1)&math.MaxInt32 }

// check decides whether a batch is its producer's next, and returns the earlier copy if it is a retry.
func (t *producerTable) check(a *Append) (*producedBatch, error) {
	b := a.Batch
	known := t.byID[b.ProducerID()]
	switch {
	case known == nil && a.Overtakes:
		return nil, ErrOutOfOrder
	case known == nil: // it may have been forgotten, so it may start anywhere
		return nil, nil
	case b.ProducerEpoch() < known.epoch:
		return nil, ErrStaleEpoch
	case b.ProducerEpoch() > known.epoch && b.BaseSequence() != 0:
		return nil, ErrOutOfOrder
	case b.ProducerEpoch() > known.epoch:
		return nil, nil
	}
	for i := range known.count {
		if earlier := &known.batches[i]; earlier.firstSequence == b.BaseSequence() && earlier.lastSequence == b.LastSequence() {
			return earlier, nil
		}
	}
	if !follows(b.BaseSequence(), known.batches[known.count-1].lastSequence) {
		return nil, ErrOutOfOrder
	}
	return nil, nil
}

// note takes account of a batch that has been written.
func (t *producerTable) note(b batch.View, now int64) {
	id := b.ProducerID()
	known := t.byID[id]
	if known == nil {
		known = t.add(id)
	}
	if known.epoch != b.ProducerEpoch() {
		known.epoch, known.count = b.ProducerEpoch(), 0
	}
	if known.count == rememberedBatches {
		known.count = int8(copy(known.batches[:], known.batches[1:]))
	}
	known.batches[known.count] = producedBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.MaxTimestamp()}
	known.count++
	known.seenAt = now
	t.markChanged(id, known)
}

func (t *producerTable) markChanged(id int64, known *producer) {
	if !known.changed {
		known.changed, t.changed = true, append(t.changed, id)
	}
}

// rewind forgets the batches from an offset on, given the first of them of each producer. Where that leaves none,
// the producer must go on with that first one. It cannot retry an earlier batch: too many have followed it.
func (t *producerTable) rewind(offset int64, firsts map[int64]batch.View) {
	for id, first := range firsts {
		known := t.byID[id]
		if known == nil {
			continue
		}
		for known.count > 0 && known.batches[known.count-1].offset >= offset {
			known.count--
		}
		if known.count == 0 {
			known.epoch, known.count = first.ProducerEpoch(), 1
			known.batches[0] = producedBatch{firstSequence: -1, lastSequence: first.BaseSequence() - 1, offset: offset - 1}
		}
		t.markChanged(id, known)
	}
}

func (t *producerTable) clone() producerTable {
	copied := producerTable{byID: make(map[int64]*producer, len(t.byID))}
	for id, known := range t.byID {
		twin := *known
		twin.changed, copied.byID[id], copied.changed = true, &twin, append(copied.changed, id)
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
	oldest, oldestAt, sampled := int64(0), int64(math.MaxInt64), 0
	for id, candidate := range t.byID {
		if candidate.seenAt < oldestAt {
			oldest, oldestAt = id, candidate.seenAt
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	t.forget(oldest)
}

func (t *producerTable) forget(id int64) {
	if !t.byID[id].changed {
		t.changed = append(t.changed, id)
	}
	delete(t.byID, id)
}

// expire forgets the producers that were last seen before a time.
func (t *producerTable) expire(before int64) {
	for id, known := range t.byID {
		if known.seenAt < before {
			t.forget(id)
		}
	}
	if len(t.byID) == 0 {
		t.byID = nil
	}
}
