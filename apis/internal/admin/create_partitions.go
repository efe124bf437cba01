package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// CreatePartitions serves versions 0 to 3. Version 3 adds THROTTLING_QUOTA_EXCEEDED.
func (h *Handlers) CreatePartitions(
	ctx context.Context, caller Caller, request *kmsg.CreatePartitionsRequest,
) *kmsg.CreatePartitionsResponse {
	topics, repeated := distinct(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	var grow change[peer.Growth]
	quota := mutations{h, caller, request.ValidateOnly, request.Version >= 3}
	for _, topic := range topics {
		if repeated[topic.Topic] {
			grow.add(peer.Growth{}, repeatedTopic())
		} else {
			grow.add(growth(topic), quota.grow(topic.Topic, topic.Count))
		}
	}
	results := grow.submit(ctx, h, request.TimeoutMillis, func(ctx context.Context, t []peer.Growth) (peer.Reply, error) {
		return h.Controller.CreatePartitions(ctx, t, request.ValidateOnly)
	})

	response := &kmsg.CreatePartitionsResponse{Version: request.Version}
	for i, result := range results {
		reply := kmsg.CreatePartitionsResponseTopic{Topic: topics[i].Topic}
		reply.ErrorCode, reply.ErrorMessage = wire.Status(result.Err)
		response.Topics = append(response.Topics, reply)
	}
	return response
}

// growth keeps an empty assignment, which is an error, apart from a null one.
func growth(request kmsg.CreatePartitionsRequestTopic) peer.Growth {
	growth := peer.Growth{Topic: request.Topic, Total: request.Count}
	if request.Assignment != nil {
		growth.Replicas = make([][]int32, len(request.Assignment))
		for i, a := range request.Assignment {
			growth.Replicas[i] = a.Replicas
		}
	}
	return growth
}
