package apis

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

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
	timeoutAt            = 10
	readCommitted        = 1
	noEpoch              = -1
)

// concurrentSearches is how many tiered partitions one request searches by time at once.
const concurrentSearches = 16

// firstVersionWith is when each of those came.
var firstVersionWith = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, largestTimestamp: 7,
	earliestLocalOffset: 8, latestTieredOffset: 9, earliestPendingUpload: 11,
}

type topicPartition struct {
	topic     string
	partition int32
}

// listOffsets: version 2 adds the isolation level, v4 leader epochs, and v10 a timeout for the object store.
func (s *Server) listOffsets(ctx context.Context, _ wire.Caller, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	mentions := map[topicPartition]int{}
	for _, topic := range request.Topics {
		for _, wanted := range topic.Partitions {
			mentions[topicPartition{topic.Topic, wanted.Partition}]++
		}
	}
	timeout := s.view.Settings().Broker.Tier.SearchTimeout
	if request.Version >= timeoutAt && request.TimeoutMillis > 0 {
		timeout = time.Duration(request.TimeoutMillis) * time.Millisecond
	}
	patient, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var searches errgroup.Group
	searches.SetLimit(concurrentSearches)
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		answers := make([]kmsg.ListOffsetsResponseTopicPartition, len(topic.Partitions))
		for i, wanted := range topic.Partitions {
			answer := &answers[i]
			*answer = kmsg.ListOffsetsResponseTopicPartition{Partition: wanted.Partition, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			found, partition, err := s.find(topic.Topic, wanted.Partition)
			switch first, special := firstVersionWith[wanted.Timestamp]; {
			case mentions[topicPartition{topic.Topic, wanted.Partition}] > 1:
				err = kerr.InvalidRequest
			case wanted.Timestamp < 0 && (!special || request.Version < first):
				err = kerr.UnsupportedVersion
			case ctx.Err() != nil:
				err = kerr.NotLeaderForPartition
			case err != nil:
			case wanted.CurrentLeaderEpoch < noEpoch:
				err = kerr.FencedLeaderEpoch
			case found.Tier != nil && (!special || wanted.Timestamp == largestTimestamp):
				searches.Go(func() error {
					answer.ErrorCode = codeOf(s.lookUp(patient, request, partition, wanted, answer))
					return nil
				})
				continue
			default:
				err = s.lookUp(patient, request, partition, wanted, answer)
			}
			answer.ErrorCode = codeOf(err)
		}
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	_ = searches.Wait() // the answers have the errors
	return response
}

func (s *Server) lookUp(
	ctx context.Context, request *kmsg.ListOffsetsRequest, partition *replica.Partition,
	wanted kmsg.ListOffsetsRequestTopicPartition, answer *kmsg.ListOffsetsResponseTopicPartition,
) (err error) {
	if request.ReplicaID == wire.AnyReplica {
		err = s.describeReplica(ctx, partition, wanted.Timestamp, answer)
	} else {
		err = s.findOffset(ctx, partition, wanted, request.IsolationLevel == readCommitted, answer)
	}
	switch {
	case errors.Is(err, kerr.OffsetNotAvailable) && request.Version < offsetNotAvailableAt:
		return kerr.LeaderNotAvailable
	case errors.Is(err, context.DeadlineExceeded):
		return kerr.RequestTimedOut
	}
	return err
}

// describeReplica looks in any replica's log, committed or not.
func (s *Server) describeReplica(
	ctx context.Context, partition *replica.Partition, timestamp int64, answer *kmsg.ListOffsetsResponseTopicPartition,
) error {
	switch log := partition.Log(); {
	case log.Err() != nil:
		return log.Err()
	case timestamp == latestOffset:
		answer.Offset, answer.LeaderEpoch = log.End(), log.LastEpoch()
		return nil
	default:
		return s.search(ctx, partition, timestamp, log.End(), answer)
	}
}

func (s *Server) findOffset(
	ctx context.Context, partition *replica.Partition, wanted kmsg.ListOffsetsRequestTopicPartition, stableOnly bool,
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
	err := s.search(ctx, partition, timestamp, limit, answer)
	if err == nil && timestamp >= 0 && answer.Offset < 0 && !settled {
		return kerr.OffsetNotAvailable
	}
	return err
}

// search leaves the answer as it is if nothing below the limit matches.
func (s *Server) search(
	ctx context.Context, partition *replica.Partition, timestamp, limit int64, answer *kmsg.ListOffsetsResponseTopicPartition,
) (err error) {
	at := func(offset int64) *segstore.Match { return &segstore.Match{Offset: offset, Timestamp: -1} }
	var match *segstore.Match
	switch pointer, tiered := partition.Tiered(); timestamp {
	case earliestOffset:
		match = at(partition.Start())
	case earliestLocalOffset:
		match = at(max(partition.Start(), partition.Log().Start()))
	case latestTieredOffset:
		if pointer.HasRecords() {
			answer.Offset, answer.LeaderEpoch = pointer.End-1, pointer.LastEpoch
		}
	case earliestPendingUpload:
		if tiered {
			match = at(max(partition.Start(), pointer.Reach()))
		}
	case largestTimestamp:
		match, err = partition.Newest(ctx, limit, s.validator)
	default:
		match, err = partition.Search(ctx, timestamp, limit, s.validator)
	}
	if match != nil {
		answer.Offset, answer.Timestamp, answer.LeaderEpoch = match.Offset, match.Timestamp, partition.EpochAt(match.Offset)
	}
	return err
}
