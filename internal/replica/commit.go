package replica

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/segstore"
)

const anyEpoch = -1

// Leads reports whether the metadata makes this broker the leader.
func (p *Partition) Leads() bool { return p.role.Load().leads }

// UnderMinISR reports whether too few replicas are in sync for anything to be committed.
func (p *Partition) UnderMinISR() bool { return p.role.Load().underMinISR() }

// BeginVerification comes before a coordinator is asked whether a producer may open a transaction here.
func (p *Partition) BeginVerification() *segstore.Verification {
	return &segstore.Verification{LeaderEpoch: p.LeaderEpoch(), End: p.Log().End()}
}

// Write appends a batch of the broker's own, if this is still the leader of an epoch. It may wait for the disk.
func (p *Partition) Write(epoch int32, a *segstore.Append) error {
	p.appendUnder(epoch, []*segstore.Append{a}, false, time.Now().UnixMilli(), true)
	return a.Err
}

// IsCommitted reports whether the log up to an offset, as it was under a leader epoch, is committed. An error means
// that this leader will not be able to say so, at least for now.
func (p *Partition) IsCommitted(epoch int32, end int64) (bool, error) {
	return p.Acknowledges(&segstore.Append{End: end, LeaderEpoch: epoch}, true)
}

// AwaitCommitted waits for IsCommitted.
func (p *Partition) AwaitCommitted(ctx context.Context, epoch int32, end int64) error {
	return p.await(ctx, epoch, func() (bool, error) { return p.IsCommitted(epoch, end) })
}

// await looks at a condition after each change of the partition, until it holds or fails.
func (p *Partition) await(ctx context.Context, epoch int32, holds func() (bool, error)) error {
	changed := make(chan struct{}, 1)
	watcher, watch := Watcher{Wake: func() { await.Signal(changed) }}, new(Watch)
	watcher.Follow(watch, p)
	defer watcher.Follow(watch, nil)
	for {
		watcher.Collect()
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return cmp.Or[error](p.CheckLeader(epoch), kerr.RequestTimedOut)
		}
	}
}

// WriteMarker ends a producer's transaction, and returns once that is committed. The leader epoch is the one that
// the sender knows, or -1: a copy that was held up across an election must not end a later transaction.
func (p *Partition) WriteMarker(ctx context.Context, leaderEpoch int32, marker batch.Marker) error {
	a, err := p.AppendMarker(leaderEpoch, marker)
	if err != nil {
		return err
	}
	if err := p.AwaitCommitted(ctx, a.LeaderEpoch, a.End); err != nil {
		return KafkaError(err)
	}
	return nil
}

// AppendMarker is WriteMarker without the wait. A late copy gets the place of the producer's last marker.
func (p *Partition) AppendMarker(leaderEpoch int32, marker batch.Marker) (*segstore.Append, error) {
	if err := p.CheckLeader(leaderEpoch); err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli()
	a := &segstore.Append{Batch: marker.Batch(now), Marker: &marker}
	p.appendUnder(max(leaderEpoch, anyEpoch), []*segstore.Append{a}, true, now, true)
	if a.Err != nil {
		return nil, KafkaError(a.Err)
	}
	return a, nil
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
