package groups

import (
	"slices"
	"strings"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

// never is the expiry time of an offset that came with no retention of its own.
const never = -1

// offset is one commit. Its times are Unix milliseconds.
type offset struct {
	offset                 int64
	leaderEpoch            int32
	metadata               string
	committedAt, expiresAt int64
	topicID                uuid.UUID
	position               int64 // of its record in the log
}

type pendingOffset struct {
	offset
	producerID int64
}

// slot is what a group has stored for one partition, under one key of the log.
type slot struct {
	group     *group
	topic     string
	partition int32

	isCommitted bool
	committed   offset
	pending     []pendingOffset // one for each open transaction
}

func (t *slot) pendingOf(producerID int64) int {
	return slices.IndexFunc(t.pending, func(p pendingOffset) bool { return p.producerID == producerID })
}

// slot returns a partition's slot, which it makes if there is none. The topic may be borrowed.
func (g *group) slot(topic string, partition int32) *slot {
	if known := g.offsets[topic][partition]; known != nil {
		return known
	}
	made := &slot{group: g, topic: strings.Clone(topic), partition: partition}
	if g.offsets == nil {
		g.offsets = map[string]map[int32]*slot{}
	}
	if g.offsets[topic] == nil {
		g.offsets[made.topic] = map[int32]*slot{}
	}
	g.offsets[topic][partition] = made
	return made
}

func (t *slot) drop() {
	t.pending, t.isCommitted = nil, false
	if delete(t.group.offsets[t.topic], t.partition); len(t.group.offsets[t.topic]) == 0 {
		delete(t.group.offsets, t.topic)
	}
}

// slots yields in no order. The slot that it has yielded may be dropped.
func (g *group) slots(yield func(*slot) bool) {
	for _, partitions := range g.offsets {
		for _, slot := range partitions {
			if !yield(slot) {
				return
			}
		}
	}
}

func (g *group) hasOffsetsIn(topics map[string]bool) bool {
	for topic := range g.offsets {
		if topics[topic] {
			return true
		}
	}
	return false
}

// replayOffset lets a tombstone remove pending offsets too, since compaction would leave it as the key's last record.
func (m *machine) replayOffset(g *group, e coord.Entry) error {
	topic, partition, err := decodeKey(e.Key)
	if err != nil {
		return err
	}
	if e.Value == nil {
		if slot := g.offsets[topic][partition]; slot != nil {
			m.bytes -= slot.footprint()
			slot.drop()
		}
		return nil
	}
	value, err := decodeOffset(e.Value)
	if err != nil {
		return err
	}
	value.position, g.lingers = e.Offset, true
	slot := g.slot(topic, partition)
	m.bytes -= slot.footprint()
	if value.metadata == slot.committed.metadata { // most clients send the same every time
		value.metadata = slot.committed.metadata
	} else {
		value.metadata = strings.Clone(value.metadata)
	}
	if e.ProducerID < 0 {
		slot.committed, slot.isCommitted = value, true
	} else if i := slot.pendingOf(e.ProducerID); i >= 0 {
		slot.pending[i].offset = value
	} else {
		slot.pending = append(slot.pending, pendingOffset{value, e.ProducerID})
		m.open[e.ProducerID] = append(m.open[e.ProducerID], slot)
	}
	m.bytes += slot.footprint()
	return nil
}

// EndTransaction implements coord.Machine. Of two commits the later in the log wins, whichever ended first: that is
// the one that compaction keeps.
func (m *machine) EndTransaction(producerID int64, committed bool) {
	for _, slot := range m.open[producerID] {
		i := slot.pendingOf(producerID)
		if i < 0 { // deleted meanwhile
			continue
		}
		m.bytes -= slot.footprint()
		if ended := slot.pending[i].offset; committed && (!slot.isCommitted || ended.position > slot.committed.position) {
			slot.committed, slot.isCommitted = ended, true
		}
		if slot.pending = slices.Delete(slot.pending, i, i+1); len(slot.pending) == 0 && !slot.isCommitted {
			slot.drop()
			m.weigh(slot.group)
		}
		m.bytes += slot.footprint()
	}
	delete(m.open, producerID)
}

// topicFates tells, for one step, which offsets are of deleted topics. A topic that the image merely lacks may be one
// that this broker has yet to hear of.
type topicFates struct {
	image   *meta.Image
	removed []uuid.UUID // copied from the image when first needed
	// The partitions of a topic are asked about in a row.
	last        uuid.UUID
	lastDeleted bool
}

func (f *topicFates) isDeleted(id uuid.UUID) bool {
	if id == f.last {
		return f.lastDeleted
	}
	if f.last, f.lastDeleted = id, false; f.image.TopicByID(id) == nil {
		if f.removed == nil {
			f.removed = f.image.RemovedTopics()
		}
		f.lastDeleted = slices.Contains(f.removed, id)
	}
	return f.lastDeleted
}

// hasCommitted reports whether a slot, which may be nil, has an offset for the topic that now bears its name.
func (f *topicFates) hasCommitted(t *slot) bool {
	return t != nil && t.isCommitted && !f.isDeleted(t.committed.topicID)
}

// hasPending is hasCommitted for the offsets of open transactions.
func (f *topicFates) hasPending(t *slot) bool {
	return t != nil && slices.ContainsFunc(t.pending, func(p pendingOffset) bool { return !f.isDeleted(p.topicID) })
}
