package access

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

// InitProducerID needs Write on the transactional id. Without one it needs IdempotentWrite on the cluster, or
// Write on any topic (KIP-679).
func InitProducerID(
	c Call, r *kmsg.InitProducerIDRequest, next Next[*kmsg.InitProducerIDRequest, *kmsg.InitProducerIDResponse],
) *kmsg.InitProducerIDResponse {
	var no *refusal
	switch {
	case r.TransactionalID != nil:
		no = c.need(write, onTransaction, *r.TransactionalID)
	case !c.holds(kmsg.ACLOperationIdempotentWrite) && !c.Caller.Pass.AllowsAny(c.Context, c.Caller.Request(), write, onTopic):
		no = denial(kmsg.ACLOperationIdempotentWrite, onCluster)
	}
	return unless(no, c, r, next)
}

// AddPartitionsToTxn needs Write on the transactional id and on every topic, or adds none. From v4 it is between
// brokers, and needs ClusterAction.
func AddPartitionsToTxn(
	c Call, r *kmsg.AddPartitionsToTxnRequest,
	next Next[*kmsg.AddPartitionsToTxnRequest, *kmsg.AddPartitionsToTxnResponse],
) *kmsg.AddPartitionsToTxnResponse {
	if r.Version >= 4 {
		return unless(c.needCluster(clusterAction), c, r, next)
	}
	if no := c.need(write, onTransaction, r.TransactionalID); no != nil {
		return unless(no, c, r, next)
	}
	refused := sift(&r.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) *refusal {
		return c.need(write, onTopic, t.Topic)
	}, refuseAddition)
	if len(refused) == 0 {
		return next(c, r)
	}
	return &kmsg.AddPartitionsToTxnResponse{Topics: append(each(r.Topics, c.notAdded), refused...)}
}

// notAdded answers for a topic that the caller may write, beside one that it may not.
func (c Call) notAdded(t kmsg.AddPartitionsToTxnRequestTopic) kmsg.AddPartitionsToTxnResponseTopic {
	if meta.IsInternal(t.Topic) {
		return refuseAddition(t, denial(write, onTopic))
	}
	answer, topic := refuseAddition(t, &refusal{code: kerr.OperationNotAttempted.Code}), c.Image.Topic(t.Topic)
	for i, index := range t.Partitions {
		if topic == nil || index < 0 || int(index) >= len(topic.Partitions) {
			answer.Partitions[i].ErrorCode = kerr.UnknownTopicOrPartition.Code
		}
	}
	return answer
}

func (c Call) needToCommit(transactionalID, group string) *refusal {
	if no := c.need(write, onTransaction, transactionalID); no != nil {
		return no
	}
	return c.need(read, onGroup, group)
}

// AddOffsetsToTxn needs Write on the transactional id and Read on the group.
func AddOffsetsToTxn(
	c Call, r *kmsg.AddOffsetsToTxnRequest, next Next[*kmsg.AddOffsetsToTxnRequest, *kmsg.AddOffsetsToTxnResponse],
) *kmsg.AddOffsetsToTxnResponse {
	return unless(c.needToCommit(r.TransactionalID, r.Group), c, r, next)
}

// TxnOffsetCommit needs Write on the transactional id, and Read on the group and on each topic.
func TxnOffsetCommit(
	c Call, r *kmsg.TxnOffsetCommitRequest, next Next[*kmsg.TxnOffsetCommitRequest, *kmsg.TxnOffsetCommitResponse],
) *kmsg.TxnOffsetCommitResponse {
	if no := c.needToCommit(r.TransactionalID, r.Group); no != nil {
		return unless(no, c, r, next)
	}
	refused := sift(&r.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) *refusal {
		return c.needTopic(read, t.Topic, t.TopicID, r.Version >= 6)
	}, refuseTxnCommit)
	if len(refused) > 0 && len(r.Topics) == 0 { // the handler would still add the group to the transaction
		return &kmsg.TxnOffsetCommitResponse{Topics: refused}
	}
	response := next(c, r)
	response.Topics = append(response.Topics, refused...)
	return response
}

// EndTxn needs Write on the transactional id.
func EndTxn(
	c Call, r *kmsg.EndTxnRequest, next Next[*kmsg.EndTxnRequest, *kmsg.EndTxnResponse],
) *kmsg.EndTxnResponse {
	return unless(c.need(write, onTransaction, r.TransactionalID), c, r, next)
}

// WriteTxnMarkers needs Alter or ClusterAction on the cluster.
func WriteTxnMarkers(
	c Call, r *kmsg.WriteTxnMarkersRequest, next Next[*kmsg.WriteTxnMarkersRequest, *kmsg.WriteTxnMarkersResponse],
) *kmsg.WriteTxnMarkersResponse {
	if c.holds(alter) {
		return next(c, r)
	}
	return unless(c.needCluster(clusterAction), c, r, next)
}

// DescribeTransactions needs Describe on each transactional id, and leaves out the topics that are hidden.
func DescribeTransactions(
	c Call, r *kmsg.DescribeTransactionsRequest,
	next Next[*kmsg.DescribeTransactionsRequest, *kmsg.DescribeTransactionsResponse],
) *kmsg.DescribeTransactionsResponse {
	refused := sift(&r.TransactionalIDs, func(id string) *refusal {
		return c.need(describe, onTransaction, id)
	}, refuseTransaction)
	response := next(c, r)
	for i := range response.TransactionStates {
		state := &response.TransactionStates[i]
		state.Topics = slices.DeleteFunc(state.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
			return c.hidden(onTopic, t.Topic)
		})
	}
	response.TransactionStates = append(response.TransactionStates, refused...)
	return response
}

// ListTransactions shows the transactional ids that the caller may describe.
func ListTransactions(
	c Call, r *kmsg.ListTransactionsRequest, next Next[*kmsg.ListTransactionsRequest, *kmsg.ListTransactionsResponse],
) *kmsg.ListTransactionsResponse {
	response := next(c, r)
	response.TransactionStates = slices.DeleteFunc(response.TransactionStates,
		func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return c.hidden(onTransaction, t.TransactionalID)
		})
	return response
}
