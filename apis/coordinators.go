package apis

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// These handlers lend the coordinators a way to create topics.

// addOffsetsToTxn first has the offsets topic created, since a producer looks for a group's coordinator only later.
func (s *Server) addOffsetsToTxn(
	ctx context.Context, caller wire.Caller, request *kmsg.AddOffsetsToTxnRequest,
) *kmsg.AddOffsetsToTxnResponse {
	if s.view.Image().Topic(meta.OffsetsTopic) == nil {
		s.admin.FindCoordinator(ctx, caller, &kmsg.FindCoordinatorRequest{CoordinatorKey: request.Group})
	}
	return s.txn.AddOffsetsToTxn(ctx, caller, request)
}

func (s *Server) shareGroupHeartbeat(
	ctx context.Context, caller wire.Caller, request *kmsg.ShareGroupHeartbeatRequest,
) *kmsg.ShareGroupHeartbeatResponse {
	return s.groups.ShareGroupHeartbeat(ctx, caller, request, s.admin.EnsureShareState)
}

func (s *Server) alterShareGroupOffsets(
	ctx context.Context, caller wire.Caller, request *kmsg.AlterShareGroupOffsetsRequest,
) *kmsg.AlterShareGroupOffsetsResponse {
	return s.groups.AlterShareGroupOffsets(ctx, caller, request, s.admin.EnsureShareState)
}

func (s *Server) streamsGroupHeartbeat(
	ctx context.Context, caller wire.Caller, request *kmsg.StreamsGroupHeartbeatRequest,
) *kmsg.StreamsGroupHeartbeatResponse {
	return s.groups.StreamsGroupHeartbeat(ctx, caller, request, s.admin.CreateStreamsTopics)
}
