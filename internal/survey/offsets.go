package survey

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The places in a log that are no time. StableEnd is the end for a reader of committed records.
const (
	End       = -1
	Start     = -2
	StableEnd = math.MinInt64
)

// leaderPatience is how long one leader may keep the others' answers waiting.
const leaderPatience = 3 * time.Second

// Offsets is ListOffsets for whole topics. People look at a topic when it is in trouble, so a partition whose leader
// does not answer is only left out.
func Offsets(ctx context.Context, client *kgo.Client, place int64, topics ...Topic) map[Partition]int64 {
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	offsets, _ := ListOffsets(ctx, client, place, topics, func(Partition, int32) bool { return true })
	return offsets
}

// ListOffsets returns the offset of a place, or of a time in milliseconds, in the wanted partitions of some topics. A
// time after the last record gives -1. It asks each leader once, and returns what it could learn with any error.
func ListOffsets(
	ctx context.Context, client *kgo.Client, place int64, topics []Topic, wanted func(at Partition, leader int32) bool,
) (map[Partition]int64, error) {
	var isolation int8
	if place == StableEnd {
		place, isolation = End, 1
	}
	led, offsets := byLeader(place, topics, wanted), map[Partition]int64{}
	responses, err := AskEach(ctx, client, slices.Collect(maps.Keys(led)),
		func(ctx context.Context, id int32, leader kmsg.Requestor) (*kmsg.ListOffsetsResponse, error) {
			request := kmsg.NewPtrListOffsetsRequest()
			request.IsolationLevel, request.Topics = isolation, led[id]
			return request.RequestWith(ctx, leader)
		})
	for _, response := range responses {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if at := (Partition{topic.Topic, p.Partition}); p.ErrorCode == 0 {
					offsets[at] = p.Offset
				} else {
					err = Gravest(err, fmt.Errorf("listing the offsets of %s: %w", at.Name(), Refused(p.ErrorCode, nil)))
				}
			}
		}
	}
	return offsets, err
}

func byLeader(place int64, topics []Topic, wanted func(Partition, int32) bool) map[int32][]kmsg.ListOffsetsRequestTopic {
	led := map[int32][]kmsg.ListOffsetsRequestTopic{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if p.Leader == NoLeader || !wanted(Partition{*topic.Topic, p.Partition}, p.Leader) {
				continue
			}
			list := led[p.Leader]
			if len(list) == 0 || list[len(list)-1].Topic != *topic.Topic {
				list = append(list, kmsg.ListOffsetsRequestTopic{Topic: *topic.Topic})
			}
			asked, last := kmsg.NewListOffsetsRequestTopicPartition(), &list[len(list)-1]
			asked.Partition, asked.Timestamp = p.Partition, place
			last.Partitions, led[p.Leader] = append(last.Partitions, asked), list
		}
	}
	return led
}
