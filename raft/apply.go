package raft

import (
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// An applier is the driver's state for feeding the machine.
type applier struct {
	applied, appliedTerm uint64
	// unapplied holds committed entries that wait behind a change of members.
	unapplied []*pb.Message
}

func (d *driver) restore(s *snapshot) error {
	d.applied, d.appliedTerm, d.store.roster, d.snapshots.bytesSince = s.Index, s.Term, s.Roster, 0
	d.snapshots.timeSince = 0
	if err := d.Machine.Restore(s.Index, s.data); err != nil {
		return fmt.Errorf("restore the snapshot at index %d: %w", s.Index, err)
	}
	return nil
}

// awaitsCommitSync reports whether the next entries change the members before the disk knows that they are committed.
// A restart would then fall back to the members before them.
func (d *driver) awaitsCommitSync() bool {
	return len(d.unapplied) > 0 && slices.ContainsFunc(d.unapplied[0].GetEntries(), func(entry *pb.Entry) bool {
		return entry.GetType() == pb.EntryConfChangeV2 && entry.GetIndex() > d.store.syncedCommit
	})
}

func (d *driver) applyCommitted() error {
	for len(d.unapplied) > 0 && !d.awaitsCommitSync() {
		work := d.unapplied[0]
		d.unapplied = slices.Delete(d.unapplied, 0, 1)
		for _, entry := range work.GetEntries() {
			if err := d.apply(entry); err != nil {
				return fmt.Errorf("apply entry %d: %w", entry.GetIndex(), err)
			}
		}
		if err := d.respond(work); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) apply(entry *pb.Entry) error {
	d.applied, d.appliedTerm = entry.GetIndex(), entry.GetTerm()
	d.snapshots.bytesSince += int64(proto.Size(entry))
	switch {
	case entry.GetType() == pb.EntryConfChangeV2:
		if err := d.applyChange(entry.GetData()); err != nil {
			return err
		}
	case len(entry.GetData()) > 0:
		d.reign.backlog = max(0, d.reign.backlog-backlogCost(entry.GetData()))
		began := time.Now()
		err := d.Machine.Apply(entry.GetIndex(), entry.GetData())
		d.snapshots.timeSince += time.Since(began)
		return err
	}
	d.maybeLead()
	return nil
}

func (d *driver) applyChange(data []byte) error {
	next, err := parseChange(data)
	if err != nil {
		return err
	}
	// Only the founding entry changes several voters, which raft takes one by one.
	for _, change := range d.store.roster.stepsTo(next) {
		d.raw.ApplyConfChange(&pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{change}})
	}
	d.store.roster, d.reign.changing = next, false
	d.observe()
	return nil
}
