package replica

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/segstore"
)

// HighWatermark is the offset below which consumers may read.
func (p *Partition) HighWatermark() int64 { return p.highWatermark.Load() }

// Settled reports whether a leader's high watermark is sure to be no lower than any that clients have seen (KIP-207).
func (p *Partition) Settled() bool { return p.role.Load().epochStart <= p.HighWatermark() }

// advance moves a leader's high watermark as far as every replica that the controller may elect has got. Below the
// minimum ISR it stands still, which is what keeps the replicas that have left eligible. The caller holds mu.
func (p *Partition) advance(changed bool) {
	if r := p.role.Load(); r.leads && !r.underMinISR() {
		reached := p.Log().End()
		if r.syncedOnly {
			reached = p.Log().Synced()
		}
		for _, f := range p.followers {
			if f.inISR || f.proposed || f.joining > 0 {
				reached = min(reached, f.reached(r))
			}
		}
		if reached > p.HighWatermark() {
			p.setHighWatermark(reached)
			if changed = true; len(p.followers) > 0 && p.manager.replication().RackAwareReads {
				p.markFollowers()
			}
		}
	}
	if changed {
		p.markWatches()
	}
}

func (p *Partition) setHighWatermark(offset int64) {
	p.highWatermark.Store(offset)
	p.Log().Commit(offset)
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
