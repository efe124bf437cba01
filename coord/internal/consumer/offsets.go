package consumer

import (
	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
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
	return m.standing(), nil
}

func (m *member) standing() epochs.Standing {
	if m.classic != nil {
		return epochs.Standing{Protocol: epochs.Classic, Epoch: m.epoch}
	}
	return epochs.Standing{Protocol: protocolType, Epoch: m.epoch}
}

// HasHeld implements epochs.Roster.
func (g *Group) HasHeld(_ *coord.Step, memberID string, since int32, topicID uuid.UUID, index int32) bool {
	m := g.members[memberID]
	for _, held := range []claims{m.assigned, m.revoking} {
		if c, found := held.find(partition{topicID, index}); found && c.since <= since {
			return true
		}
	}
	return false
}
