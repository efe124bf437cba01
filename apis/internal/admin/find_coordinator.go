package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// Kinds of coordinator.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
	shareCoordinator       = 2
)

// FindCoordinator serves versions 0 to 6. Version 1 adds transactions, v4 many keys at once and v6 share groups.
// No broker runs a coordinator, but librdkafka sends no lz4 to one that lacks this API.
func (h *Handlers) FindCoordinator(
	_ context.Context, _ Caller, request *kmsg.FindCoordinatorRequest,
) *kmsg.FindCoordinatorResponse {
	code, message := status(whyNoCoordinator(request))
	if request.Version < 4 {
		return &kmsg.FindCoordinatorResponse{
			Version: request.Version, ErrorCode: code, ErrorMessage: message, NodeID: -1, Port: -1,
		}
	}
	response := &kmsg.FindCoordinatorResponse{Version: request.Version}
	keys, _ := distinct(request.CoordinatorKeys, func(key string) string { return key })
	for _, key := range keys {
		response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, ErrorCode: code, ErrorMessage: message, NodeID: -1, Port: -1,
		})
	}
	return response
}

func whyNoCoordinator(request *kmsg.FindCoordinatorRequest) error {
	switch kind := request.CoordinatorType; {
	case kind == groupCoordinator || kind == shareCoordinator && request.Version >= 6:
		return wire.Errorf(kerr.CoordinatorNotAvailable, "This release of Klamm has no groups.")
	case kind == transactionCoordinator:
		return wire.Errorf(kerr.CoordinatorNotAvailable, "This release of Klamm has no transactions.")
	}
	return wire.Errorf(kerr.InvalidRequest, "Coordinator type %d is not known.", request.CoordinatorType)
}
