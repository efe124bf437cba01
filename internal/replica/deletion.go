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

// makeMissedDeletions does what elections wait for. The next reports tell how it went.
func (m *Manager) makeMissedDeletions(deletions []peer.MissedDeletion) {
	for _, missed := range deletions {
		if p := m.TopicByID(&missed.Topic).Replica(missed.Partition); p != nil {
			if err := p.makeMissedDeletion(missed); err != nil {
				m.warn("Cannot delete records that the other replicas have deleted; the election waits for it",
					"partition", p.Log().String(), "before", missed.Before, "error", err)
			}
		}
	}
}

func (p *Partition) makeMissedDeletion(missed peer.MissedDeletion) error {
	p.writers.RLock()
	defer p.writers.RUnlock()
	if p.LeaderEpoch() != missed.LeaderEpoch { // the log may since have been truncated and written again
		return nil
	}
	p.mu.Lock()
	p.setHighWatermark(max(p.HighWatermark(), min(missed.Before, p.Log().End()))) // only what is committed gets deleted
	p.mu.Unlock()
	return p.Log().DeleteBefore(missed.Before)
}
