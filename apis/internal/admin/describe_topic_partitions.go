package admin

import (
	"context"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

// DescribeTopicPartitions serves version 0: topics in order of name, a page of partitions at a time (KIP-966).
func (h *Handlers) DescribeTopicPartitions(
	ctx context.Context, caller Caller, request *kmsg.DescribeTopicPartitionsRequest,
) *kmsg.DescribeTopicPartitionsResponse {
	response := &kmsg.DescribeTopicPartitionsResponse{Version: request.Version}
	cursor, ok := startingCursor(request)
	if !ok {
		for _, topic := range request.Topics {
			response.Topics = append(response.Topics, undescribed(topic.Topic, kerr.InvalidRequest))
		}
		return response
	}

	h.refresh(ctx)
	view := h.view(caller)
	room := int(max(1, min(request.ResponsePartitionLimit, h.View.Settings().Broker.MaxDescribedPartitions)))
	for topic := range view.topicsToDescribe(request.Topics, cursor.Topic) {
		if len(request.Topics) == 0 && !seesTopic(ctx, caller, topic.Name) {
			continue
		}
		if len(request.Topics) > 0 && !mayDescribe(ctx, caller, topic.Name) {
			response.Topics = append(response.Topics, undescribed(topic.Name, kerr.TopicAuthorizationFailed))
			continue
		}
		first := 0
		if topic.Name == cursor.Topic {
			first = min(int(cursor.Partition), len(topic.Partitions))
		}
		end := min(first+room, len(topic.Partitions))
		if room > 0 {
			described := view.describePartitions(topic, first, end)
			described.AuthorizedOperations = operationsOnTopic(ctx, caller, topic.Name)
			response.Topics = append(response.Topics, described)
		}
		if room == 0 || end < len(topic.Partitions) {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: topic.Name, Partition: int32(end)}
			break
		}
		room -= end - first
	}
	return response
}

func undescribed(name string, code *kerr.Error) kmsg.DescribeTopicPartitionsResponseTopic {
	topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
	topic.Topic, topic.ErrorCode = &name, code.Code
	return topic
}

// startingCursor refuses a cursor that no earlier reply to the same request can have given.
func startingCursor(request *kmsg.DescribeTopicPartitionsRequest) (kmsg.DescribeTopicPartitionsRequestCursor, bool) {
	cursor := request.Cursor
	if cursor == nil {
		return kmsg.DescribeTopicPartitionsRequestCursor{}, true
	}
	listed := len(request.Topics) == 0 || slices.ContainsFunc(request.Topics,
		func(t kmsg.DescribeTopicPartitionsRequestTopic) bool { return t.Topic == cursor.Topic })
	return *cursor, listed && cursor.Partition >= 0
}

// topicsToDescribe yields a topic with no id and no partitions for a name that is not in use.
func (v clusterView) topicsToDescribe(
	listed []kmsg.DescribeTopicPartitionsRequestTopic, from string,
) iter.Seq[*meta.Topic] {
	if len(listed) == 0 {
		return v.TopicsFrom(from)
	}
	var names []string
	for _, topic := range listed {
		if topic.Topic >= from {
			names = append(names, topic.Topic)
		}
	}
	slices.Sort(names)
	return func(yield func(*meta.Topic) bool) {
		for _, name := range slices.Compact(names) {
			topic := v.Topic(name)
			if topic == nil {
				topic = &meta.Topic{Name: name}
			}
			if !yield(topic) {
				return
			}
		}
	}
}

func (v clusterView) describePartitions(topic *meta.Topic, first, end int) kmsg.DescribeTopicPartitionsResponseTopic {
	reply := kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: &topic.Name, TopicID: topic.ID, IsInternal: meta.IsInternal(topic.Name),
	}
	if topic.ID.IsZero() {
		reply.ErrorCode = whyMissing(topic.Name)
	}
	for i, p := range topic.Partitions[first:end] {
		reply.Partitions = append(reply.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: int32(first + i), LeaderID: v.leader(p), LeaderEpoch: p.LeaderEpoch,
			Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: v.offline(p),
			// Null would mean "unknown".
			EligibleLeaderReplicas: append([]int32{}, p.ELR...), LastKnownELR: append([]int32{}, p.LastKnownELR...),
		})
	}
	return reply
}
