package txn

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

type (
	addition     = kmsg.AddPartitionsToTxnRequestTransaction
	addedTopic   = kmsg.AddPartitionsToTxnResponseTransactionTopic
	addedOutcome = kmsg.AddPartitionsToTxnResponseTransactionTopicPartition
)

// AddPartitionsToTxn serves versions 0 to 5. Version 2 adds PRODUCER_FENCED. From v4 it is what Kafka's brokers send
// each other: many transactions at once, each of which may ask only for a check.
func (c *Coordinator) AddPartitionsToTxn(
	ctx context.Context, _ wire.Caller, r *kmsg.AddPartitionsToTxnRequest,
) *kmsg.AddPartitionsToTxnResponse {
	response, until := new(kmsg.AddPartitionsToTxnResponse), time.Now().Add(maxHold)
	if r.Version >= 4 {
		ctx, cancel := context.WithDeadline(ctx, until.Add(answerTimeout))
		defer cancel()
		for _, one := range r.Transactions {
			response.Transactions = append(response.Transactions, kmsg.AddPartitionsToTxnResponseTransaction{
				TransactionalID: one.TransactionalID, Topics: c.addPartitions(ctx, r.Version, one, until),
			})
		}
		return response
	}
	only := addition{TransactionalID: r.TransactionalID, ProducerID: r.ProducerID, ProducerEpoch: r.ProducerEpoch}
	for _, topic := range r.Topics {
		only.Topics = append(only.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	for _, topic := range c.addPartitions(ctx, r.Version, only, until) {
		plain := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, outcome := range topic.Partitions {
			plain.Partitions = append(plain.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(outcome))
		}
		response.Topics = append(response.Topics, plain)
	}
	return response
}

func (c *Coordinator) addPartitions(ctx context.Context, version int16, r addition, until time.Time) []addedTopic {
	e := peer.Enlistment{
		TransactionalID: []byte(r.TransactionalID), Producer: batch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch},
		Add: !r.VerifyOnly, HoldMillis: time.Until(until).Milliseconds(),
	}
	for _, topic := range r.Topics {
		for _, index := range topic.Partitions {
			e.Partitions = append(e.Partitions, peer.TopicPartition{Topic: topic.Topic, Partition: index})
		}
	}
	errs := c.checkPartitions(e.Partitions, version < 4)
	if errs == nil {
		var a answer
		a.enlisted, a.err = c.enlistHere(ctx, e)
		errs = a.byPartition(len(e.Partitions))
	}
	topics := make([]addedTopic, len(r.Topics))
	for i, topic := range r.Topics {
		topics[i].Topic = topic.Topic
		for _, index := range topic.Partitions {
			outcome := addedOutcome{Partition: index, ErrorCode: codeOf(errs[0], version >= 2)}
			topics[i].Partitions, errs = append(topics[i].Partitions, outcome), errs[1:]
		}
	}
	return topics
}

// checkPartitions returns nil if all may be added. Otherwise none is, and each has an error.
func (c *Coordinator) checkPartitions(partitions []peer.TopicPartition, fromClient bool) []error {
	image, errs, refused := c.view.Load().image, make([]error, len(partitions)), false
	for i, p := range partitions {
		switch {
		case fromClient && meta.IsInternal(p.Topic) || p.Topic == meta.TransactionsTopic:
			errs[i] = kerr.TopicAuthorizationFailed
		case topicOf(image, p) == nil:
			errs[i] = kerr.UnknownTopicOrPartition
		default:
			errs[i] = kerr.OperationNotAttempted
		}
		refused = refused || !errors.Is(errs[i], kerr.OperationNotAttempted)
	}
	if !refused {
		return nil
	}
	return errs
}
