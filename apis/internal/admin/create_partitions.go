package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// CreatePartitions serves versions 0 to 3, which differ only in their encoding.
func (h *Handlers) CreatePartitions(
	ctx context.Context, _ Caller, request *kmsg.CreatePartitionsRequest,
) *kmsg.CreatePartitionsResponse {
	topics, repeated := distinct(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	var grow change[peer.Growth]
	for _, topic := range topics {
		if repeated[topic.Topic] {
			grow.add(peer.Growth{}, repeatedTopic())
		} else {
			grow.add(growth(topic), nil)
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
