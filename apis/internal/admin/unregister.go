package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// UnregisterBroker serves version 0.
func (h *Handlers) UnregisterBroker(
	ctx context.Context, _ Caller, request *kmsg.UnregisterBrokerRequest,
) *kmsg.UnregisterBrokerResponse {
	_, err := h.ask(ctx, 0, func(ctx context.Context) (peer.Reply, error) {
		return h.Controller.UnregisterBroker(ctx, request.BrokerID)
	})
	response := &kmsg.UnregisterBrokerResponse{Version: request.Version}
	response.ErrorCode, response.ErrorMessage = wire.Status(err)
	return response
}

// UnregisterController serves version 0 (KIP-1312).
func (h *Handlers) UnregisterController(
	ctx context.Context, _ Caller, request *kmsg.UnregisterControllerRequest,
) *kmsg.UnregisterControllerResponse {
	_, err := h.ask(ctx, 0, func(ctx context.Context) (peer.Reply, error) {
		return h.Controller.UnregisterController(ctx, request.ControllerID)
	})
	response := &kmsg.UnregisterControllerResponse{Version: request.Version}
	response.ErrorCode, response.ErrorMessage = wire.Status(err)
	return response
}
