package groups

import (
	"cmp"
	"context"
	"slices"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/peer"
)

// adoptedPerStep keeps a step's records within maxCommitBytes, however long their strings are.
const adoptedPerStep = 200

// AdoptOffsets stores the offsets that a group has at a mirror's source. A higher one stays only while the group has
// members here, since it may be from before a reset at the source. Topics that are no longer mirrored are left out, so a
// late call cannot undo what their consumers have committed since.
func (c *Coordinator) AdoptOffsets(ctx context.Context, source peer.MirroredOffsets) (kept []peer.PartitionID, err error) {
	id := string(source.Group)
	if err := checkIDLength(id); err != nil {
		return nil, err
	}
	for offsets := range slices.Chunk(source.Offsets, adoptedPerStep) {
		var refusal error
		err := c.runtime.Do(ctx, id, func(m *machine, s *coord.Step) { kept, refusal = m.adopt(s, id, offsets, kept) })
		if err = cmp.Or(err, refusal); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

func (m *machine) adopt(s *coord.Step, id string, offsets []peer.MirroredOffset, kept []peer.PartitionID) ([]peer.PartitionID, error) {
	g, fates := m.find(id), topicFates{image: s.Image}
	if g == nil {
		if err := m.checkRoom(s, id); err != nil {
			return nil, err
		}
		g = &group{}
	}
	for _, o := range offsets {
		topic := s.Image.TopicByID(o.Topic)
		if !hasPartition(topic, o.Partition) || !topic.Origin.Mirrored() {
			continue
		}
		if slot := g.offsets[topic.Name][o.Partition]; fates.hasCommitted(slot) {
			own := &slot.committed
			if own.offset > o.Offset && !g.isEmpty() {
				kept = append(kept, o.PartitionID)
				continue
			}
			if own.offset == o.Offset && own.leaderEpoch == o.LeaderEpoch && own.metadata == string(o.Metadata) {
				continue
			}
		}
		m.entry(id).lingers = true
		m.writeOffset(s, id, topic.Name, o.Partition, offset{
			offset: o.Offset, leaderEpoch: o.LeaderEpoch, metadata: string(o.Metadata),
			committedAt: s.Now.UnixMilli(), expiresAt: never, topicID: topic.ID,
		})
	}
	return kept, nil
}
