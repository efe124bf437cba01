package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/history"
)

const (
	// The timestamps by which ListOffsets asks for the ends of a partition.
	latest, earliest, earliestLocal = -1, -2, -4
	// Who asks for an offset. Only a leader answers a consumer.
	anyConsumer, anyReplica = -1, -2

	readUncommitted, readCommitted = 0, 1
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// fetch returns some of the committed records from an offset on, and the offset to go on from.
func (c *client) fetch(from *machine, p history.Partition, offset int64) (_ []history.Record, next int64, _ error) {
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset = p.Index, c.epoch, offset
	wanted.PartitionMaxBytes = pick[int32](c.random, 1, 2000, 1<<20, 1<<20)
	request.Version, request.IsolationLevel, request.MinBytes, request.MaxWaitMillis = 12, readCommitted, 1, brokerMillis/2
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := ask[*kmsg.FetchResponse](c, from, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, offset, err
	}
	result := response.Topics[0].Partitions[0]
	records, next, err := parse(result.RecordBatches, offset, result.HighWatermark, result.AbortedTransactions)
	if c.world.rotten.Load() && err != nil { // a client gives the records before a bad batch, and asks for that again
		return records, next, kerr.CorruptMessage
	}
	c.world.fail(err)
	return records, next, errors.Join(err, kerr.ErrorForCode(result.ErrorCode))
}

// parse leaves out markers, aborted records, and those with which the batches begin before an offset.
func parse(data []byte, from, end int64, aborted []abortedTransaction) (records []history.Record, next int64, _ error) {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{}
	for next = from; len(data) >= batch.HeaderSize; {
		view := batch.View(data)
		if err := view.CheckHeader(); err != nil || view.Size() > len(data) {
			return records, next, err
		}
		if view.NextOffset() > end {
			return records, next, fmt.Errorf("a batch has offset %d, and the partition ends at %d", view.BaseOffset(), end)
		}
		stored, err := batchtest.Read(data[:view.Size()])
		if err != nil {
			return records, next, err
		}
		for ; len(aborted) > 0 && aborted[0].FirstOffset <= view.LastOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		for _, record := range stored {
			switch {
			case view.IsControl():
				aborting[view.ProducerID()] = aborting[view.ProducerID()] && !isAbort(record)
			case view.IsTransactional() && aborting[view.ProducerID()]:
			case record.Offset >= from || len(records) > 0:
				records = append(records, history.Record{Offset: record.Offset, Value: valueOf(record)})
			}
		}
		data, next = data[view.Size():], max(next, view.NextOffset())
	}
	return records, next, nil
}

func isAbort(marker batchtest.Stored) bool {
	var key kmsg.ControlRecordKey
	return key.ReadFrom(marker.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort
}

func valueOf(record batchtest.Stored) history.Value {
	parts := history.Parts{Key: record.Key, Value: record.Value}
	if len(record.Headers) > 0 {
		parts.Header = record.Headers[0].Value
	}
	return history.Parse(parts)
}

func (c *client) listOffset(leader *machine, p history.Partition, timestamp int64, isolation int8) (int64, error) {
	return c.listOffsetAs(anyConsumer, leader, p, timestamp, isolation)
}

func (c *client) listOffsetAs(asker int32, replica *machine, p history.Partition, timestamp int64, isolation int8) (int64, error) {
	response, err := ask[*kmsg.ListOffsetsResponse](c, replica, &kmsg.ListOffsetsRequest{
		Version: 11, ReplicaID: asker, IsolationLevel: isolation,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: p.Topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{
				{Partition: p.Index, CurrentLeaderEpoch: c.epoch, Timestamp: timestamp},
			},
		}},
	})
	if err != nil {
		return 0, err
	}
	result := response.Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}
