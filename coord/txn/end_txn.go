package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/wire"
)

// EndTxn serves versions 0 to 5. Version 2 adds PRODUCER_FENCED, and v5 is transaction.version 2, whose reply has
// the epoch for the next transaction. The reply waits for the decision to commit, but not for the markers.
func (c *Coordinator) EndTxn(ctx context.Context, _ wire.Caller, r *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	p := batch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch}
	a := c.askWithID(ctx, r.TransactionalID, func(unusedID int64) request {
		if r.Version < 5 {
			return endRequest(r.TransactionalID, p, r.Commit)
		}
		return bumpingEndRequest(r.TransactionalID, p, r.Commit, unusedID)
	})
	return &kmsg.EndTxnResponse{
		ErrorCode: codeOf(a.err, r.Version >= 2), ProducerID: a.producer.ID, ProducerEpoch: a.producer.Epoch,
	}
}

// endRequest is the old protocol, in which nothing tells one transaction's request from the next one's.
func endRequest(id string, p batch.Producer, commit bool) request {
	return func(m *machine, s *coord.Step) answer {
		t := m.transactions[id]
		switch err := t.admit(p); {
		case err != nil:
			return answer{err: err}
		case t.State != ongoing && s.InDoubt: // it may be for a later transaction, which only a successor knows
			return answer{err: kerr.NotCoordinator}
		case t.State != ongoing:
			return t.repeat(commit)
		}
		r := t.record
		r.ClientTransactionVersion = 0
		m.decide(s, t, r, commit)
		return answer{producer: p}
	}
}

// bumpingEndRequest gives each transaction an epoch of its own, so a request of the epoch before is a retry.
func bumpingEndRequest(id string, p batch.Producer, commit bool, unusedID int64) request {
	return func(m *machine, s *coord.Step) answer {
		t := m.transactions[id]
		if t != nil && t.State != empty && t.succeeds(p) {
			return m.repeatBumped(s, t, commit, unusedID)
		}
		switch err := t.admit(p); {
		case err != nil:
			return answer{err: err}
		case t.isCompleting():
			return answer{err: kerr.ConcurrentTransactions}
		case commit && t.State != ongoing:
			// An abort is allowed, since a producer whose writes failed cannot know whether they began a transaction.
			return answer{err: kerr.InvalidTxnState}
		case p.Epoch == lastEpoch && unusedID == noID:
			return answer{err: errNeedsID}
		}
		r := t.bumped(p.ID)
		if p.Epoch == lastEpoch {
			r.NextProducerID, r.NextProducerEpoch = unusedID, 0
		}
		if t.State != ongoing {
			r.StartTimestamp = s.Now.UnixMilli()
		}
		m.decide(s, t, r, commit)
		return answer{producer: t.producer()}
	}
}

// repeat answers for the last transaction. Its outcome is settled even if its markers are still on their way.
func (t *transaction) repeat(commit bool) answer {
	if t.State == empty || t.commits() != commit {
		return answer{err: kerr.InvalidTxnState}
	}
	return answer{producer: t.producer()}
}

// repeatBumped also replaces the producer id, if a timeout has used up its epochs.
func (m *machine) repeatBumped(s *coord.Step, t *transaction, commit bool, unusedID int64) answer {
	switch a := t.repeat(commit); {
	case a.err != nil || a.producer.Epoch <= lastEpoch:
		return a
	case t.isCompleting():
		return answer{err: kerr.ConcurrentTransactions}
	case unusedID == noID:
		return answer{err: errNeedsID}
	}
	r := t.record
	r.ProducerID, r.ProducerEpoch = unusedID, 0
	m.store(s, t.id, r)
	return answer{producer: t.producer()}
}
