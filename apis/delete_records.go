package apis

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// leastDeletionTime lets a request that will not wait for the followers still move a tiered partition's start.
const leastDeletionTime = 5 * time.Second

// deleteRecords answers once the new start is durable on every replica in sync. Its versions differ only in their
// encoding.
func (s *Server) deleteRecords(
	ctx context.Context, _ wire.Caller, request *kmsg.DeleteRecordsRequest,
) *kmsg.DeleteRecordsResponse {
	response := kmsg.NewPtrDeleteRecordsResponse()
	timeout := time.Duration(request.TimeoutMillis) * time.Millisecond
	patient, cancel := context.WithTimeout(ctx, max(timeout, leastDeletionTime))
	defer cancel()
	begun := map[*kmsg.DeleteRecordsResponseTopicPartition]replica.Deletion{}
	for _, named := range lastMentions(request.Topics) {
		answers := make([]kmsg.DeleteRecordsResponseTopicPartition, len(named.Partitions))
		for i, wanted := range named.Partitions {
			deletion, err := s.beginDeletion(ctx, patient, named.Topic, wanted)
			answers[i] = kmsg.DeleteRecordsResponseTopicPartition{
				Partition: wanted.Partition, LowWatermark: -1, ErrorCode: codeOf(err),
			}
			if err == nil {
				begun[&answers[i]] = deletion
			}
		}
		response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: named.Topic, Partitions: answers})
	}
	ctx, cancel = context.WithTimeout(patient, timeout)
	defer cancel()
	for answer, deletion := range begun {
		start, err := deletion.Await(ctx)
		if answer.ErrorCode = codeOf(err); err == nil {
			answer.LowWatermark = start
		}
	}
	return response
}

// lastMentions has each topic and partition once. As in Kafka, a partition's last offset counts.
func lastMentions(topics []kmsg.DeleteRecordsRequestTopic) (merged []kmsg.DeleteRecordsRequestTopic) {
	topicAt, partitionAt := map[string]int{}, map[topicPartition]int{}
	for _, named := range topics {
		for _, wanted := range named.Partitions {
			if _, listed := topicAt[named.Topic]; !listed {
				topicAt[named.Topic], merged = len(merged), append(merged, kmsg.DeleteRecordsRequestTopic{Topic: named.Topic})
			}
			topic, key := &merged[topicAt[named.Topic]], topicPartition{named.Topic, wanted.Partition}
			if i, listed := partitionAt[key]; listed {
				topic.Partitions[i] = wanted
			} else {
				partitionAt[key], topic.Partitions = len(topic.Partitions), append(topic.Partitions, wanted)
			}
		}
	}
	return merged
}

func (s *Server) beginDeletion(
	ctx, patient context.Context, name string, wanted kmsg.DeleteRecordsRequestTopicPartition,
) (replica.Deletion, error) {
	topic, partition, err := s.find(name, wanted.Partition)
	switch {
	case err != nil || ctx.Err() != nil:
		err = cmp.Or[error](err, kerr.NotLeaderForPartition)
	case topic.Internal:
		err = kerr.InvalidTopicException
	case topic.Settings.Compact && !topic.Settings.Delete, topic.Origin.Mirrored():
		err = kerr.PolicyViolation
	default:
		return partition.DeleteBefore(patient, wanted.Offset)
	}
	return replica.Deletion{}, err
}
