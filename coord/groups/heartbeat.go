package groups

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// Heartbeat keeps a member of the classic protocol alive, and tells it when to join again. v3 adds static members.
func (c *Coordinator) Heartbeat(ctx context.Context, _ wire.Caller, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	var refusal error
	err := checkID(request.Group)
	if err == nil {
		err = c.runtime.Read(ctx, request.Group, func(m *machine, s *coord.Step) {
			refusal = m.members(request.Group).Heartbeat(s, request)
		})
	}
	if errors.Is(err, kerr.CoordinatorLoadInProgress) { // clients do not expect it here, and no session runs yet
		err = nil
	}
	return &kmsg.HeartbeatResponse{ErrorCode: codeOf(cmp.Or(err, refusal))}
}
