package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/phrase"
)

// NoLeader is the leader of an offline partition.
const NoLeader = -1

// Partition names one.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// Name is, for example, "orders-3".
func (p Partition) Name() string {
	return phrase.Printable(fmt.Sprintf("%s-%d", p.Topic, p.Partition), "")
}

// Compare orders by topic and number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Partition, other.Partition))
}

// PartitionState has what Metadata lacks: the replicas that are eligible to lead.
type PartitionState kmsg.DescribeTopicPartitionsResponseTopicPartition

// PartitionStates reads every page of a topic.
func PartitionStates(ctx context.Context, broker kmsg.Requestor, topic string) (map[int32]PartitionState, error) {
	request := kmsg.NewPtrDescribeTopicPartitionsRequest()
	request.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}
	states := map[int32]PartitionState{}
	for {
		response, err := request.RequestWith(ctx, broker)
		if err != nil {
			return nil, err
		}
		if len(response.Topics) != 1 {
			return nil, errors.New("the broker did not describe the topic")
		}
		if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %q: %w", topic, err)
		}
		for _, p := range response.Topics[0].Partitions {
			states[p.Partition] = PartitionState(p)
		}
		if response.NextCursor == nil {
			return states, nil
		}
		request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topic, Partition: response.NextCursor.Partition}
	}
}

// Awaited is the brokers whose return gives an offline partition a leader.
type Awaited struct {
	Brokers []int32 `json:"brokers"`
	All     bool    `json:"all"` // or else any one of them
}

// Awaits is nil for a partition that has a leader.
func (p PartitionState) Awaits() *Awaited {
	if p.LeaderID != NoLeader {
		return nil
	}
	if complete := slices.Concat(p.ISR, p.EligibleLeaderReplicas); len(complete) > 0 {
		return &Awaited{Brokers: slices.Sorted(slices.Values(complete))}
	}
	// None is known to be complete, so the controller compares the logs of all that may be.
	absent := append([]int32{}, p.LastKnownELR...)
	absent = slices.DeleteFunc(absent, func(id int32) bool { return !slices.Contains(p.OfflineReplicas, id) })
	slices.Sort(absent)
	return &Awaited{Brokers: absent, All: true}
}

func (a *Awaited) String() string {
	switch {
	case a == nil:
		return "-"
	case len(a.Brokers) == 0:
		return "an election"
	case a.All:
		return "broker " + strings.ReplaceAll(phrase.Nodes(a.Brokers), ",", " and ")
	}
	return "broker " + strings.ReplaceAll(phrase.Nodes(a.Brokers), ",", " or ")
}
