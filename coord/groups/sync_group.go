package groups

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// SyncGroup takes the leader's assignment, and returns a member's wait for its share, which keeps nothing of the
// request. v3 adds static members; v5 must name the protocol.
func (c *Coordinator) SyncGroup(
	ctx context.Context, _ wire.Caller, request *kmsg.SyncGroupRequest,
) func(context.Context) *kmsg.SyncGroupResponse {
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		return func(context.Context) *kmsg.SyncGroupResponse { return refuseSync(kerr.InconsistentGroupProtocol) }
	}
	return park(ctx, c, request.Group, func(m *machine, s *coord.Step, reply *coord.Reply[*kmsg.SyncGroupResponse]) {
		m.members(request.Group).Sync(s, request, reply)
	}, refuseSync)
}

func refuseSync(err error) *kmsg.SyncGroupResponse {
	if errors.Is(err, kerr.CoordinatorLoadInProgress) { // which older clients do not expect here
		err = kerr.RebalanceInProgress
	}
	return &kmsg.SyncGroupResponse{ErrorCode: codeOf(err)}
}
