package groups

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// LeaveGroup removes members. v3 names several, also by instance id; v5 adds reasons.
func (c *Coordinator) LeaveGroup(
	ctx context.Context, _ wire.Caller, request *kmsg.LeaveGroupRequest,
) (response *kmsg.LeaveGroupResponse) {
	err := checkID(request.Group)
	if err == nil {
		err = c.runtime.Do(ctx, request.Group, func(m *machine, s *coord.Step) {
			response = m.members(request.Group).Leave(s, request)
		})
	}
	if err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: codeOf(err)}
	}
	return response
}
