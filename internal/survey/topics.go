package survey

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic as Metadata gives it, with its partitions in order.
type Topic = kmsg.MetadataResponseTopic

// AllTopics returns those that the caller may describe. It uses no cache.
func AllTopics(ctx context.Context, from kmsg.Requestor) ([]Topic, error) {
	return readTopics(ctx, from, nil)
}

// Topics returns a topic for each name. One that is missing or forbidden has an error code.
func Topics(ctx context.Context, from kmsg.Requestor, names ...string) ([]Topic, error) {
	wanted := make([]kmsg.MetadataRequestTopic, len(names))
	for i := range names {
		wanted[i].Topic = &names[i]
	}
	return readTopics(ctx, from, wanted)
}

// OneTopic fails with the topic's error.
func OneTopic(ctx context.Context, from kmsg.Requestor, name string) (Topic, error) {
	topics, err := Topics(ctx, from, name)
	if err != nil || len(topics) == 0 {
		return Topic{}, cmp.Or[error](err, kerr.UnknownTopicOrPartition)
	}
	return topics[0], kerr.ErrorForCode(topics[0].ErrorCode)
}

func readTopics(ctx context.Context, from kmsg.Requestor, wanted []kmsg.MetadataRequestTopic) ([]Topic, error) {
	response, err := (&kmsg.MetadataRequest{Topics: wanted}).RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
	}
	return response.Topics, nil
}
