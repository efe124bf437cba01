package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

// consumer follows one partition with read_committed, and watches its bounds.
type consumer struct {
	*client
	name      string
	partition history.Partition
	next      int64
}

// pruned is the partition whose consumer now and then deletes some of what it has read. Deleting hides losses, so it is
// the only one.
var pruned = history.Partition{Topic: events, Index: 1}

func (c *consumer) consume(load context.Context) error {
	for load.Err() == nil {
		step := pick(c.random, c.poll, c.poll, c.poll, c.poll, c.checkEnd, c.checkEnd, c.checkStart)
		if c.partition == pruned {
			if c.world.consumed.Store(c.next); c.random.IntN(20) == 0 {
				step = func(leader *machine) error { return c.deleteBefore(leader, c.random.Int64N(c.next+1)) }
			}
		}
		if err := c.atLeader(c.partition, step); isFinal(err) {
			return fmt.Errorf("%s of %s at offset %d: %w", c.name, c.partition, c.next, err)
		}
		time.Sleep(between(c.random, 0, paceOf(c.partition)))
	}
	return nil
}

func (c *consumer) poll(leader *machine) error {
	records, next, err := c.fetch(leader, c.partition, c.next)
	c.world.history.Polled(c.name, c.partition, records)
	c.next = next
	return err
}

func (c *consumer) checkEnd(leader *machine) error {
	offset, err := c.listOffset(leader, c.partition, latest, readCommitted)
	if err == nil {
		c.world.history.SawEnd(c.name, c.partition, offset)
	}
	return err
}

func (c *consumer) checkStart(leader *machine) error {
	offset, err := c.listOffset(leader, c.partition, earliest, readCommitted)
	if err == nil {
		c.world.history.SawStart(c.name, c.partition, offset)
	}
	return err
}

func (c *consumer) deleteBefore(leader *machine, offset int64) error {
	c.world.history.Deleting(c.partition, offset)
	c.world.mu.Lock()
	c.world.deletable = max(c.world.deletable, offset)
	c.world.mu.Unlock()
	response, err := ask[*kmsg.DeleteRecordsResponse](c.client, leader, &kmsg.DeleteRecordsRequest{
		Version: 2, TimeoutMillis: brokerMillis,
		Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic:      c.partition.Topic,
			Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: c.partition.Index, Offset: offset}},
		}},
	})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode); err != nil {
		return err
	}
	// The request names no epoch, and the broker may have answered under a later one than the client knew.
	if err = c.learn(leader, c.partition); err == nil {
		c.world.history.Deleted(c.name, c.partition, offset)
	}
	return err
}
