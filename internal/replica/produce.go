package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/segstore"
)

const anyEpoch = -1

// Append settles the appends in order, and returns how many: all if it may block, or else those that need not.
// With all set, they are refused unless enough replicas are in sync.
func (p *Partition) Append(appends []*segstore.Append, all bool, now int64, mayBlock bool) (settled int) {
	return p.appendUnder(anyEpoch, appends, all, now, mayBlock)
}

func (p *Partition) appendUnder(epoch int32, appends []*segstore.Append, all bool, now int64, mayBlock bool) (settled int) {
	if mayBlock {
		p.writers.RLock()
	} else if !p.writers.TryRLock() {
		return 0
	}
	defer p.writers.RUnlock()
	switch r := p.role.Load(); {
	case !r.leads || p.cutOff.Load() || epoch != anyEpoch && epoch != r.LeaderEpoch:
		return segstore.Refuse(appends, kerr.NotLeaderForPartition)
	case r.mirrored:
		return segstore.Refuse(appends, kerr.PolicyViolation)
	case all && r.underMinISR():
		return segstore.Refuse(appends, kerr.NotEnoughReplicas)
	case mayBlock:
		p.Log().Append(appends, r.LeaderEpoch, now)
		settled = len(appends)
	default:
		settled = p.Log().TryAppend(appends, r.LeaderEpoch, now)
	}
	for _, a := range appends[:settled] {
		if errors.Is(a.Err, segstore.ErrOutOfOrder) && p.InDoubt(time.Now()) {
			a.Err = kerr.NotLeaderForPartition
		}
	}
	if settled > 0 {
		p.appended()
	}
	return settled
}

// appended tells consumers and followers that a leader's log has grown.
func (p *Partition) appended() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(false)
	p.markFollowers()
}

// Acknowledges reports whether an append's producer may be told that it is stored: by the leader or, with all, by
// every replica in sync. An error means that it never may, though the records could be there.
func (p *Partition) Acknowledges(a *segstore.Append, all bool) (bool, error) {
	log := p.Log()
	flushed, committed := log.Flushed(a.End), p.HighWatermark() >= a.End
	switch r := p.role.Load(); {
	case !r.leads || r.LeaderEpoch != a.LeaderEpoch:
		return false, kerr.NotLeaderForPartition
	case flushed && (committed || !all && len(r.Replicas) > 1):
		return true, nil
	case all && !committed && r.underMinISR():
		return false, kerr.NotEnoughReplicasAfterAppend
	default:
		return false, log.Err()
	}
}

// Write appends a batch of the broker's own, if this is still the leader of an epoch. It may wait for the disk.
func (p *Partition) Write(epoch int32, a *segstore.Append) error {
	p.appendUnder(epoch, []*segstore.Append{a}, false, time.Now().UnixMilli(), true)
	return a.Err
}

// BeginVerification comes before a coordinator is asked whether a producer may open a transaction here.
func (p *Partition) BeginVerification() *segstore.Verification {
	return &segstore.Verification{LeaderEpoch: p.LeaderEpoch(), End: p.Log().End()}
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
