package streams

import (
	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/sticky"
	"github.com/klamm-io/klamm/internal/uuid"
)

// CheckCommit is epochs.CheckCommit.
func (g *Group) CheckCommit(
	s *coord.Step, memberID string, instanceID *string, epoch int32, version int16, transactional bool,
) (perPartition func(topicID uuid.UUID, partition int32) error, err error) {
	return epochs.CheckCommit(g, s, memberID, instanceID, epoch, version, transactional)
}

// CheckFetch is epochs.CheckFetch.
func (g *Group) CheckFetch(memberID *string, epoch int32) error {
	return epochs.CheckFetch(g, memberID, epoch)
}

// StandingOf implements epochs.Roster.
func (g *Group) StandingOf(memberID string) (epochs.Standing, error) {
	m, err := g.find(memberID, nil)
	if err != nil {
		return epochs.Standing{}, err
	}
	return epochs.Standing{Protocol: g.ProtocolType(), Epoch: m.epoch}, nil
}

// HasHeld implements epochs.Roster. A member holds the partitions that its active tasks read.
func (g *Group) HasHeld(s *coord.Step, memberID string, since int32, topicID uuid.UUID, partition int32) bool {
	m := g.members[memberID]
	for _, id := range g.topology.readers[s.Image.TopicByID(topicID).Name] {
		for _, held := range []duties{m.assigned, m.revoking} {
			if began, found := held[duty{active, sticky.Task{Subtopology: id, Partition: partition}}]; found && began <= since {
				return true
			}
		}
	}
	return false
}
