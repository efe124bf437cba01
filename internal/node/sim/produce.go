package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/history"
)

// maxInFlight is how many batches an idempotent producer may have unacknowledged.
const maxInFlight = 5

// producer writes to one partition with acks=all.
type producer struct {
	*client
	partition history.Partition
	next      history.Value

	// These are for an idempotent one.
	id      int64
	pending []outgoing
}

type outgoing struct {
	values  []history.Value
	request *kmsg.ProduceRequest
}

// newBatch uses the values' numbers as their sequences.
func (p *producer) newBatch() outgoing {
	batch := batchtest.Batch{ProducerID: p.id, Sequence: p.next.Number, Timestamp: time.Now().UnixMilli()}
	var values []history.Value
	for range 1 + p.random.IntN(3) {
		values, batch.Records = append(values, p.next), append(batch.Records, batchtest.Record{Value: p.next.Bytes()})
		p.next.Number++
	}
	p.world.history.Send(p.partition, values...)
	return outgoing{values, &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: brokerMillis,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      p.partition.Topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.partition.Index, Records: batch.Bytes()}},
		}},
	}}
}

func (p *producer) awaitAcknowledgement(batch outgoing) error {
	response, err := receive[*kmsg.ProduceResponse](p.client, batch.request)
	if err != nil {
		return err
	}
	result := response.Topics[0].Partitions[0]
	if result.ErrorCode == 0 {
		p.world.history.Acknowledged(p.partition, result.BaseOffset, batch.values...)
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
		time.Sleep(between(p.random, 0, pace))
	}
	if len(p.pending) < maxInFlight {
		p.pending = append(p.pending, p.newBatch())
	}
	return eventually(p.flush)
}

func (p *producer) obtainID() error {
	for p.id <= 0 { // batchtest takes 0 for none
		response, err := ask[*kmsg.InitProducerIDResponse](p.client, p.anyBroker(), &kmsg.InitProducerIDRequest{Version: 2})
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return err
		}
		p.id = response.ProducerID
	}
	return nil
}

func (p *producer) flush() error {
	err := p.atLeader(p.partition.Index, func(leader *machine) error {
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
		err := p.atLeader(p.partition.Index, func(leader *machine) error {
			batch := p.newBatch()
			if err := p.send(leader, batch.request); err != nil {
				return err
			}
			err := p.awaitAcknowledgement(batch)
			if errors.Is(err, kerr.NotEnoughReplicas) || errors.Is(err, kerr.UnknownTopicOrPartition) {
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

// isFinal reports an error that a real client would hand to its application, which no fault excuses.
func isFinal(err error) bool {
	answer, ok := errors.AsType[*kerr.Error](err)
	return ok && !answer.Retriable
}
