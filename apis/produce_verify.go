package apis

import (
	"bytes"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// From these versions on a producer knows TRANSACTION_ABORTABLE, and leaves adding partitions to the broker.
	produceAbortableAt, produceImplicitAddAt = 11, 12
	// maxVerifications is how often a write is verified before it is refused, if markers keep coming meanwhile.
	maxVerifications = 4
)

// needsVerification reports whether a valid batch would open a transaction that its coordinator has not confirmed.
// If it were let in, nothing might ever end that transaction (KIP-890).
func (w *write) needsVerification() bool {
	return w.Batch.IsTransactional() && w.opensUnverified(w.Batch.Producer())
}

func (w *write) opensUnverified(producer batch.Producer) bool {
	err := w.partition.Log().CheckTransaction(producer, w.Verified, w.partition.LeaderEpoch())
	return errors.Is(err, segstore.ErrUnverified) && w.partition.CheckLeader(-1) == nil
}

// verify gives a write its verification or its error. One call does for all partitions that wait for the same.
func (a *appender) verify(first *write) {
	image, producer := a.server.view.Image(), first.Batch.Producer()
	if err := image.RequireLevel(meta.LevelCoordinators, "transactions"); err != nil {
		first.Err = wire.Errorf(kerr.InvalidTxnState, "%v", err)
		return
	}
	if first.verifications++; first.verifications > maxVerifications {
		first.Err = refuseUnverified(segstore.ErrUnverified, first.call.Version)
		return
	}
	writes := a.waitingWith(first)
	partitions := make([]peer.TopicPartition, len(writes))
	for i, w := range writes {
		w.Verified, partitions[i] = w.partition.BeginVerification(), peer.TopicPartition{Topic: w.topic.Name, Partition: w.index}
	}
	add := first.call.Version >= produceImplicitAddAt
	if !add && !a.server.view.Settings().Broker.Transactions.Verify {
		return
	}
	id := string(first.call.body.TransactionalID)
	for i, err := range a.server.txn.Enlist(a.server.stopping, id, producer, partitions, add) {
		if err != nil {
			writes[i].Err, writes[i].unconfirmed = refuseUnverified(err, first.call.Version), true
		}
	}
}

// waitingWith returns a write, and the next ones of later partitions that need the same verification.
func (a *appender) waitingWith(first *write) []*write {
	writes, producer := []*write{first}, first.Batch.Producer()
	for _, c := range a.chains[a.done+1:] {
		w, b := c.first, batch.View(c.first.records)
		if w.Err == nil && w.call.Version == first.call.Version && b.CheckHeader() == nil && b.IsTransactional() &&
			b.Producer() == producer && bytes.Equal(w.call.body.TransactionalID, first.call.body.TransactionalID) &&
			w.opensUnverified(producer) {
			writes = append(writes, w)
		}
	}
	return writes
}

// refuseUnverified puts a coordinator's answer into a code that producers expect of Produce.
func refuseUnverified(err error, version int16) error {
	code := kerr.NotEnoughReplicas // the one that every client retries without looking for another leader
	switch {
	case errors.Is(err, kerr.TransactionAbortable) && version >= produceAbortableAt:
		code = kerr.TransactionAbortable
	case errors.Is(err, kerr.TransactionAbortable), errors.Is(err, kerr.InvalidTxnState):
		code = kerr.InvalidTxnState
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		code = kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.InvalidProducerIDMapping):
		code = kerr.InvalidProducerIDMapping
	case errors.Is(err, kerr.InvalidRequest):
		code = kerr.InvalidRequest
	case errors.Is(err, kerr.PolicyViolation):
		code = kerr.InvalidRecord
	}
	return wire.Errorf(code, "the partition is not confirmed as part of the transaction: %v", err)
}
