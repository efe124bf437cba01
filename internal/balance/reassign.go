package balance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

// changeWaitMillis is how long a broker may wait for the controller. It is less than answerWait.
const changeWaitMillis = 10_000

// reassign starts moves, or cancels those whose target is nil. It returns each partition's answer.
func reassign(ctx context.Context, client *kgo.Client, targets map[ID][]int32) (map[ID]error, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.TimeoutMillis = changeWaitMillis
	for topic, partitions := range byTopic(slices.Collect(maps.Keys(targets))) {
		named := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: topic}
		for _, p := range partitions {
			named.Partitions = append(named.Partitions,
				kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p, Replicas: targets[ID{topic, p}]})
		}
		request.Topics = append(request.Topics, named)
	}
	reply, err := ask[*kmsg.AlterPartitionAssignmentsResponse](ctx, client, request)
	if err != nil {
		return nil, err
	}
	if err := survey.Refused(reply.ErrorCode, reply.ErrorMessage); err != nil {
		return nil, fmt.Errorf("reassigning partitions: %w", err)
	}
	answers := map[ID]error{}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			answers[ID{topic.Topic, p.Partition}] = survey.Refused(p.ErrorCode, p.ErrorMessage)
		}
	}
	return answers, nil
}

// elect has the first replicas of partitions lead, and returns why some do not.
func elect(ctx context.Context, client *kgo.Client, ids []ID) (map[ID]error, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	request := &kmsg.ElectLeadersRequest{TimeoutMillis: changeWaitMillis}
	for topic, partitions := range byTopic(ids) {
		request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: partitions})
	}
	reply, err := ask[*kmsg.ElectLeadersResponse](ctx, client, request)
	if err != nil {
		return nil, err
	}
	if err := survey.Refused(reply.ErrorCode, nil); err != nil {
		return nil, fmt.Errorf("electing leaders: %w", err)
	}
	refused := map[ID]error{}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			switch err := survey.Refused(p.ErrorCode, p.ErrorMessage); {
			case errors.Is(err, kerr.RequestTimedOut), errors.Is(err, kerr.NotController), survey.IsDenial(err):
				return nil, fmt.Errorf("electing leaders: %w", err)
			case err != nil && !errors.Is(err, kerr.ElectionNotNeeded):
				refused[ID{topic.Topic, p.Partition}] = err
			}
		}
	}
	return refused, nil
}
