package groups

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/streams"
	"github.com/klamm-io/klamm/internal/wire"
)

// StreamsGroupTopologyDescriptionUpdate stores the description that a heartbeat's reply has asked a member for.
func (c *Coordinator) StreamsGroupTopologyDescriptionUpdate(
	ctx context.Context, _ wire.Caller, request *kmsg.StreamsGroupTopologyDescriptionUpdateRequest,
) *kmsg.StreamsGroupTopologyDescriptionUpdateResponse {
	var refusal error
	settings := c.settings.Load()
	err := cmp.Or(streams.CheckEnabled(settings, c.image.Load()), streams.CheckDescription(settings, request))
	if err == nil {
		err = c.runtime.Do(ctx, request.Group, func(m *machine, s *coord.Step) {
			g := m.find(request.Group)
			if refusal = checkType(g, request.Group, streamsType); refusal == nil {
				refusal = g.streams.UpdateDescription(s, request)
			}
		})
	}
	response := &kmsg.StreamsGroupTopologyDescriptionUpdateResponse{}
	response.ErrorCode, response.ErrorMessage = wire.Status(cmp.Or(err, refusal))
	return response
}
