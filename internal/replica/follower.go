package replica

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

var errRefused = errors.New("one side no longer knows this leader epoch, or not yet")

// following is a partition's place on a link, for one leader epoch.
type following struct {
	partition   *Partition
	link        *link
	leaderEpoch int32
	watch       Watch

	// These are guarded by the link's mu. Slots are 0 for none.
	slot, abandoned uint32
	waiting         bool
	reported        int64 // how far the leader has been told that the log is cleaned

	pause time.Duration // the reader's
	// leaderStart is what the log's start should be, and deleting says that a goroutine is seeing to that.
	leaderStart atomic.Int64
	deleting    atomic.Bool
}

func positionOf(log *segstore.Log) position { return position{log.Start(), log.Synced(), log.End()} }

// current reports whether the partition still follows this way. It cannot change while writers is held.
func (f *following) current() bool {
	r := f.partition.role.Load()
	return f.partition.following.Load() == f && r.LeaderEpoch == f.leaderEpoch && r.Leader == f.link.leader
}

// accept appends the leader's batches, and takes over its start and its high watermark. If it may not block,
// it leaves what the log cannot take at once, and a failure, for a call that may; copied is how far it got.
func (f *following) accept(records []byte, leader position, mayBlock bool) (at position, copied int, err error) {
	p := f.partition
	if mayBlock {
		p.writers.RLock()
	} else if !p.writers.TryRLock() {
		return at, 0, netio.ErrWouldBlock
	}
	defer p.writers.RUnlock()
	if !f.current() {
		return at, 0, errRefused
	}
	log, now := p.Log(), time.Now().UnixMilli()
	if mayBlock {
		err = log.AppendCopy(fitGap(records, log.End()), f.leaderEpoch, now)
	} else if copied, err = log.TryAppendCopy(records, f.leaderEpoch, now); err != nil || copied < len(records) {
		err = netio.ErrWouldBlock
	}
	if err != nil {
		return at, copied, err
	}
	if committed := min(leader.end, log.End()); committed > p.HighWatermark() {
		p.mu.Lock()
		p.setHighWatermark(committed)
		p.markWatches()
		p.mu.Unlock()
	}
	if leader.start > log.Start() && leader.start <= log.End() {
		f.leaderStart.Store(leader.start)
		f.startDeleting()
	}
	return positionOf(log), copied, nil
}

// startDeleting keeps a deletion, which has to sync, from holding up the stream.
func (f *following) startDeleting() {
	if f.deleting.Swap(true) {
		return
	}
	manager := f.link.manager
	manager.background.Go(func() {
		behind := func() bool { return f.current() && f.leaderStart.Load() > f.partition.Log().Start() }
		for behind() {
			if f.partition.Log().DeleteBefore(f.leaderStart.Load()) != nil && !await.Sleep(manager.stopping, maxPause) {
				return
			}
		}
		if f.deleting.Store(false); behind() {
			f.startDeleting()
		}
	})
}

// rewind drops what the leader does not have. It goes by leader epochs, never by the high watermark, which on a
// follower lags.
func (f *following) rewind(m message, producers []byte) error {
	p := f.partition
	p.writers.Lock()
	defer p.writers.Unlock()
	if !f.current() {
		return errRefused
	}
	log, offset := p.Log(), m.end
	if m.kind == kindDiverged {
		_, ownEnd := log.EpochEnd(m.number)
		offset = min(offset, ownEnd)
	}
	logger := p.manager.options.Logger.With("partition", log.String(), "end", log.End(), "offset", offset,
		"leader", f.link.leader)
	if m.kind == kindDiverged && offset < log.End() {
		switch err := log.Truncate(offset); {
		case errors.Is(err, segstore.ErrCompacted):
			logger.Warn("Starting a replica afresh, since records that it was compacted with are lost")
			return p.restart(0, nil)
		case !errors.Is(err, segstore.ErrOutOfRange):
			p.truncated(logger, err)
			return err
		}
	}
	logger.Info("Starting a replica afresh, since the leader has nothing that it could go on from")
	if m.kind == kindDiverged && p.history.Load() != nil { // the leader then says where, and who has produced before
		offset = 0
	}
	return p.restart(offset, producers)
}

// restart replaces the log with an empty one that begins at an offset. The caller holds writers.
func (p *Partition) restart(offset int64, producers []byte) error {
	fresh, err := p.Log().Restart(offset, producers)
	p.adopt(fresh)
	return err
}

// truncated follows a truncation, which may have shortened the log even if it failed.
func (p *Partition) truncated(logger *slog.Logger, err error) {
	if end := p.Log().End(); end < p.HighWatermark() {
		p.mu.Lock()
		p.setHighWatermark(end)
		p.mu.Unlock() // event loops take it, so the logger's write stays outside
		logger.Warn("Dropped committed records, since the leader was elected without them")
	} else if err == nil {
		logger.Info("Dropped records that were never committed")
	}
}
