package segstore

import (
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// Append is a valid batch on its way into a log, and what became of it.
type Append struct {
	// Batch gets its offset, leader epoch and append time set in place.
	Batch batch.View
	// Overtakes says that an earlier batch of the same producer was refused and will be retried. The log cannot
	// tell that by itself if it has no batch of the producer yet.
	Overtakes bool
	// Verified lets the batch open a transaction. Marker is what a control batch was made of.
	Verified *Verification
	Marker   *batch.Marker

	// Offset and End bound the records; for a retry, the earlier copy. Timestamp is their largest.
	Offset, End, Timestamp int64
	Retried                bool
	// LeaderEpoch is the one that the append was settled under.
	LeaderEpoch int32
	Err         error
}

// TryAppend settles as many of the appends, in order, as it can by writing to the page cache, and returns how many.
func (l *Log) TryAppend(appends []*Append, leaderEpoch int32, now int64) (settled int) {
	l.appending.Lock()
	defer l.appending.Unlock()
	if err := l.Err(); err != nil {
		return Refuse(appends, err)
	}
	settings := l.settings.Load()
	for settled < len(appends) {
		n := l.appendRun(appends[settled:], settings, leaderEpoch, now)
		if n == 0 {
			break
		}
		settled += n
	}
	for _, a := range appends[:settled] {
		a.LeaderEpoch = leaderEpoch
	}
	l.scheduleSync(settings)
	return settled
}

// Append settles all of the appends, waiting for the disk where it must.
func (l *Log) Append(appends []*Append, leaderEpoch int32, now int64) {
	settled := l.TryAppend(appends, leaderEpoch, now)
	for settled < len(appends) {
		l.dir.dirty.await(&l.dir.fault)
		settled += l.makeRoom(appends[settled:], leaderEpoch, now)
	}
}

// makeRoom does whatever the first append needs, and settles those that then fit. Preparing pauses the log, so
// callers that each did it for themselves would keep turning one another away.
func (l *Log) makeRoom(appends []*Append, leaderEpoch int32, now int64) (settled int) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if settled = l.TryAppend(appends, leaderEpoch, now); settled > 0 {
		return settled
	}
	if l.settings.Load().LogAppendTime { // which decides whether the segment is too old
		appends[0].Batch.SetLogAppendTime(now)
	}
	if err := l.dir.judge(l.prepare(appends[0].Batch, now)); err != nil {
		return Refuse(appends, err)
	}
	return l.TryAppend(appends, leaderEpoch, now)
}

// Refuse settles the appends with an error, and returns how many they are.
func Refuse(appends []*Append, err error) int {
	for _, a := range appends {
		a.Err = err
	}
	return len(appends)
}

// appendRun settles the first append, and with the same write those after it that plainly follow on.
func (l *Log) appendRun(appends []*Append, settings *config.Topic, leaderEpoch int32, now int64) (settled int) {
	first := appends[0]
	if first.Batch.ProducerID() >= 0 {
		var repeated bool
		if repeated, first.Err = l.producers.check(first, leaderEpoch); repeated || first.Err != nil {
			return 1
		}
	}
	if !l.isWritable() {
		return 0
	}
	run := l.stampRun(appends, settings, leaderEpoch, now)
	if len(run) == 0 {
		return 0
	}
	written, err := l.write(run, now)
	switch {
	case err != nil:
		return Refuse(appends, err)
	case !written:
		return 0
	case first.Marker != nil:
		l.producers.noteDecision(first.Marker, leaderEpoch)
	}
	return len(run)
}

// stampRun gives their places to the leading appends that one write can take, and returns their batches.
func (l *Log) stampRun(appends []*Append, settings *config.Topic, leaderEpoch int32, now int64) [][]byte {
	active := l.active()
	size, end := active.size, active.end
	l.vectors = l.vectors[:0]
	for i, a := range appends {
		b := a.Batch
		if settings.LogAppendTime {
			b.SetLogAppendTime(now)
		}
		if !l.fits(b, size, end, settings, now) || i > 0 && !continues(b, appends[i-1].Batch) {
			break
		}
		b.SetBaseOffset(end)
		b.SetLeaderEpoch(leaderEpoch)
		a.Offset, a.End, a.Timestamp, a.Err = end, b.NextOffset(), b.MaxTimestamp(), nil
		size, end, l.vectors = size+int64(len(b)), a.End, append(l.vectors, b)
	}
	return l.vectors
}

// isWritable reports whether the log has a prepared segment, and the page cache may take more.
func (l *Log) isWritable() bool { return l.room > 0 && !l.dir.dirty.atLimit() }

// fits reports whether the last segment can take a batch once it holds size bytes up to offset end.
func (l *Log) fits(b batch.View, size, end int64, settings *config.Topic, now int64) bool {
	return size+int64(len(b)) <= l.room && !l.active().refuses(b, size, end, settings, now)
}

// continues reports whether a batch is in order if the one before it is.
func continues(b, before batch.View) bool {
	return b.ProducerID() < 0 || b.ProducerID() == before.ProducerID() && b.ProducerEpoch() == before.ProducerEpoch() &&
		follows(b.BaseSequence(), before.LastSequence()) && b.IsTransactional() == before.IsTransactional()
}

// write appends runs of batches to the last segment, unless its file is not open. It clears the list, which the log
// keeps for the next write. The caller holds appending.
func (l *Log) write(runs [][]byte, now int64) (written bool, err error) {
	defer clear(runs)
	active := l.active()
	file := active.file.TryPin()
	if file == nil {
		return false, nil
	}
	defer file.Release()
	if err := file.WriteAt(active.size, runs); err != nil {
		l.torn, l.room = true, 0
		if !disk.IsFull(err) {
			return false, l.dir.fail(err)
		}
		return false, l.dir.judge(err)
	}
	l.note(active, now, runs...)
	return true, nil
}

// note takes account of runs of batches that are now at the end of the log, whether just written or found by
// recovery. The caller holds appending.
func (l *Log) note(active *segment, now int64, runs ...[]byte) {
	before := active.size
	l.mu.Lock()
	for _, run := range runs {
		for b := batch.View(run); len(b) > 0; b = b[b.Size():] {
			active.note(b, now, &l.dir.store.index)
			l.noteEpoch(b, active)
			if b.ProducerID() >= 0 {
				if known := l.producers.note(b, now); b.IsTransactional() {
					l.noteTransactional(b[:b.Size()], known, now)
				}
			}
		}
	}
	grown := active.size - before
	l.size += grown
	l.end.Store(active.end)
	l.mu.Unlock()
	l.appendedBytes.Add(grown)
	l.touched = true
	l.markChanged()
	l.dir.dirty.add(grown)
}
