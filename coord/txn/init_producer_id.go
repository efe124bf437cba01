package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/wire"
)

// InitProducerID serves versions 0 to 5, for a request that has a transactional id. From v3 a producer may name its
// id and epoch, to have the epoch bumped only if it is still the owner; v4 adds PRODUCER_FENCED.
func (c *Coordinator) InitProducerID(
	ctx context.Context, _ wire.Caller, r *kmsg.InitProducerIDRequest,
) *kmsg.InitProducerIDResponse {
	timeout := time.Duration(r.TransactionTimeoutMillis) * time.Millisecond
	if timeout <= 0 || timeout > c.view.Load().settings.Broker.Transactions.MaxTimeout { // which any broker can tell
		return &kmsg.InitProducerIDResponse{ErrorCode: kerr.InvalidTransactionTimeout.Code, ProducerID: noID, ProducerEpoch: -1}
	}
	id, claimed := *r.TransactionalID, nobody()
	if r.Version >= 3 {
		claimed = batch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch}
	}
	a := c.askWithID(ctx, id, func(unusedID int64) request {
		return initRequest(id, r.TransactionTimeoutMillis, claimed, unusedID)
	})
	return &kmsg.InitProducerIDResponse{
		ErrorCode: codeOf(a.err, r.Version >= 4), ProducerID: a.producer.ID, ProducerEpoch: a.producer.Epoch,
	}
}

func initRequest(id string, timeoutMillis int32, claimed batch.Producer, unusedID int64) request {
	return func(m *machine, s *coord.Step) answer {
		t := m.transactions[id]
		var err error
		switch {
		case (claimed.ID == noID) != (claimed.Epoch == -1):
			err = kerr.InvalidRequest
		case t == nil:
			err = m.checkRoom(s, id)
		default:
			err = m.vacate(s, t, claimed)
		}
		if err != nil {
			return answer{err: err}
		}
		next, previousID := successor(t, claimed, unusedID)
		if next.ID == noID {
			return answer{err: errNeedsID}
		}
		r := record(kmsg.NewTxnMetadataValue())
		r.ProducerID, r.ProducerEpoch, r.PreviousProducerID = next.ID, next.Epoch, previousID
		r.State, r.TimeoutMillis, r.StartTimestamp = empty, timeoutMillis, -1
		m.store(s, id, r)
		return answer{producer: next}
	}
}

func (m *machine) checkRoom(s *coord.Step, id string) error {
	if m.room >= footprint(id) {
		return s.Room.CheckNew(kerr.PolicyViolation)
	}
	if !m.warnedOfRoom {
		m.warnedOfRoom = true
		m.logger.Warn("Refusing new transactional ids; a lower transactional.id.expiration.ms would make room",
			"ids", len(m.transactions), "limitBytes", maxMachineBytes)
	}
	return kerr.PolicyViolation
}

// vacate succeeds once no transaction is open, and aborts one that is. A zombie cannot abort its successor's.
func (m *machine) vacate(s *coord.Step, t *transaction, claimed batch.Producer) error {
	if claimed.ID != noID && t.admit(claimed) != nil && !t.succeeds(claimed) {
		return kerr.ProducerFenced
	}
	if t.State == ongoing {
		m.logger.Info("Aborting a transaction, since its id is being initialised again",
			"id", t.id, "producer", t.ProducerID, "epoch", t.ProducerEpoch, "sameProducer", claimed.ID != noID)
		m.decide(s, t, t.bumped(claimed.ID), false)
	}
	if t.isCompleting() {
		return kerr.ConcurrentTransactions
	}
	return nil
}

// successor is the producer that an initialisation hands out, and the id under which it may be asked for again.
func successor(t *transaction, claimed batch.Producer, unusedID int64) (next batch.Producer, previousID int64) {
	switch {
	case t == nil:
		return batch.Producer{ID: unusedID}, noID
	case t.succeeds(claimed) && t.ProducerEpoch <= lastEpoch:
		return t.producer(), claimed.ID
	case t.ProducerEpoch >= lastEpoch:
		return batch.Producer{ID: unusedID}, claimed.ID
	}
	return batch.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch + 1}, claimed.ID
}
