package apis

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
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

const (
	offsetNotAvailableAt = 5
	readCommitted        = 1
	noEpoch              = -1
)

// firstVersionWith is when each of those came.
var firstVersionWith = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, largestTimestamp: 7,
	earliestLocalOffset: 8, latestTieredOffset: 9, earliestPendingUpload: 11,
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
			answer := kmsg.ListOffsetsResponseTopicPartition{
				Partition: wanted.Partition, Timestamp: -1, Offset: -1, LeaderEpoch: -1,
			}
			_, partition, err := s.find(&topicRef{name: topic.Topic}, false, wanted.Partition)
			switch first, special := firstVersionWith[wanted.Timestamp]; {
			case mentions[topicPartition{topic.Topic, wanted.Partition}] > 1:
				err = kerr.InvalidRequest
			case wanted.Timestamp < 0 && (!special || request.Version < first):
				err = kerr.UnsupportedVersion
			case ctx.Err() != nil:
				err = kerr.NotLeaderForPartition
			case err == nil && wanted.CurrentLeaderEpoch < noEpoch:
				err = kerr.FencedLeaderEpoch
			case err == nil && request.ReplicaID == wire.AnyReplica:
				err = s.describeReplica(partition, wanted.Timestamp, &answer)
			case err == nil:
				err = s.findOffset(partition, wanted, request.IsolationLevel == readCommitted, &answer)
			}
			if errors.Is(err, kerr.OffsetNotAvailable) && request.Version < offsetNotAvailableAt {
				err = kerr.LeaderNotAvailable
			}
			answer.ErrorCode = codeOf(err)
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

// describeReplica looks in any replica's log, committed or not.
func (s *Server) describeReplica(
	partition *replica.Partition, timestamp int64, answer *kmsg.ListOffsetsResponseTopicPartition,
) error {
	switch log := partition.Log(); {
	case log.Err() != nil:
		return log.Err()
	case timestamp == latestOffset:
		answer.Offset, answer.LeaderEpoch = log.End(), log.LastEpoch()
		return nil
	default:
		return s.search(partition, timestamp, log.End(), answer)
	}
}

func (s *Server) findOffset(
	partition *replica.Partition, wanted kmsg.ListOffsetsRequestTopicPartition, stableOnly bool,
	answer *kmsg.ListOffsetsResponseTopicPartition,
) error {
	epoch, timestamp := partition.LeaderEpoch(), wanted.Timestamp
	log, settled, limit := partition.Log(), partition.Settled(), partition.HighWatermark()
	if err := cmp.Or(partition.CheckLeader(wanted.CurrentLeaderEpoch), partition.CheckLeader(epoch)); err != nil {
		return err
	}
	if stableOnly {
		limit = log.StableBelow(limit)
	}
	if timestamp == latestOffset {
		if !settled {
			return kerr.OffsetNotAvailable
		}
		answer.Offset, answer.LeaderEpoch = limit, epoch
		return nil
	}
	err := s.search(partition, timestamp, limit, answer)
	if err == nil && timestamp >= 0 && answer.Offset < 0 && !settled {
		return kerr.OffsetNotAvailable
	}
	return err
}

// search leaves the answer as it is if nothing below the limit matches.
func (s *Server) search(
	partition *replica.Partition, timestamp, limit int64, answer *kmsg.ListOffsetsResponseTopicPartition,
) (err error) {
	log := partition.Log()
	var match *segstore.Match
	switch timestamp {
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
