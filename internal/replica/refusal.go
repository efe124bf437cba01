package replica

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/segstore"
)

// CheckEpoch refuses a request that was meant for another leader epoch. A negative one stands for any.
func (p *Partition) CheckEpoch(epoch int32) error {
	switch current := p.LeaderEpoch(); {
	case epoch < 0 || epoch == current:
		return nil
	case current < 0:
		return kerr.NotLeaderForPartition
	case epoch < current:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// CheckLeader also refuses a request if this broker does not lead, or cannot use its log.
func (p *Partition) CheckLeader(epoch int32) error {
	if err := p.CheckEpoch(epoch); err != nil {
		return err
	}
	if !p.role.Load().leads || p.cutOff.Load() {
		return kerr.NotLeaderForPartition
	}
	return p.Log().Err()
}

// InDoubt reports whether another replica may have been elected, unknown to this one. A client that is ahead of the log
// may then come from that successor, and must be sent away rather than told that it is wrong.
func (p *Partition) InDoubt(now time.Time) bool {
	return len(p.role.Load().Replicas) > 1 && !now.Before(*p.manager.lease.Load())
}

// KafkaError is the one place where an error of a partition becomes a code for clients.
func KafkaError(err error) *kerr.Error {
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, segstore.ErrOutOfRange):
		return kerr.OffsetOutOfRange
	case errors.Is(err, segstore.ErrOutOfOrder):
		return kerr.OutOfOrderSequenceNumber
	case errors.Is(err, segstore.ErrStaleEpoch):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, segstore.ErrStaleCoordinator):
		return kerr.TransactionCoordinatorFenced
	case errors.Is(err, segstore.ErrUnverified), errors.Is(err, segstore.ErrInTransaction):
		return kerr.InvalidTxnState
	case errors.Is(err, segstore.ErrRemoved):
		return kerr.NotLeaderForPartition
	default:
		return kerr.KafkaStorageError
	}
}
