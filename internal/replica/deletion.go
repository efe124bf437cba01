package replica

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/segstore"
)

// Deletion is a request to move the start of a partition, once the leader has done its part.
type Deletion struct {
	partition *Partition
	epoch     int32
	offset    int64
}

// DeleteBefore moves the leader's start up to an offset, or with -1 to the high watermark. The context bounds the
// wait for the controller, which keeps a tiered partition's start.
func (p *Partition) DeleteBefore(ctx context.Context, offset int64) (Deletion, error) {
	epoch := p.LeaderEpoch()
	settled, highWatermark := p.Settled(), p.HighWatermark()
	if err := p.CheckLeader(-1); err != nil {
		return Deletion{}, err
	}
	switch {
	case !settled && (offset == -1 || offset > highWatermark && offset <= p.Log().End()):
		return Deletion{}, kerr.LeaderNotAvailable
	case offset > highWatermark && p.InDoubt(time.Now()):
		return Deletion{}, kerr.NotLeaderForPartition
	case offset == -1:
		offset = highWatermark
	case offset < 0 || offset > highWatermark:
		return Deletion{}, segstore.ErrOutOfRange
	}
	if h := p.history.Load(); h != nil && offset > h.Pointer().Start {
		if err := p.commitPointer(ctx, h, epoch, meta.TierPointer{Start: offset}); err != nil {
			return Deletion{}, err
		}
	}
	p.writers.RLock()
	defer p.writers.RUnlock()
	if !p.leadsUnder(epoch) {
		return Deletion{}, kerr.NotLeaderForPartition
	}
	return Deletion{p, epoch, offset}, p.Log().DeleteBefore(offset)
}

// Await returns the start that every replica which could be elected has made durable, once that is far enough.
func (d Deletion) Await(ctx context.Context) (lowWatermark int64, err error) {
	p := d.partition
	err = p.await(ctx, d.epoch, func() (bool, error) {
		if lowWatermark = p.lowWatermark(); !p.leadsUnder(d.epoch) {
			return false, kerr.NotLeaderForPartition
		}
		return lowWatermark >= d.offset, p.Log().Err()
	})
	return min(lowWatermark, p.Start()), err
}

func (p *Partition) lowWatermark() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role.Load().underMinISR() { // a replica that is away is still eligible
		return -1
	}
	start := p.Log().Start()
	for _, f := range p.followers {
		if f.inISR || f.proposed {
			start = min(start, f.start)
		}
	}
	return start
}

// startMissedDeletions does what elections wait for, without holding up the reports. Their answers repeat what is left.
func (m *Manager) startMissedDeletions(deletions []peer.MissedDeletion) {
	if len(deletions) == 0 || m.deleting.Swap(true) {
		return
	}
	m.background.Go(func() {
		defer m.deleting.Store(false)
		for _, missed := range deletions {
			if p := m.TopicByID(&missed.Topic).Replica(missed.Partition); p != nil && m.stopping.Err() == nil {
				p.makeMissedDeletion(missed)
			}
		}
	})
}

func (p *Partition) makeMissedDeletion(missed peer.MissedDeletion) {
	p.writers.RLock()
	defer p.writers.RUnlock()
	if p.LeaderEpoch() != missed.LeaderEpoch || p.undeletableUnder.Load() == missed.LeaderEpoch {
		return // under another epoch, the log may have been truncated and written again
	}
	p.mu.Lock()
	p.setHighWatermark(max(p.HighWatermark(), min(missed.Before, p.Log().End()))) // only what is committed gets deleted
	p.mu.Unlock()
	if err := p.Log().DeleteBefore(missed.Before); err != nil {
		p.undeletableUnder.Store(missed.LeaderEpoch)
		p.manager.warn("Cannot delete records that other replicas have deleted; they come back if this one is elected",
			"partition", p.Log().String(), "before", missed.Before, "error", err)
	}
}
