package replica

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/tier"
	"github.com/klamm-io/klamm/segstore"
)

// CheckReadable is CheckLeader for a consumer that may read from an offset on a follower too (KIP-392). An offset
// that a follower lacks is the leader's to judge, since a wrong "out of range" makes a consumer reset.
func (p *Partition) CheckReadable(epoch int32, offset int64) error {
	r, log := p.role.Load(), p.Log()
	if r.leads || !p.manager.replication().RackAwareReads {
		return p.CheckLeader(epoch)
	}
	if err := p.CheckEpoch(epoch); err != nil {
		return err
	}
	if r.Leader < 0 || !slices.Contains(r.ISR, p.manager.run.ID) || offset < log.Start() || offset > log.End() {
		return kerr.NotLeaderForPartition
	}
	return log.Err()
}

// Nearest returns the follower that a consumer in a rack should read an offset from instead, or -1.
func (p *Partition) Nearest(rack string, offset int64) int32 {
	settings := p.manager.settings.Load().Broker
	if !settings.Replication.RackAwareReads || rack == "" || rack == settings.Rack {
		return -1
	}
	image := p.manager.image.Load()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.followers {
		if broker := image.Broker(f.id); f.inISR && f.subscription != nil && broker != nil && broker.Rack == rack &&
			f.start <= offset && offset <= f.end {
			return f.id
		}
	}
	return -1
}

// ErrDownloading says that a read has found nothing yet. The partition's watches are marked when it is worth repeating.
var ErrDownloading = tier.ErrDownloading

// Read is segstore.Log.Read. It never waits for the object store, but gives ErrDownloading.
func (p *Partition) Read(q segstore.Query) (records disk.Range, more bool, err error) {
	if h := p.history.Load(); h != nil {
		return p.readTiered(q, h.Read)
	}
	return p.Log().Read(q)
}

// AwaitRead is Read that waits for the object store.
func (p *Partition) AwaitRead(ctx context.Context, q segstore.Query) (records disk.Range, more bool, err error) {
	if h := p.history.Load(); h != nil {
		return p.readTiered(q, func(q segstore.Query) (disk.Range, bool, error) { return h.AwaitRead(ctx, q) })
	}
	return p.Log().Read(q)
}

func (p *Partition) readTiered(
	q segstore.Query, fromStore func(segstore.Query) (disk.Range, bool, error),
) (records disk.Range, more bool, err error) {
	if q.Offset < p.Start() {
		return records, false, segstore.ErrOutOfRange
	}
	log := p.Log()
	records, more, err = log.Read(q)
	if errors.Is(err, segstore.ErrOutOfRange) && p.Start() <= q.Offset && q.Offset < log.Start() {
		return fromStore(q)
	}
	return records, more, err
}
