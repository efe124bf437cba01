package consumer

import (
	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/internal/uuid"
)

// CheckCommit says whether a client may commit offsets. A member whose epoch is behind may still commit for the
// partitions that it has held since that epoch (KIP-1251): then perPartition is set, and valid during the step.
func (g *Group) CheckCommit(
	_ *coord.Step, memberID string, instanceID *string, epoch int32, version int16, transactional bool,
) (perPartition func(topicID uuid.UUID, partition int32) error, err error) {
	if epochs.CommitsAsNoMember(g.IsEmpty(), memberID, instanceID, epoch, transactional) {
		return nil, nil
	}
	m, err := g.find(memberID, nil)
	if err != nil {
		return nil, err
	}
	if isBehind, err := m.standing().CheckCommit(epoch, version, transactional); !isBehind {
		return nil, err
	}
	return func(topicID uuid.UUID, index int32) error {
		for _, held := range []claims{m.assigned, m.revoking} {
			if c, found := held.find(partition{topicID, index}); found && c.since <= epoch {
				return nil
			}
		}
		return m.standing().CheckEpoch(epoch)
	}, nil
}

// CheckFetch says whether a client may read offsets. One that names no member always may.
func (g *Group) CheckFetch(memberID *string, epoch int32) error {
	if memberID == nil {
		return epochs.CheckFetchByNoMember(epoch)
	}
	m, err := g.find(*memberID, nil)
	if err != nil {
		return err
	}
	return m.standing().CheckEpoch(epoch)
}

func (m *member) standing() epochs.Standing {
	if m.classic != nil {
		return epochs.Standing{Protocol: epochs.Classic, Epoch: m.epoch}
	}
	return epochs.Standing{Protocol: protocolType, Epoch: m.epoch}
}
