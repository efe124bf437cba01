package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	// endCheckGap is how long --until-end waits for a record before it looks at whether any is left.
	endCheckGap = 250 * time.Millisecond
	lookBytes   = 1 << 20
)

// pollUntilEnd returns no records once none is left: the group's other members have read them, or the last offsets
// hold nothing to print.
func (c *consumer) pollUntilEnd(ctx context.Context) (kgo.Fetches, error) {
	for progress := time.Now(); time.Since(progress) < c.timeout; {
		fetches, err := c.cluster.Poll(ctx, 0, min(endCheckGap, c.timeout))
		if !errors.Is(err, client.ErrIdle) {
			return fetches, err
		}
		before := c.offsetsLeft()
		if c.group != "" {
			if err := c.followGroup(ctx); err != nil {
				return nil, err
			}
		}
		if c.skipUnprintable(ctx); c.finished() {
			return nil, nil
		}
		if c.offsetsLeft() < before {
			progress = time.Now()
		}
	}
	if c.group != "" {
		return nil, c.cluster.Explain(fmt.Errorf("group %q got no further within %s; "+
			`if "klamm group describe" shows that it waits for a member, raise --timeout`, c.group, c.timeout))
	}
	return nil, c.cluster.Explain(fmt.Errorf("%w within %s", client.ErrIdle, c.timeout))
}

func (c *consumer) offsetsLeft() (count int64) {
	for _, rest := range c.unfinished {
		count += rest.end - rest.first
	}
	return count
}

// advance notes that nothing before next is left to print, and stops reading a partition that has reached its end.
func (c *consumer) advance(partition int32, next int64) {
	switch rest, reading := c.unfinished[partition]; {
	case !reading:
	case next < rest.end:
		c.unfinished[partition] = span{max(rest.first, next), rest.end}
	default:
		delete(c.unfinished, partition)
		c.cluster.PauseFetchPartitions(map[string][]int32{c.topic: {partition}})
	}
}

// skipUnprintable finishes the partitions that end in aborted records, empty batches or a gap. The client library
// steps over those without a word and keeps its position to itself, so this fetches them again. It gives up at the
// first record or failure, both of which are the library's to deal with.
func (c *consumer) skipUnprintable(ctx context.Context) {
	// Each look would otherwise queue behind one of the library's long polls.
	c.cluster.PauseFetchTopics(c.topic)
	defer c.cluster.ResumeFetchTopics(c.topic)
	_ = c.cluster.Ask(ctx, func(ctx context.Context) error {
		topics, err := c.cluster.Admin.ListTopicsWithInternal(ctx, c.topic)
		for _, p := range topics[c.topic].Partitions {
			if !c.skipToEnd(ctx, topics[c.topic].ID, p) {
				break
			}
		}
		return err
	})
}

func (c *consumer) skipToEnd(ctx context.Context, id kadm.TopicID, p kadm.PartitionDetail) (reached bool) {
	for rest, reading := c.unfinished[p.Partition]; reading; rest, reading = c.unfinished[p.Partition] {
		next := client.AskEach(ctx, c.cluster, []int32{p.Leader},
			func(ctx context.Context, _ int32, leader kmsg.Requestor) (int64, error) {
				return c.look(ctx, leader, id, p, rest)
			})[p.Leader]
		if next <= rest.first {
			return false
		}
		if c.advance(p.Partition, next); next >= rest.end {
			c.cluster.MarkCommitOffsets(map[string]map[int32]kgo.EpochOffset{
				c.topic: {p.Partition: {Epoch: p.LeaderEpoch, Offset: rest.end}},
			})
		}
	}
	return true
}

// look fetches once, and returns an offset before which rest has no record or marker.
func (c *consumer) look(
	ctx context.Context, leader kmsg.Requestor, id kadm.TopicID, p kadm.PartitionDetail, rest span,
) (int64, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch = p.Partition, p.LeaderEpoch
	wanted.FetchOffset, wanted.PartitionMaxBytes = rest.first, lookBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: c.topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}},
	}
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: rest.first}
	if c.committedOnly {
		request.IsolationLevel, options.IsolationLevel = 1, kgo.ReadCommitted()
	}
	response, err := request.RequestWith(ctx, leader)
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return rest.first, err
	}
	answer := &response.Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
	switch gap := len(answer.RecordBatches) == 0 && answer.PreferredReadReplica < 0 && response.ThrottleMillis == 0; {
	case len(fetched.Records) > 0:
		next = fetched.Records[0].Offset
	case gap && c.committedOnly:
		next = answer.LastStableOffset
	case gap:
		next = answer.HighWatermark
	}
	return next, fetched.Err
}
