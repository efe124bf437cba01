package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/wire"
)

// IncrementalAlterConfigs serves versions 0 and 1, which differ only in their encoding.
func (h *Handlers) IncrementalAlterConfigs(
	ctx context.Context, caller Caller, request *kmsg.IncrementalAlterConfigsRequest,
) *kmsg.IncrementalAlterConfigsResponse {
	edits := make([]edit, len(request.Resources))
	for i, r := range request.Resources {
		edits[i].resource = resource{r.ResourceType, r.ResourceName}
		for _, c := range r.Configs {
			edits[i].changes = append(edits[i].changes, config.Change{Key: c.Name, Op: config.Op(c.Op), Value: c.Value})
		}
	}
	response := &kmsg.IncrementalAlterConfigsResponse{Version: request.Version}
	for i, result := range h.alter(ctx, caller, edits, request.ValidateOnly) {
		reply := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: edits[i].kind, ResourceName: edits[i].name}
		reply.ErrorCode, reply.ErrorMessage = wire.Status(result.Err)
		response.Resources = append(response.Resources, reply)
	}
	return response
}
