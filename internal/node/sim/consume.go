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
	// deletes says that it now and then deletes some of what it has read.
	deletes bool
}

func (c *consumer) consume(load context.Context) error {
	for load.Err() == nil {
		step := pick(c.random, c.poll, c.poll, c.poll, c.poll, c.checkEnd, c.checkEnd, c.checkStart)
		if c.deletes && c.random.IntN(20) == 0 {
			step = c.deleteSome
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

func (c *consumer) deleteSome(leader *machine) error {
	offset := c.random.Int64N(c.next + 1)
	c.world.history.Deleting(c.partition, offset)
	c.world.deletable[c.partition.Index] = max(c.world.deletable[c.partition.Index], offset)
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
