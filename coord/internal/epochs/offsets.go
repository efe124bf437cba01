package epochs

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// Classic is the Protocol of a member that joins with JoinGroup.
const Classic = "classic"

// A Standing is what decides whether a member may commit or read offsets.
type Standing struct {
	Protocol string
	Epoch    int32
}

// A Roster is a group, as commits and fetches of offsets see it.
type Roster interface {
	IsEmpty() bool
	StandingOf(memberID string) (Standing, error)
	// HasHeld reports whether a member that exists has had a partition since an epoch.
	HasHeld(s *coord.Step, memberID string, since int32, topicID uuid.UUID, partition int32) bool
}

// CheckCommit says whether a client may commit offsets. A member whose epoch is behind may still commit for the
// partitions that it has held since that epoch (KIP-1251): then perPartition is set, and valid during the step.
func CheckCommit(
	g Roster, s *coord.Step, memberID string, instanceID *string, epoch int32, version int16, transactional bool,
) (perPartition func(topicID uuid.UUID, partition int32) error, err error) {
	isTool := epoch < 0 && g.IsEmpty()
	isAnonymousProducer := transactional && epoch == -1 && memberID == "" && instanceID == nil // before KIP-447
	if isTool || isAnonymousProducer {
		return nil, nil
	}
	st, err := g.StandingOf(memberID)
	switch {
	case err != nil:
		return nil, err
	case !transactional && st.Protocol != Classic && version < firstCommitVersion:
		return nil, wire.Errorf(kerr.UnsupportedVersion,
			"Members that use the %s protocol must use OffsetCommit version %d or above.", st.Protocol, firstCommitVersion)
	case epoch >= st.Epoch:
		return nil, st.CheckEpoch(epoch)
	}
	return func(topicID uuid.UUID, partition int32) error {
		if g.HasHeld(s, memberID, epoch, topicID, partition) {
			return nil
		}
		return st.CheckEpoch(epoch)
	}, nil
}

// CheckFetch says whether a client may read offsets. One that names no member and no epoch always may.
func CheckFetch(g Roster, memberID *string, epoch int32) error {
	switch {
	case memberID == nil && epoch < 0:
		return nil
	case memberID == nil: // Kafka has no better code
		return wire.Errorf(kerr.UnknownServerError, "The request has a member epoch and no member id.")
	}
	st, err := g.StandingOf(*memberID)
	if err != nil {
		return err
	}
	return st.CheckEpoch(epoch)
}

// CheckEpoch refuses any but the member's own, with the code of its protocol.
func (st Standing) CheckEpoch(epoch int32) error {
	if epoch == st.Epoch {
		return nil
	}
	code := kerr.StaleMemberEpoch
	if st.Protocol == Classic {
		code = kerr.IllegalGeneration
	}
	return wire.Errorf(code, "The request has epoch %d, but the member is at %d.", epoch, st.Epoch)
}
