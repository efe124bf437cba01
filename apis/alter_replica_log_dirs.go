package apis

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// alterReplicaLogDirs starts moves, which DescribeLogDirs then shows. Its versions differ only in their encoding.
func (s *Server) alterReplicaLogDirs(
	_ context.Context, _ wire.Caller, request *kmsg.AlterReplicaLogDirsRequest,
) *kmsg.AlterReplicaLogDirsResponse {
	response, places := kmsg.NewPtrAlterReplicaLogDirsResponse(), map[string]int{}
	for _, dir := range request.Dirs {
		for _, topic := range dir.Topics {
			if _, listed := places[topic.Topic]; !listed {
				places[topic.Topic] = len(response.Topics)
				response.Topics = append(response.Topics, kmsg.AlterReplicaLogDirsResponseTopic{Topic: topic.Topic})
			}
			answers := &response.Topics[places[topic.Topic]]
			for _, index := range topic.Partitions {
				err := s.replicas.Move(topic.Topic, index, dir.Dir)
				if errors.Is(err, kerr.ReplicaNotAvailable) && !s.replicas.Topic(topic.Topic).Has(index) {
					err = kerr.UnknownTopicOrPartition
				}
				answers.Partitions = append(answers.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{
					Partition: index, ErrorCode: codeOf(err),
				})
			}
		}
	}
	return response
}
