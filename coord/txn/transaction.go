package txn

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
)

const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
	// Kafka has two more states, which it never stores.
	storedStates = completeAbort + 1
)

const (
	noID = -1
	// lastEpoch is the highest that a producer is given, which leaves one above it for the marker.
	lastEpoch = math.MaxInt16 - 1
	// bumpingVersion is the transaction.version from which a marker has a higher epoch than the records that it ends.
	bumpingVersion = 2
)

// A transaction is all that is known of one transactional id.
type transaction struct {
	id string
	record
	offset int64 // of the record

	timeout coord.Timer
	held    []*heldRequest
}

// A record is a stored state. Its Topics are sorted, with their partitions, and never changed in place.
//
// PreviousProducerID is set while the producer may not have learned of its latest epoch, so that it can ask again
// with the one before. It equals ProducerID unless the epochs ran out. Kafka keeps that in memory, and so fences a
// producer whose retry meets a new coordinator.
type record kmsg.TxnMetadataValue

func (r *record) isCompleting() bool { return r.State == prepareCommit || r.State == prepareAbort }

func (r *record) isOpen() bool { return r.State == ongoing || r.isCompleting() }

func (r *record) commits() bool { return r.State == prepareCommit || r.State == completeCommit }

// producer is who may begin or continue a transaction.
func (r *record) producer() batch.Producer {
	if r.NextProducerID != noID {
		return batch.Producer{ID: r.NextProducerID}
	}
	return batch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch}
}

// succeeds reports whether the producer is p, one bump later.
func (r *record) succeeds(p batch.Producer) bool {
	switch {
	case r.PreviousProducerID == noID || r.PreviousProducerID != p.ID:
		return false
	case r.PreviousProducerID == r.ProducerID:
		return p.Epoch == r.ProducerEpoch-1
	}
	return p.Epoch == lastEpoch
}

// admit refuses all but the current producer. There may be no transaction.
func (t *transaction) admit(p batch.Producer) error {
	switch {
	case t == nil || p.ID == noID:
		return kerr.InvalidProducerIDMapping
	case p == t.producer() && p.Epoch <= lastEpoch:
		return nil
	case p.ID == t.ProducerID || p.ID == t.NextProducerID || t.succeeds(p):
		return kerr.ProducerFenced
	}
	return kerr.InvalidProducerIDMapping
}

// age is never negative, though the last coordinator's clock may have been ahead.
func age(now time.Time, sinceMillis int64) time.Duration {
	return max(0, now.Sub(time.UnixMilli(sinceMillis)))
}
