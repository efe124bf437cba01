package segstore

import "errors"

// manyLogs is the number from which one sync of the whole file system is cheaper than one for each log.
const manyLogs = 256

// round is a checkpoint in the making: the state of the logs that changed, each as it was at one moment. It goes
// into the catalog only once the records that it describes are durable.
type round struct {
	cuts    []cut
	changes changes
	sealed  []cachedChunk
	dropped []droppedSegment
	removed []*Log
	// withAborts have more aborts in memory than they need to keep.
	withAborts []*Log
}

type droppedSegment struct {
	log     *Log
	segment *segment
}

// checkpoint stores what has changed, and then deletes the files that are no longer needed. Whatever it cannot
// finish is left for the next call.
func (d *directory) checkpoint() error {
	d.checkpointing.Lock()
	defer d.checkpointing.Unlock()
	if err := d.fault.get(); err != nil {
		return err
	}
	r := &d.round
	d.mu.Lock()
	changed, removed := d.changed, d.removed
	d.changed, d.removed = nil, nil
	d.mu.Unlock()
	for _, log := range removed {
		r.changes.forgetLog(log.LogID)
	}
	r.removed = append(r.removed, removed...)
	for _, log := range changed {
		log.capture(r)
	}
	if err := errors.Join(d.deleteRemoved(), d.syncCuts()); err != nil {
		return err
	}
	err := d.commit()
	// On a full disk the segments go all the same, since nothing else will free space.
	if err == nil || errors.Is(err, ErrFull) {
		for len(r.dropped) > 0 {
			if err := r.dropped[0].log.unlink(r.dropped[0].segment); err != nil {
				return err
			}
			r.dropped = r.dropped[1:]
		}
		r.dropped = nil
	}
	return err
}

// unsynced reports whether a checkpoint has left records unsynced, which appends may be waiting for.
func (d *directory) unsynced() bool {
	d.checkpointing.Lock()
	defer d.checkpointing.Unlock()
	return len(d.round.cuts) > 0
}

func (l *Log) capture(r *round) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed = false; l.isRemoved() {
		return
	}
	r.cuts = append(r.cuts, l.cutLocked())
	l.captured, l.capturedCommit, l.inCatalog = l.End(), l.Committed(), true
	r.changes.putLog(l)
	if state := l.compaction.Load(); state != nil {
		r.changes.putCompaction(l.LogID, state)
	}
	for _, s := range l.severed {
		r.changes.forgetSegment(l.LogID, s.segmentID)
	}
	for _, s := range l.dropped {
		r.changes.forgetSegment(l.LogID, s.segmentID)
		r.dropped = append(r.dropped, droppedSegment{l, s})
	}
	for _, s := range l.segments {
		if s.changed {
			l.captureSegment(s, r)
		}
	}
	transactions := l.transactions.Load()
	if transactions != nil {
		r.changes.putTransactions(l.LogID, transactions)
		l.captureAborts(&transactions.aborts, r)
	}
	for _, id := range l.producers.changed {
		known := l.producers.byID[id]
		if r.changes.putProducer(l.LogID, id, known); known != nil {
			known.changed = false
		}
		if transactions != nil {
			r.changes.putMarker(l.LogID, id, known)
		}
	}
	l.dropped, l.severed, l.producers.changed = nil, nil, nil
}

func (l *Log) captureSegment(s *segment, r *round) {
	if s.changed = false; s.isCleaned() && !s.listed { // the log's own cut stops at the first segment that is durable
		r.cuts = append(r.cuts, cut{log: l, parts: []part{{segment: s, size: s.size}}})
	}
	r.changes.putSegment(l.LogID, s)
	for _, c := range s.chunks {
		if !c.changed {
			continue
		}
		c.changed = false
		if r.changes.putChunk(l.LogID, s.segmentID, c); c != s.open {
			r.sealed = append(r.sealed, cachedChunk{l, s, c})
		}
	}
}

func (d *directory) deleteRemoved() error {
	if len(d.round.removed) == 0 {
		return nil
	}
	// The renames come first, or a power cut could leave half a log under its old name.
	if err := d.store.files.SyncDir(d.path); err != nil {
		return d.judgeSync(err)
	}
	for _, log := range d.round.removed {
		if err := d.store.files.RemoveAll(log.pathAfter(deletedSuffix)); err != nil {
			return d.judge(err)
		}
	}
	d.round.removed = nil
	return nil
}

func (d *directory) syncCuts() error {
	cuts, finish := d.round.cuts, cut.sync
	for _, c := range cuts {
		if err := c.writeBack(); err != nil {
			return err
		}
	}
	if len(cuts) >= manyLogs {
		// This one is not watched for a stall: on a sound disk it may take as long as gigabytes take to write.
		switch err := d.timed(func() error { return d.store.files.SyncAll(d.path) }); {
		case err == nil:
			finish = cut.finish
		case !errors.Is(err, errors.ErrUnsupported):
			return d.judgeSync(err)
		}
	}
	if err := inParallel(cuts, finish); err != nil {
		return err
	}
	d.round.cuts = nil
	return nil
}

func (d *directory) commit() error {
	r := &d.round
	if len(r.changes) == 0 {
		return nil
	}
	if !d.catalog.writable() {
		if spare, err := d.spare(); err != nil || spare <= 0 {
			return d.judge(errors.Join(err, ErrFull))
		}
	}
	if err := d.catalog.commit(r.changes); isShortage(err) {
		return d.judge(err)
	} else if err != nil {
		return d.fail(err)
	}
	for _, sealed := range r.sealed {
		d.store.index.admit(sealed)
	}
	for _, log := range r.withAborts {
		log.releaseAborts()
	}
	r.changes, r.sealed, r.withAborts = nil, nil, nil
	return nil
}
