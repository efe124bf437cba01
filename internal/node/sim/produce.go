package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/history"
)

const (
	// maxInFlight is how many batches an idempotent producer may have unacknowledged.
	maxInFlight = 5
	keysInUse   = 6
)

// producer writes to one partition with acks=all.
type producer struct {
	*client
	partition history.Partition
	next      history.Value

	// These are for an idempotent one. The id of any other is -1.
	id      int64
	pending []outgoing
}

type outgoing struct {
	partition history.Partition
	values    []history.Value
	request   *kmsg.ProduceRequest
}

// newOutgoing takes a producer's next few values. Keys change with the time, so that all producers write the same few
// at once, and each then keeps its last value or tombstone for good.
func newOutgoing(random *rand.Rand, p history.Partition, next *history.Value) outgoing {
	batch := outgoing{partition: p}
	for range 1 + random.IntN(3) {
		value := *next
		if next.Number++; p == compacted {
			value.Key = 1 + int32(sinceMidnight()/time.Second) + random.Int32N(keysInUse)
			value.Deletes = random.IntN(3) == 0
		}
		batch.values = append(batch.values, value)
	}
	return batch
}

// encode makes the request, once sign has said who sends it.
func (o *outgoing) encode(sign func(*kmsg.RecordBatch)) {
	batch := batchtest.Batch{Timestamp: time.Now().UnixMilli()}
	for _, value := range o.values {
		parts := value.Parts()
		record := batchtest.Record{Key: parts.Key, Value: parts.Value}
		if value.Deletes {
			record.Headers = []batchtest.Header{{Value: parts.Header}}
		}
		batch.Records = append(batch.Records, record)
	}
	message := batch.Message()
	sign(&message)
	o.request = &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: brokerMillis,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: o.partition.Topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{
				{Partition: o.partition.Index, Records: batchtest.Encode(message)},
			},
		}},
	}
}

// newBatch uses the values' numbers as their sequences.
func (p *producer) newBatch() outgoing {
	batch := newOutgoing(p.random, p.partition, &p.next)
	p.world.history.Send(p.partition, batch.values...)
	batch.encode(func(header *kmsg.RecordBatch) {
		if p.id >= 0 {
			header.ProducerID, header.ProducerEpoch, header.FirstSequence = p.id, 0, batch.values[0].Number
		}
	})
	return batch
}

func (c *client) awaitAcknowledgement(batch outgoing) error {
	response, err := receive[*kmsg.ProduceResponse](c, batch.request)
	if err != nil {
		return err
	}
	result := response.Topics[0].Partitions[0]
	if result.ErrorCode == 0 {
		c.world.history.Acknowledged(batch.partition, result.BaseOffset, batch.values...)
	}
	return kerr.ErrorForCode(result.ErrorCode)
}

// produceIdempotently pipelines batches and sends each until it is acknowledged, the last one after the load has ended.
func (p *producer) produceIdempotently(load context.Context) error {
	if err := eventually(p.obtainID); err != nil {
		return err
	}
	for load.Err() == nil {
		for range min(pick(p.random, 1, 1, 2, maxInFlight), maxInFlight-len(p.pending)) {
			p.pending = append(p.pending, p.newBatch())
		}
		if err := p.flush(); isFinal(err) {
			return err
		}
		time.Sleep(between(p.random, 0, paceOf(p.partition)))
	}
	if len(p.pending) < maxInFlight {
		p.pending = append(p.pending, p.newBatch())
	}
	return eventually(p.flush)
}

func (p *producer) obtainID() error {
	response, err := ask[*kmsg.InitProducerIDResponse](p.client, p.anyBroker(), &kmsg.InitProducerIDRequest{Version: 2})
	if err != nil {
		return err
	}
	p.id = response.ProducerID
	return kerr.ErrorForCode(response.ErrorCode)
}

func (p *producer) flush() error {
	err := p.atLeader(p.partition, func(leader *machine) error {
		for _, batch := range p.pending {
			if err := p.send(leader, batch.request); err != nil {
				return err
			}
		}
		for ; len(p.pending) > 0; p.pending = p.pending[1:] {
			if err := p.awaitAcknowledgement(p.pending[0]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing %s to %s: %w", p.pending[0].values[0], p.partition, err)
	}
	return nil
}

// produceOnce sends each batch a single time, so that a refusal is the last word on it.
func (p *producer) produceOnce(load context.Context) error {
	for load.Err() == nil {
		err := p.atLeader(p.partition, func(leader *machine) error {
			batch := p.newBatch()
			if err := p.send(leader, batch.request); err != nil {
				return err
			}
			err := p.awaitAcknowledgement(batch)
			if isAny(err, kerr.NotEnoughReplicas, kerr.UnknownTopicOrPartition) {
				p.world.history.Refused(p.partition, batch.values...)
			}
			return err
		})
		if isFinal(err) {
			return fmt.Errorf("writing to %s: %w", p.partition, err)
		}
		time.Sleep(between(p.random, 0, 2*pace))
	}
	return nil
}
