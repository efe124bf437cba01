package health

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

const (
	readCommitted = 1
	readBytes     = 64 << 10
)

// listOffsets asks only the leaders that are running.
func (c *checkup) listOffsets(ctx context.Context, wanted map[survey.Partition]bool, place int64) (map[survey.Partition]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	return survey.ListOffsets(ctx, c.client, place, c.topics,
		func(at survey.Partition, leader int32) bool { return wanted[at] && c.isRunning(leader) })
}

// ageOfFirstRecord is 0 if a read_committed consumer would get none of what is overdue. It is not known if one
// fetch does not tell, or is not allowed.
func (c *checkup) ageOfFirstRecord(ctx context.Context, b backlog) (_ time.Duration, known bool) {
	i, _ := slices.BinarySearchFunc(c.topics, b.Topic, func(t kmsg.MetadataResponseTopic, name string) int {
		return strings.Compare(*t.Topic, name)
	})
	topic := c.topics[i]
	i = slices.IndexFunc(topic.Partitions, func(p partitionMetadata) bool { return p.Partition == b.Partition.Partition })

	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = b.Partition.Partition, b.first, readBytes
	request.MaxBytes, request.IsolationLevel = readBytes, readCommitted
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: b.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	response, err := request.RequestWith(ctx, c.client.Broker(int(topic.Partitions[i].Leader)))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, false
	}
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: b.first, IsolationLevel: kgo.ReadCommitted()},
		&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	switch {
	case fetched.Err != nil:
		return 0, false
	case len(fetched.Records) == 0:
		return 0, next >= min(b.recent, fetched.LastStableOffset)
	case fetched.Records[0].Timestamp.UnixMilli() < 0: // it has no timestamp
		return 0, true
	}
	return time.Since(fetched.Records[0].Timestamp), true
}
