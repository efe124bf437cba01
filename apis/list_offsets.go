package apis

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/segstore"
)

// The timestamps that stand for a place in the log.
const (
	latestOffset          = -1
	earliestOffset        = -2
	largestTimestamp      = -3
	earliestLocalOffset   = -4
	latestTieredOffset    = -5
	earliestPendingUpload = -6
)

// firstVersionWith is when each of those came.
var firstVersionWith = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, largestTimestamp: 7, earliestLocalOffset: 8, latestTieredOffset: 9, earliestPendingUpload: 11,
}

type topicPartition struct {
	topic     string
	partition int32
}

// listOffsets: version 2 adds the isolation level, and v4 leader epochs.
func (s *Server) listOffsets(ctx context.Context, _ admin.Caller, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	mentions := map[topicPartition]int{}
	for _, topic := range request.Topics {
		for _, wanted := range topic.Partitions {
			mentions[topicPartition{topic.Topic, wanted.Partition}]++
		}
	}
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		answers := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, wanted := range topic.Partitions {
			answer := kmsg.ListOffsetsResponseTopicPartition{Partition: wanted.Partition, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			partition, err := s.leader(topic.Topic, wanted.Partition, wanted.CurrentLeaderEpoch)
			switch first, special := firstVersionWith[wanted.Timestamp]; {
			case mentions[topicPartition{topic.Topic, wanted.Partition}] > 1:
				err = kerr.InvalidRequest
			case wanted.Timestamp < 0 && (!special || request.Version < first):
				err = kerr.UnsupportedVersion
			case ctx.Err() != nil:
				err = kerr.NotLeaderForPartition
			case err == nil:
				err = s.findOffset(partition, wanted.Timestamp, &answer)
			}
			answer.ErrorCode = codeOf(err)
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

func (s *Server) findOffset(partition *replica.Partition, timestamp int64, answer *kmsg.ListOffsetsResponseTopicPartition) (err error) {
	log, limit := partition.Log(), partition.HighWatermark()
	var match *segstore.Match
	switch timestamp {
	case latestOffset:
		answer.Offset, answer.LeaderEpoch = limit, partition.LeaderEpoch()
	case earliestOffset, earliestLocalOffset:
		match = &segstore.Match{Offset: log.Start(), Timestamp: -1}
	case largestTimestamp:
		match, err = log.Newest(limit, s.validator)
	case latestTieredOffset, earliestPendingUpload: // nothing is tiered
	default:
		match, err = log.Search(timestamp, limit, s.validator)
	}
	if match != nil {
		answer.Offset, answer.Timestamp, answer.LeaderEpoch = match.Offset, match.Timestamp, partition.LeaderEpoch()
		if epoch, written := log.EpochAt(match.Offset); written {
			answer.LeaderEpoch = epoch
		}
	}
	return err
}
