package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

type description = kmsg.DescribeTransactionsResponseTransactionState

// DescribeTransactions serves version 0. An id that is named twice is described once, which bounds the reply.
func (c *Coordinator) DescribeTransactions(
	ctx context.Context, _ wire.Caller, r *kmsg.DescribeTransactionsRequest,
) *kmsg.DescribeTransactionsResponse {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	response, seen := new(kmsg.DescribeTransactionsResponse), map[string]bool{}
	for _, id := range r.TransactionalIDs {
		if !seen[id] {
			seen[id] = true
			response.TransactionStates = append(response.TransactionStates, c.describe(ctx, id))
		}
	}
	return response
}

func (c *Coordinator) describe(ctx context.Context, id string) (d description) {
	err := c.check(id)
	if err == nil {
		err = c.runtime.Read(ctx, id, func(m *machine, _ *coord.Step) { d = m.describe(id) })
	}
	if err != nil {
		return description{TransactionalID: id, ErrorCode: codeOf(err, true)}
	}
	return d
}

func (m *machine) describe(id string) description {
	t := m.transactions[id]
	if t == nil {
		return description{TransactionalID: id, ErrorCode: kerr.TransactionalIDNotFound.Code}
	}
	d := description{
		TransactionalID: id, State: t.State.String(), TimeoutMillis: t.TimeoutMillis, StartTimestamp: t.StartTimestamp,
		ProducerID: t.ProducerID, ProducerEpoch: t.ProducerEpoch,
	}
	for _, topic := range t.Topics {
		d.Topics = append(d.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
	}
	return d
}
