package apis

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// offsetForLeaderEpoch lets a consumer find out that records it has read are gone (KIP-320).
func (s *Server) offsetForLeaderEpoch(
	_ context.Context, _ wire.Caller, request *kmsg.OffsetForLeaderEpochRequest,
) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range request.Topics {
		answers := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, wanted := range topic.Partitions {
			partition, err := s.leader(topic.Topic, wanted.Partition, wanted.CurrentLeaderEpoch)
			if err == nil && wanted.LeaderEpoch > partition.LeaderEpoch() && partition.InDoubt(time.Now()) {
				err = kerr.NotLeaderForPartition
			}
			answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: wanted.Partition, ErrorCode: codeOf(err), LeaderEpoch: -1, EndOffset: -1,
			}
			switch epoch := wanted.LeaderEpoch; {
			case err != nil || epoch == noEpoch || epoch > partition.LeaderEpoch():
			case epoch == partition.LeaderEpoch():
				answer.LeaderEpoch, answer.EndOffset = epoch, partition.Log().End()
			default:
				answer.LeaderEpoch, answer.EndOffset = partition.EpochEnd(epoch)
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

// leader returns a partition that this broker leads under the epoch that a client expects.
func (s *Server) leader(topic string, index, leaderEpoch int32) (*replica.Partition, error) {
	_, partition, err := s.find(topic, index)
	if err != nil {
		return nil, err
	}
	if leaderEpoch < noEpoch {
		return nil, kerr.FencedLeaderEpoch
	}
	return partition, partition.CheckLeader(leaderEpoch)
}
