package replica

import (
	"context"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/segstore"
)

// The methods here, and those that read for a fetch, see a partition's records across both tiers. The log's start is the
// seam: it moves only past what the pointer already covers, so whoever finds an offset gone from the log finds it in
// the history.

// Wake implements tier.Owner.
func (p *Partition) Wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.markWatches()
}

// Tiered returns what the object store holds of the partition, if its topic is tiered.
func (p *Partition) Tiered() (pointer meta.TierPointer, tiered bool) {
	if h := p.history.Load(); h != nil {
		return h.Pointer(), true
	}
	return pointer, false
}

// Start is the first offset that can be read.
func (p *Partition) Start() int64 {
	local := p.Log().Start()
	pointer, _ := p.Tiered()
	if pointer.HasRecords() {
		return pointer.Start
	}
	return max(pointer.Start, local)
}

// Search is segstore.Log.Search. It waits for the object store too.
func (p *Partition) Search(ctx context.Context, timestamp, limit int64, records *batch.Validator) (*segstore.Match, error) {
	log, h := p.Log(), p.history.Load()
	if h == nil {
		return log.Search(timestamp, limit, records)
	}
	for {
		seam := log.Start()
		if h.Pointer().HasRecords() {
			if match, err := h.Search(ctx, timestamp, min(limit, seam), records); match != nil || err != nil {
				return match, err
			}
		}
		if match, err := log.SearchFrom(p.Start(), timestamp, limit, records); err != nil || log.Start() == seam {
			return match, err
		}
	}
}

// Newest returns the first of the records below the limit that have the largest timestamp, or nil.
func (p *Partition) Newest(ctx context.Context, limit int64, records *batch.Validator) (*segstore.Match, error) {
	ceiling := p.Log().MaxTimestamp()
	if h := p.history.Load(); h != nil {
		stored, err := h.MaxTimestamp(ctx)
		if err != nil {
			return nil, err
		}
		ceiling = max(ceiling, stored)
	}
	return segstore.Newest(ceiling, func(timestamp int64) (*segstore.Match, error) {
		return p.Search(ctx, timestamp, limit, records)
	})
}

// EpochAt returns the leader epoch that an offset was or will be written under. It is -1 if only the object store
// could tell, since those who ask for the earliest offset should not have to wait for that.
func (p *Partition) EpochAt(offset int64) int32 {
	log := p.Log()
	if h := p.history.Load(); h != nil && offset < log.Start() {
		if epoch, found := h.EpochAt(offset); found {
			return epoch
		}
		return -1
	}
	if epoch, written := log.EpochAt(offset); written {
		return epoch
	}
	return p.LeaderEpoch()
}

// EpochEnd is segstore.Log.EpochEnd, but never below the start.
func (p *Partition) EpochEnd(epoch int32) (found int32, end int64) {
	var ended bool
	if h := p.history.Load(); h != nil {
		found, end, ended = h.EpochEnd(epoch)
	}
	if !ended {
		found, end = p.Log().EpochEnd(epoch)
	}
	return found, max(end, p.Start())
}

// StoredTime estimates the timestamp of a record that only the object store has, without asking that.
func (p *Partition) StoredTime(offset int64) (millis int64, found bool) {
	h := p.history.Load()
	if offset = max(offset, p.Start()); h == nil || offset >= p.Log().Start() {
		return 0, false
	}
	return h.TimeBefore(offset)
}
