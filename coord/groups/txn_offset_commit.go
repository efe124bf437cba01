package groups

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// TxnOffsetCommit stores offsets that count once their transaction commits. v3 adds the member, so that zombies can be
// refused; v4 knows TRANSACTION_ABORTABLE; v5 needs no AddOffsetsToTxn before it; v6 has topic ids.
func (c *Coordinator) TxnOffsetCommit(
	ctx context.Context, _ wire.Caller, request *kmsg.TxnOffsetCommitRequest,
) *kmsg.TxnOffsetCommitResponse {
	asked, response := readTxnOffsetCommit(request)
	if asked.resolve(c.image.Load()); len(asked.partitions) == 0 { // which must not begin a transaction
		return response
	}
	producer := batch.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	enlist := func(ctx context.Context, partition int32) error { return c.enlist(ctx, request, producer, partition) }
	err := checkID(request.Group)
	if err == nil && producer.ID < 0 {
		err = kerr.InvalidProducerIDMapping
	}
	if err == nil {
		err = c.runtime.DoInTransaction(ctx, request.Group, producer, enlist, func(m *machine, s *coord.Step) {
			m.commit(s, &asked)
		})
	}
	if request.Version < 2 && errors.Is(err, kerr.CoordinatorLoadInProgress) { // fatal to the clients of that time
		err = kerr.CoordinatorNotAvailable
	}
	asked.fail(err)
	return response
}

// enlist makes sure that the transaction's marker will reach a partition of the offsets topic.
func (c *Coordinator) enlist(
	ctx context.Context, request *kmsg.TxnOffsetCommitRequest, producer batch.Producer, partition int32,
) error {
	if c.image.Load().TransactionVersion() == 0 { // so no producer can have begun one
		return kerr.InvalidTxnState
	}
	add := request.Version >= 5
	if !add && !c.settings.Load().Broker.Transactions.Verify {
		return nil
	}
	here := []peer.TopicPartition{{Topic: meta.OffsetsTopic, Partition: partition}}
	return enlistError(c.options.Enlist(ctx, request.TransactionalID, producer, here, add)[0], request.Version)
}

// enlistError is what the transaction coordinator's error means to a client of the group coordinator.
func enlistError(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && version < 4:
		return kerr.InvalidTxnState
	case errors.Is(err, kerr.NotCoordinator), errors.Is(err, kerr.CoordinatorNotAvailable):
		return err
	case errors.Is(err, kerr.ConcurrentTransactions), kerr.IsRetriable(err):
		return kerr.CoordinatorLoadInProgress // which clients of every age retry here
	default:
		return err
	}
}

func readTxnOffsetCommit(request *kmsg.TxnOffsetCommitRequest) (commit, *kmsg.TxnOffsetCommitResponse) {
	asked := commit{
		group: request.Group, memberID: request.MemberID, instanceID: request.InstanceID, generation: request.Generation,
		version: request.Version, byID: request.Version >= 6, knowsNewCodes: request.Version >= 6,
		transactional: true, retentionMillis: never,
	}
	response := &kmsg.TxnOffsetCommitResponse{Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(request.Topics))}
	for i, topic := range request.Topics {
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(topic.Partitions))
		response.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: answers}
		for j, p := range topic.Partitions {
			answers[j].Partition = p.Partition
			asked.partitions = append(asked.partitions, partitionCommit{
				topic.Topic, topic.TopicID, p.Partition, p.Offset, p.LeaderEpoch, flex.Text(p.Metadata), &answers[j].ErrorCode,
			})
		}
	}
	return asked, response
}
