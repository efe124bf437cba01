package raft

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// maxReplayTime bounds what the log adds to a start. Its size does not: a few bytes can change all of the state.
	maxReplayTime      = time.Second
	snapshotRetryDelay = 10 * time.Second
	// Sending a snapshot may take this long, and a second more for each MiB.
	snapshotSendTimeout = 3 * time.Second
)

// A snapshotter is the driver's state for taking snapshots, one at a time.
type snapshotter struct {
	bytesSince int64            // of entries applied since the last snapshot
	timeSince  time.Duration    // that the machine has taken for entries, since the last snapshot was begun
	owed       bool             // from when one is due until the log behind it has been dropped
	busy       bool             // a goroutine saves the snapshot, or scrubs the files
	saved      uint64           // the index of a snapshot behind which the log is yet to be dropped
	covered    int64            // how much of bytesSince that snapshot covers
	retry      <-chan time.Time // set for a while after a failure
	scrubs     <-chan time.Time
}

// capture returns a function that makes a snapshot of the present state, on another goroutine.
func (d *driver) capture() func() (*snapshot, error) {
	header := snapshotHeader{Owner: d.identity, Index: d.applied, Term: d.appliedTerm, Roster: d.store.roster}
	encode := d.Machine.Snapshot()
	return func() (*snapshot, error) {
		data, err := encode()
		return &snapshot{header, data}, err
	}
}

// filesAtRest reports whether neither file is being replaced or scrubbed.
func (d *driver) filesAtRest() bool {
	return !d.snapshots.busy && d.snapshots.saved == 0 && !d.installing()
}

func (d *driver) maybeSnapshot() {
	s := &d.snapshots
	s.owed = s.owed || s.bytesSince >= max(1, d.SnapshotBytes) || s.timeSince >= maxReplayTime
	if !s.owed || s.retry != nil || !d.filesAtRest() {
		return
	}
	s.busy, s.covered, s.timeSince = true, s.bytesSince, 0
	index, take := d.applied, d.capture()
	d.spawn(func() event {
		snapshot, err := take()
		if err == nil {
			err = snapshot.save(d.Files, d.Dir)
		}
		return func(d *driver) error {
			if s.busy = false; err != nil {
				d.snapshotFailed(err)
			} else {
				s.saved = index
			}
			return nil
		}
	})
}

// snapshotFailed costs only a longer log.
func (d *driver) snapshotFailed(err error) {
	d.Logger.Warn("A metadata snapshot failed and will be tried again", "dir", d.Dir, "error", err)
	d.snapshots.retry = time.After(snapshotRetryDelay)
}

// startCompaction drops the log behind a snapshot that is durable.
func (d *driver) startCompaction() (err error) {
	s := &d.snapshots
	content := &logContent{header: d.store.log.header, state: d.store.state}
	// Memory keeps the entries since the snapshot before, so that a follower a little behind needs no snapshot.
	keepAfter := content.header.After
	if content.header.After = s.saved; d.alone() {
		keepAfter = s.saved
	}
	if last, _ := d.store.LastIndex(); last > s.saved {
		if content.entries, err = d.store.Entries(s.saved+1, last+1, math.MaxUint64); err != nil {
			return err
		}
	}
	var failure error
	d.write(func() error {
		if failure = d.store.replace(content); errors.Is(failure, errLogInDoubt) {
			return failure
		}
		return nil
	}, func(err error) error {
		if s.saved = 0; err != nil {
			return err
		}
		if failure != nil {
			d.snapshotFailed(failure)
			return nil
		}
		s.bytesSince, s.owed = s.bytesSince-s.covered, false
		if err := d.store.Compact(keepAfter); !errors.Is(err, etcd.ErrCompacted) {
			return err
		}
		return nil
	})
	return nil
}

// sendSnapshot sends the present state. The stored snapshot would not do: raft refuses one from before the receiver
// became a member.
func (d *driver) sendSnapshot(to Member, letter *envelope) {
	take := d.capture()
	d.spawn(func() event {
		err := d.transfer(take, to, letter)
		return func(d *driver) error {
			status := etcd.SnapshotFinish
			if err != nil {
				status = etcd.SnapshotFailure
				d.warn("A metadata snapshot could not be sent", fmt.Errorf("node %d: %w", to.NodeID, err))
			}
			d.raw.ReportSnapshot(to.RaftID, status)
			return nil
		}
	})
}

func (d *driver) transfer(take func() (*snapshot, error), to Member, letter *envelope) error {
	snapshot, err := take()
	if err != nil {
		return err
	}
	parts, err := snapshot.encode()
	if err != nil {
		return err
	}
	letter.message.Snapshot = &pb.Snapshot{Data: slices.Concat(parts...)}
	reply, err := d.ask(to.Address, letter, snapshotSendTimeout+time.Duration(len(snapshot.data)>>20)*time.Second)
	if err == nil && reply.Refusal != "" {
		return errors.New(reply.Refusal)
	}
	return err
}

// startInstall stores the leader's snapshot, which is first in the queue, in place of the log.
func (d *driver) startInstall() error {
	w, message := &d.writer, d.writer.queue[0]
	w.queue, w.installing = slices.Delete(w.queue, 0, 1), true
	owner, state := d.identity, d.stateAfter(message)
	var received *snapshot
	var content *logContent
	d.write(func() (err error) {
		if received, err = parseSnapshot(message.GetSnapshot().GetData()); err != nil {
			return err
		}
		received.Owner, received.Supersedes = owner, true
		content = received.emptyLog(state)
		content.entries = message.GetEntries()
		if err := received.save(d.Files, d.Dir); err != nil {
			return noRoomIfFull(err)
		}
		return noRoomIfFull(d.store.replace(content))
	}, func(err error) error {
		if w.installing = false; err != nil {
			return d.writeFailed(err, false)
		}
		d.Logger.Info("Installed a metadata snapshot from the leader",
			"index", received.Index, "bytes", len(received.data))
		if err := d.store.load(content, received); err != nil {
			return err
		}
		if err := d.restore(received); err != nil {
			return err
		}
		return d.respond(message)
	})
	return nil
}
