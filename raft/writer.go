package raft

import (
	"errors"
	"slices"
	"time"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	maxQueuedWrites = 4096

	// On a full disk, each kind of write must leave this much of the log's reserve to the kinds after it.
	spareAfterProposal = 1 << 20
	spareAfterElection = 64 << 10
	spareAfterStart    = 0
)

// A writer is the driver's state for writing the log, which it does in order, one goroutine at a time.
type writer struct {
	queue []*pb.Message

	// While a write is under way, and owns the store's log: where its outcome arrives, and what to do then.
	done   chan error
	finish func(error) error
	since  time.Time

	started    bool // the election at the start is over
	full       bool // the last election or append found no room
	installing bool
}

func (d *driver) write(work func() error, finish func(error) error) {
	done := make(chan error, 1)
	d.writer.done, d.writer.finish, d.writer.since = done, finish, time.Now()
	go func() { done <- work() }()
}

func (d *driver) finishWrite(err error) error {
	finish := d.writer.finish
	d.writer.done, d.writer.finish = nil, nil
	d.store.adopt()
	return finish(err)
}

// abandonWrite waits for the write under way when the node stops, and reports a failure that leaves the log in doubt.
func (d *driver) abandonWrite() error {
	err := <-d.writer.done
	if d.store.adopt(); !foundNoRoom(err) {
		return err
	}
	return nil
}

func foundNoRoom(err error) bool { return errors.Is(err, errNoRoom) }

// noRoomIfFull is for replacing a file, which on a full disk leaves the old one as it was.
func noRoomIfFull(err error) error {
	if disk.IsFull(err) && !errors.Is(err, errLogInDoubt) {
		return errNoRoom
	}
	return err
}

func hasSnapshot(m *pb.Message) bool { return m.GetSnapshot() != nil }

func (d *driver) installing() bool {
	return d.writer.installing || slices.ContainsFunc(d.writer.queue, hasSnapshot)
}

// startWrite begins the next write, and completes at once those that need no disk.
func (d *driver) startWrite() error {
	for w := &d.writer; w.done == nil; {
		count := slices.IndexFunc(w.queue, hasSnapshot)
		switch {
		case d.snapshots.saved != 0:
			return d.startCompaction()
		case count == 0 && d.snapshots.busy: // the snapshot file is in use
			return nil
		case count == 0:
			return d.startInstall()
		case count < 0:
			count = len(w.queue)
		}
		if count == 0 && !d.awaitsCommitSync() {
			return nil
		}
		batch := w.queue[:count]
		w.queue = slices.Clone(w.queue[count:])
		if err := d.startAppend(batch); err != nil {
			return err
		}
	}
	return nil
}

// stateAfter returns the term, vote and commit index once the batch is stored.
func (d *driver) stateAfter(batch ...*pb.Message) *pb.HardState {
	for _, m := range slices.Backward(batch) {
		if m.GetTerm() != 0 {
			return &pb.HardState{Term: new(m.GetTerm()), Vote: new(m.GetVote()), Commit: new(m.GetCommit())}
		}
	}
	return d.store.state
}

// startAppend stores a batch as one record. A change of the commit index alone waits for the next record, since a
// leader would tell it again.
func (d *driver) startAppend(batch []*pb.Message) error {
	old, state := d.store.state, d.stateAfter(batch...)
	var entries []*pb.Entry
	for _, m := range batch {
		entries = append(entries, m.GetEntries()...)
	}
	if !etcd.MustSync(state, old, len(entries)) && !d.awaitsCommitSync() {
		return d.stored(batch, state)
	}
	proposals := slices.ContainsFunc(entries, func(entry *pb.Entry) bool { return len(entry.GetData()) > 0 })
	spare := int64(spareAfterStart)
	if proposals {
		spare = spareAfterProposal
	} else if d.writer.started {
		spare = spareAfterElection
	}
	work := func() error { return d.store.log.append(state, entries, spare) }
	if d.store.log.header.blank() && len(entries) > 0 {
		content := &logContent{header: logHeader{identity: d.identity}, state: state, entries: entries}
		work = func() error { return noRoomIfFull(d.store.replace(content)) }
	}
	d.write(work, func(err error) error {
		if err != nil {
			return d.writeFailed(err, proposals)
		}
		d.store.syncedCommit, d.writer.full = state.GetCommit(), d.writer.full && !proposals
		return d.stored(batch, state)
	})
	return nil
}

func (d *driver) stored(batch []*pb.Message, state *pb.HardState) error {
	d.store.state = state
	for _, m := range batch {
		if err := d.store.Append(m.GetEntries()); err != nil {
			return err
		}
	}
	for _, m := range batch {
		if err := d.respond(m); err != nil {
			return err
		}
	}
	return nil
}

// writeFailed survives only a full disk. Later proposals may build on the dropped ones, so a leader's term has to end.
func (d *driver) writeFailed(err error, proposals bool) error {
	if !foundNoRoom(err) {
		return err
	}
	again := proposals && d.reign.announced && d.soleVoter()
	if again {
		d.Logger.Warn("The disk is full: metadata changes were dropped", "dir", d.Dir)
	} else if !d.writer.full {
		d.Logger.Error("The disk is full: this node's metadata cannot change until some space is freed", "dir", d.Dir)
	}
	d.writer.started, d.writer.full = true, true
	if err := d.reload(); err != nil {
		return err
	}
	if again {
		return d.campaign()
	}
	d.observe()
	if d.patience = electionTicks; !d.soleVoter() {
		d.patience *= 3 // so that a voter with room is elected first
	}
	return nil
}
