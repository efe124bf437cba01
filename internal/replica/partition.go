package replica

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/segstore"
)

// Partition is one replica of a partition.
type Partition struct {
	log           *segstore.Log
	leaderEpoch   atomic.Int32
	highWatermark atomic.Int64
	// syncedOnly is flush.messages=1: nobody sees a record that a power cut could take back.
	syncedOnly atomic.Bool

	mu      sync.Mutex
	watches []*Watch
}

func newPartition(log *segstore.Log) *Partition {
	p := &Partition{log: log}
	log.Observe(p.advance)
	return p
}

func (p *Partition) configure(state *meta.Partition, settings *config.Topic) {
	p.leaderEpoch.Store(state.LeaderEpoch)
	p.syncedOnly.Store(settings.FlushMessages == 1)
	p.log.Configure(settings)
	p.advance()
}

// advance moves the high watermark as far as it may go, and tells the watches that something has changed.
func (p *Partition) advance() {
	reached := p.log.End()
	if p.syncedOnly.Load() {
		reached = p.log.Synced()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if reached > p.highWatermark.Load() {
		p.highWatermark.Store(reached)
	}
	for _, watch := range p.watches {
		watch.mark()
	}
}

// Log is for reading and describing the partition. Appends go through the partition.
func (p *Partition) Log() *segstore.Log { return p.log }

// LeaderEpoch is the epoch that this broker leads the partition under.
func (p *Partition) LeaderEpoch() int32 { return p.leaderEpoch.Load() }

// HighWatermark is the offset below which consumers may read.
func (p *Partition) HighWatermark() int64 { return p.highWatermark.Load() }

// CheckLeader refuses a request that was meant for another leader epoch. A negative one stands for any.
func (p *Partition) CheckLeader(epoch int32) error {
	switch current := p.LeaderEpoch(); {
	case epoch < 0 || epoch == current:
		return p.log.Err()
	case epoch < current:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// Append settles the appends in order, and returns how many: all if it may block, or else those that need not.
func (p *Partition) Append(appends []*segstore.Append, now int64, mayBlock bool) (settled int) {
	if settled = len(appends); mayBlock {
		p.log.Append(appends, p.LeaderEpoch(), now)
	} else {
		settled = p.log.TryAppend(appends, p.LeaderEpoch(), now)
	}
	if settled > 0 && !p.syncedOnly.Load() {
		p.advance()
	}
	return settled
}

// Acknowledges reports whether the producer of the records below an offset may be told that they are stored.
// An error means that it never may, though they could be.
func (p *Partition) Acknowledges(end int64) (bool, error) {
	if p.log.Flushed(end) && p.HighWatermark() >= end {
		return true, nil
	}
	return false, p.log.Err()
}

// DeleteBefore moves the start of the log up to an offset, or with -1 to the high watermark.
func (p *Partition) DeleteBefore(offset int64) error {
	highWatermark := p.HighWatermark()
	if offset == -1 {
		offset = highWatermark
	}
	if offset < 0 || offset > highWatermark {
		return segstore.ErrOutOfRange
	}
	return p.log.DeleteBefore(offset)
}
