package epochs

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// CommitsAsNoMember reports whether a client may commit offsets without being a member of the group.
func CommitsAsNoMember(groupIsEmpty bool, memberID string, instanceID *string, epoch int32, transactional bool) bool {
	isTool := epoch < 0 && groupIsEmpty
	isAnonymousProducer := transactional && epoch == -1 && memberID == "" && instanceID == nil // before KIP-447
	return isTool || isAnonymousProducer
}

// CheckFetchByNoMember says whether a client that names no member may read offsets.
func CheckFetchByNoMember(epoch int32) error {
	if epoch < 0 {
		return nil
	}
	// Kafka has no better code.
	return wire.Errorf(kerr.UnknownServerError, "The request has a member epoch and no member id.")
}

// Classic is the Protocol of a member that joins with JoinGroup.
const Classic = "classic"

// A Standing is what decides whether a member may commit or read offsets.
type Standing struct {
	Protocol string
	Epoch    int32
}

// CheckCommit judges the epoch of a commit. If that is behind, the member may still commit for what it has held since
// then (KIP-1251), which the caller must check.
func (st Standing) CheckCommit(epoch int32, version int16, transactional bool) (isBehind bool, err error) {
	switch {
	case !transactional && st.Protocol != Classic && version < firstCommitVersion:
		return false, wire.Errorf(kerr.UnsupportedVersion,
			"Members that use the %s protocol must use OffsetCommit version %d or above.", st.Protocol, firstCommitVersion)
	case epoch < st.Epoch:
		return true, nil
	}
	return false, st.CheckEpoch(epoch)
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
