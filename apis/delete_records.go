package apis

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/admin"
)

// deleteRecords answers once the new start is durable. Its versions differ only in their encoding.
func (s *Server) deleteRecords(ctx context.Context, _ admin.Caller, request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, named := range request.Topics {
		answers := kmsg.DeleteRecordsResponseTopic{Topic: named.Topic}
		for _, wanted := range named.Partitions {
			answer := kmsg.DeleteRecordsResponseTopicPartition{Partition: wanted.Partition, LowWatermark: -1}
			topic, partition, err := s.find(&topicRef{name: named.Topic}, false, wanted.Partition)
			switch {
			case err != nil:
			case topic.Internal:
				err = kerr.InvalidTopicException
			case topic.Settings.Compact && !topic.Settings.Delete:
				err = kerr.PolicyViolation
			case ctx.Err() != nil:
				err = kerr.NotLeaderForPartition
			default:
				err = partition.DeleteBefore(wanted.Offset)
			}
			if answer.ErrorCode = codeOf(err); err == nil {
				answer.LowWatermark = partition.Log().Start()
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}
