package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/history"
)

// The timestamps by which ListOffsets asks for the ends of a partition.
const latest, earliest = -1, -2

// consumer follows one partition and watches its bounds.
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
		if err := c.atLeader(c.partition.Index, step); isFinal(err) {
			return fmt.Errorf("%s of %s at offset %d: %w", c.name, c.partition, c.next, err)
		}
		time.Sleep(between(c.random, 0, pace))
	}
	return nil
}

func (c *consumer) poll(leader *machine) error {
	records, err := c.fetch(leader, c.partition.Index, c.next)
	if c.world.history.Polled(c.name, c.partition, records); len(records) > 0 {
		c.next = records[len(records)-1].Offset + 1
	}
	return err
}

func (c *consumer) checkEnd(leader *machine) error {
	offset, err := c.listOffset(leader, c.partition.Index, latest)
	if err == nil {
		c.world.history.SawEnd(c.name, c.partition, offset)
	}
	return err
}

func (c *consumer) checkStart(leader *machine) error {
	offset, err := c.listOffset(leader, c.partition.Index, earliest)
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
	if err = c.learn(leader, c.partition.Index); err == nil {
		c.world.history.Deleted(c.name, c.partition, offset)
	}
	return err
}

// fetch returns some of the records from an offset on.
func (c *client) fetch(leader *machine, partition int32, offset int64) ([]history.Record, error) {
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset = partition, c.epoch, offset
	wanted.PartitionMaxBytes = pick[int32](c.random, 1, 2000, 1<<20, 1<<20)
	request.Version, request.MinBytes, request.MaxWaitMillis = 12, 1, brokerMillis/2
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := ask[*kmsg.FetchResponse](c, leader, request)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	result := response.Topics[0].Partitions[0]
	records, err := parse(result.RecordBatches, offset)
	c.world.fail(err)
	return records, errors.Join(err, kerr.ErrorForCode(result.ErrorCode))
}

// parse leaves out the records with which batches begin before an offset.
func parse(batches []byte, from int64) (records []history.Record, _ error) {
	stored, err := batchtest.Read(batches)
	for _, record := range stored {
		if record.Offset >= from || len(records) > 0 {
			records = append(records, history.Record{Offset: record.Offset, Value: history.Parse(record.Value)})
		}
	}
	return slices.Clip(records), err
}

func (c *client) listOffset(leader *machine, partition int32, timestamp int64) (int64, error) {
	response, err := ask[*kmsg.ListOffsetsResponse](c, leader, &kmsg.ListOffsetsRequest{
		Version: 6, ReplicaID: -1,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{
				{Partition: partition, CurrentLeaderEpoch: c.epoch, Timestamp: timestamp},
			},
		}},
	})
	if err != nil {
		return 0, err
	}
	result := response.Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}
