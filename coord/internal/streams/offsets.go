package streams

import (
	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/sticky"
	"github.com/klamm-io/klamm/internal/uuid"
)

// CheckCommit says whether a client may commit offsets. A member whose epoch is behind may still commit for the
// tasks that it has run since that epoch (KIP-1251): then perPartition is set, and valid during the step.
func (g *Group) CheckCommit(
	s *coord.Step, memberID string, instanceID *string, epoch int32, version int16, transactional bool,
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
	return func(topicID uuid.UUID, partition int32) error {
		for _, id := range g.topology.readers[s.Image.TopicByID(topicID).Name] {
			for _, held := range []duties{m.assigned, m.revoking} {
				if since, found := held[duty{active, sticky.Task{Subtopology: id, Partition: partition}}]; found && since <= epoch {
					return nil
				}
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
	return epochs.Standing{Protocol: "streams", Epoch: m.epoch}
}
