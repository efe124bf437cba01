package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const noLeader = -1

// partitionState has what Metadata lacks: the replicas that are eligible to lead.
type partitionState kmsg.DescribeTopicPartitionsResponseTopicPartition

// partitionStates reads every page of a topic.
func partitionStates(ctx context.Context, broker kmsg.Requestor, topic string) (map[int32]partitionState, error) {
	request := kmsg.NewPtrDescribeTopicPartitionsRequest()
	request.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}
	states := map[int32]partitionState{}
	for {
		response, err := request.RequestWith(ctx, broker)
		if err != nil {
			return nil, err
		}
		if len(response.Topics) != 1 {
			return nil, errors.New("the broker did not describe the topic")
		}
		if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
			return nil, refusal(topic, err, "")
		}
		for _, p := range response.Topics[0].Partitions {
			states[p.Partition] = partitionState(p)
		}
		if response.NextCursor == nil {
			return states, nil
		}
		request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topic, Partition: response.NextCursor.Partition}
	}
}

// awaited is the brokers whose return gives an offline partition a leader.
type awaited struct {
	Brokers []int32 `json:"brokers"`
	All     bool    `json:"all"` // or else any one of them
}

// awaits is nil for a partition that has a leader.
func (p partitionState) awaits() *awaited {
	if p.LeaderID != noLeader {
		return nil
	}
	if complete := slices.Concat(p.ISR, p.EligibleLeaderReplicas); len(complete) > 0 {
		return &awaited{Brokers: slices.Sorted(slices.Values(complete))}
	}
	// None is known to be complete, so the controller compares the logs of all that may be.
	absent := append([]int32{}, p.LastKnownELR...)
	absent = slices.DeleteFunc(absent, func(id int32) bool { return !slices.Contains(p.OfflineReplicas, id) })
	slices.Sort(absent)
	return &awaited{Brokers: absent, All: true}
}

func (a *awaited) String() string {
	switch {
	case a == nil:
		return "-"
	case len(a.Brokers) == 0:
		return "an election"
	case a.All:
		return "broker " + strings.ReplaceAll(nodeList(a.Brokers), ",", " and ")
	}
	return "broker " + strings.ReplaceAll(nodeList(a.Brokers), ",", " or ")
}
