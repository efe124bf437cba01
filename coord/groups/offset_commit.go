package groups

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/wire"
)

// OffsetCommit stores offsets. v2 to v4 carry a retention; v6 adds leader epochs, v7 static members, v9 member epochs
// and v10 topic ids.
func (c *Coordinator) OffsetCommit(
	ctx context.Context, _ wire.Caller, request *kmsg.OffsetCommitRequest,
) *kmsg.OffsetCommitResponse {
	asked, response := readOffsetCommit(request)
	err := checkIDLength(request.Group)
	if err == nil {
		err = c.runtime.Do(ctx, request.Group, func(m *machine, s *coord.Step) { m.commit(s, &asked) })
	}
	if err != nil {
		asked.resolve(c.image.Load()) // a partition that does not exist is told that instead
		asked.fail(err)
	}
	return response
}

func readOffsetCommit(request *kmsg.OffsetCommitRequest) (commit, *kmsg.OffsetCommitResponse) {
	asked := commit{
		group: request.Group, memberID: request.MemberID, instanceID: request.InstanceID, generation: request.Generation,
		version: request.Version, byID: request.Version >= 10, knowsNewCodes: request.Version >= 9,
		retentionMillis: request.RetentionTimeMillis,
	}
	response := &kmsg.OffsetCommitResponse{Topics: make([]kmsg.OffsetCommitResponseTopic, len(request.Topics))}
	for i, topic := range request.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		response.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: answers}
		for j, p := range topic.Partitions {
			answers[j].Partition = p.Partition
			asked.partitions = append(asked.partitions, partitionCommit{
				topic.Topic, topic.TopicID, p.Partition, p.Offset, p.LeaderEpoch, flex.Text(p.Metadata), &answers[j].ErrorCode,
			})
		}
	}
	return asked, response
}
