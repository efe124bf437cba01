package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// As the replica id of ListOffsets, these ask for what a consumer sees, and for a broker's own log whether or not it leads.
const asConsumer, anyReplica = -1, -2

// listedOffsets is by partition, and lacks those that the broker refused.
type listedOffsets map[int32]kmsg.ListOffsetsResponseTopicPartition

// listOffsets asks one broker, once.
func listOffsets(
	ctx context.Context, broker kmsg.Requestor, replica int32, timestamp int64, topic string, partitions ...int32,
) (listedOffsets, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.Topics = replica, []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for _, partition := range partitions {
		wanted := kmsg.NewListOffsetsRequestTopicPartition()
		wanted.Partition, wanted.Timestamp = partition, timestamp
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, wanted)
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	listed := listedOffsets{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				listed[p.Partition] = p
			}
		}
	}
	return listed, nil
}

// offset is nil if it is not known.
func (l listedOffsets) offset(partition int32) *int64 {
	if listed, found := l[partition]; found {
		return &listed.Offset
	}
	return nil
}

// addOffsets fills in what the leaders give. People describe a topic when it is in trouble, so a leader that is down
// neither fails the description nor hides the others' offsets.
func addOffsets(ctx context.Context, cluster *client.Client, topic string, partitions []partitionDescription) {
	led := map[int32][]int32{}
	for _, p := range partitions {
		led[p.Leader] = append(led[p.Leader], p.Partition)
	}
	delete(led, noLeader)
	type bounds struct{ starts, ends listedOffsets }
	answers := client.AskEach(ctx, cluster, slices.Collect(maps.Keys(led)),
		func(ctx context.Context, id int32, leader kmsg.Requestor) (b bounds, err error) {
			if b.starts, err = listOffsets(ctx, leader, asConsumer, survey.Start, topic, led[id]...); err == nil {
				b.ends, err = listOffsets(ctx, leader, asConsumer, survey.End, topic, led[id]...)
			}
			return b, err
		})
	for i := range partitions {
		p := &partitions[i]
		answer := answers[p.Leader]
		p.StartOffset, p.EndOffset = answer.starts.offset(p.Partition), answer.ends.offset(p.Partition)
	}
}

// endOffsets, like addOffsets, has what the leaders give.
func endOffsets(ctx context.Context, cluster *client.Client, wanted kadm.TopicsSet) (map[topicPartition]int64, error) {
	var topics []survey.Topic
	if err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
		topics, err = survey.Topics(ctx, cluster, wanted.Topics()...)
		return err
	}); err != nil {
		return nil, fmt.Errorf("finding the partitions' leaders: %w", err)
	}
	ctx, cancel := cluster.Briefly(ctx)
	defer cancel()
	ends, _ := survey.ListOffsets(ctx, cluster.Client, survey.End, topics,
		func(at topicPartition, _ int32) bool { return wanted.Lookup(at.Topic, at.Partition) })
	return ends, nil
}
