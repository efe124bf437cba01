package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// DeleteTopics serves versions 1 to 6. Version 3 adds TOPIC_DELETION_DISABLED, v5 error messages and v6 topic ids.
func (h *Handlers) DeleteTopics(
	ctx context.Context, caller Caller, request *kmsg.DeleteTopicsRequest,
) *kmsg.DeleteTopicsResponse {
	topics := request.Topics
	for _, name := range request.TopicNames {
		topics = append(topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	topics, repeated := distinct(topics, topicRef)
	var remove change[peer.TopicRef]
	quota := mutations{h, caller, false, request.Version >= 5}
	for _, topic := range topics {
		switch ref := topicRef(topic); {
		case ref.ID.IsZero() == (topic.Topic == nil):
			remove.add(ref, wire.Errorf(kerr.InvalidRequest, "Give exactly one of a topic's name and its id."))
		case repeated[ref]:
			remove.add(ref, repeatedTopic())
		default:
			remove.add(ref, quota.remove(ref))
		}
	}

	response := &kmsg.DeleteTopicsResponse{Version: request.Version}
	for i, result := range remove.submit(ctx, h, request.TimeoutMillis, h.Controller.DeleteTopics) {
		reply := kmsg.DeleteTopicsResponseTopic{Topic: topics[i].Topic, TopicID: topics[i].TopicID}
		if result.Topic != nil {
			reply.Topic, reply.TopicID = &result.Topic.Name, result.Topic.ID
		}
		reply.ErrorCode, reply.ErrorMessage = wire.Status(result.Err)
		if request.Version < 3 && errors.Is(result.Err, kerr.TopicDeletionDisabled) {
			reply.ErrorCode = kerr.InvalidRequest.Code
		}
		response.Topics = append(response.Topics, reply)
	}
	return response
}

func topicRef(topic kmsg.DeleteTopicsRequestTopic) peer.TopicRef {
	ref := peer.TopicRef{ID: uuid.UUID(topic.TopicID)}
	if topic.Topic != nil {
		ref.Name = *topic.Topic
	}
	return ref
}
