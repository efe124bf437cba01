package apis

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// addOffsetsToTxn first has the offsets topic created, since a producer looks for a group's coordinator only later.
func (s *Server) addOffsetsToTxn(
	ctx context.Context, caller wire.Caller, request *kmsg.AddOffsetsToTxnRequest,
) *kmsg.AddOffsetsToTxnResponse {
	if s.view.Image().Topic(meta.OffsetsTopic) == nil {
		s.admin.FindCoordinator(ctx, caller, &kmsg.FindCoordinatorRequest{CoordinatorKey: request.Group})
	}
	return s.txn.AddOffsetsToTxn(ctx, caller, request)
}
