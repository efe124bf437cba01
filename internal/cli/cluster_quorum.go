package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// voterWait is how long voters get to show that they are running. They hear from their leader several times in it.
	voterWait    = 2 * time.Second
	voterPollGap = 50 * time.Millisecond
)

type (
	quorumState = kmsg.DescribeQuorumResponseTopicPartition
	voterState  = kmsg.DescribeQuorumResponseTopicPartitionReplicaState
)

func describeQuorum(ctx context.Context, broker kmsg.Requestor) (quorumState, error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
	}
	response, err := request.RequestWith(ctx, broker)
	if err == nil {
		err = refused(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return quorumState{}, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return quorumState{}, errors.New("the broker did not describe the quorum")
	}
	quorum := response.Topics[0].Partitions[0]
	return quorum, refused(quorum.ErrorCode, quorum.ErrorMessage)
}

func replicaIDs(replicas []voterState) (ids []int32) {
	for _, replica := range replicas {
		ids = append(ids, replica.ReplicaID)
	}
	return ids
}

// quorumReasons counts a voter only once the leader has heard from it again, since one that died a moment ago
// looks as healthy as the rest.
func quorumReasons(ctx context.Context, broker kmsg.Requestor, first quorumState, node int32) ([]string, error) {
	for now, deadline := first, time.Now().Add(voterWait); ; {
		remaining := slices.DeleteFunc(activeVoters(first, now), func(id int32) bool { return id == node })
		voters := replicaIDs(now.CurrentVoters)
		needed := len(voters)/2 + 1
		if len(remaining) >= needed {
			return nil, nil
		}
		if len(voters) == needed || time.Now().After(deadline) {
			return []string{fmt.Sprintf("the quorum needs %d of its voters (%s) up and caught up, and would have %s",
				needed, nodeList(voters), countedNodes(remaining))}, nil
		}
		time.Sleep(voterPollGap)
		var err error
		if now, err = describeQuorum(ctx, broker); err != nil {
			return nil, err
		}
		if now.LeaderEpoch != first.LeaderEpoch {
			first = now // the times are from another clock
		}
	}
}

// activeVoters are the leader, and those that have reported since the first description and hold all it committed.
func activeVoters(first, now quorumState) (active []int32) {
	for _, voter := range now.CurrentVoters {
		heardAgain := slices.ContainsFunc(first.CurrentVoters, func(before voterState) bool {
			return before.ReplicaID == voter.ReplicaID && voter.LastFetchTimestamp > before.LastFetchTimestamp
		})
		if voter.ReplicaID == now.LeaderID || heardAgain && voter.LogEndOffset >= first.HighWatermark {
			active = append(active, voter.ReplicaID)
		}
	}
	return active
}

// countedNodes is, for example, "2 (1,3)".
func countedNodes(nodes []int32) string {
	if len(nodes) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d (%s)", len(nodes), nodeList(nodes))
}
