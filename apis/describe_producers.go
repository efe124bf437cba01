package apis

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

// maxDescribedProducers bounds a reply at about 50 MB.
const maxDescribedProducers = 1_000_000

type producerInReply = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

// describeProducers is answered by any replica, so that a tool can compare them.
func (s *Server) describeProducers(
	_ context.Context, _ wire.Caller, request *kmsg.DescribeProducersRequest,
) *kmsg.DescribeProducersResponse {
	response, room := kmsg.NewPtrDescribeProducersResponse(), maxDescribedProducers
	for _, topic := range request.Topics {
		answers := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
			var err error
			if answer.ActiveProducers, err = s.producersOf(topic.Topic, index, room); err != nil {
				answer.ErrorCode, answer.ErrorMessage = wire.Status(err)
			}
			room, answers.Partitions = room-len(answer.ActiveProducers), append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

func (s *Server) producersOf(topic string, index int32, room int) (producers []producerInReply, err error) {
	if err := meta.CheckTopicName(topic); err != nil {
		return nil, err
	}
	_, partition, err := s.find(topic, index)
	switch {
	case err != nil:
		return nil, err
	case partition.Log().Err() != nil:
		return nil, kerr.KafkaStorageError
	case partition.Log().Producers() > room:
		return nil, wire.Errorf(kerr.InvalidRequest,
			"One reply describes at most %d producers. Ask about fewer partitions.", maxDescribedProducers)
	}
	states := partition.Log().DescribeProducers()
	slices.SortFunc(states, func(a, b segstore.ProducerState) int { return cmp.Compare(a.ID, b.ID) })
	for _, state := range states {
		producers = append(producers, producerInReply{
			ProducerID: state.ID, ProducerEpoch: int32(state.Epoch), LastSequence: state.LastSequence,
			LastTimestamp: state.LastTimestamp, CoordinatorEpoch: state.CoordinatorEpoch,
			CurrentTxnStartOffset: state.TransactionStart,
		})
	}
	return producers, nil
}
