package raft

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const (
	heartbeatTicks  = 1
	electionTicks   = 10
	maxMessageBytes = 1 << 20
	maxInflight     = 256

	// On a full disk, each kind of write must leave this much of the log's reserve to the kinds after it.
	spareAfterProposal = 1 << 20
	spareAfterElection = 64 << 10
	spareAfterStart    = 0

	electionRetryDelay = time.Second
)

// A driver is the goroutine that owns raft's state, the store and the machine. A lone voter has nobody to time out on,
// so it never ticks.
type driver struct {
	Options
	store     *store
	proposals *queue
	raw       *etcd.RawNode

	applied       uint64
	leading       bool
	electionRetry <-chan time.Time
	snapshots     snapshotter
}

func (d *driver) run(snapshot *pb.Snapshot, stop <-chan struct{}) error {
	err := d.start(snapshot)
	for running := true; running && err == nil; {
		d.maybeSnapshot()
		select {
		case <-stop:
			running = false
		case <-d.proposals.wake:
			err = d.propose(d.proposals.take())
		case <-d.electionRetry:
			err = d.campaign(spareAfterElection)
		case saveErr := <-d.snapshots.saved:
			err = d.finishSnapshot(saveErr)
		case <-d.snapshots.retry:
			d.snapshots.retry = nil
		}
	}
	d.follow()
	d.snapshots.wait()
	if err == nil {
		err = d.store.log.file.Sync() // for the log's mark
	}
	return errors.Join(err, d.store.log.file.Close())
}

func (d *driver) start(snapshot *pb.Snapshot) error {
	if d.applied = snapshot.GetMetadata().GetIndex(); d.applied > 0 {
		if err := d.Machine.Restore(d.applied, snapshot.GetData()); err != nil {
			return fmt.Errorf("restore the snapshot at index %d: %w", d.applied, err)
		}
	}
	if err := d.reload(); err != nil {
		return err
	}
	// The committed entries say who the voters are.
	if err := d.drain(spareAfterStart); err != nil {
		return err
	}
	if voters := d.store.members.GetVoters(); len(voters) != 1 || voters[0] != d.store.log.header.RaftID {
		return fmt.Errorf("the quorum's voters are %x, and this release can only be the sole voter", voters)
	}
	return d.campaign(spareAfterStart)
}

// reload gives raft a fresh start from the store, which makes it forget whatever could not be stored.
func (d *driver) reload() (err error) {
	d.follow()
	d.raw, err = etcd.NewRawNode(&etcd.Config{
		ID:                        d.store.log.header.RaftID,
		Storage:                   d.store,
		Applied:                   d.applied,
		HeartbeatTick:             heartbeatTicks,
		ElectionTick:              electionTicks,
		MaxSizePerMsg:             maxMessageBytes,
		MaxInflightMsgs:           maxInflight,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    &etcd.DefaultLogger{Logger: slog.NewLogLogger(d.Logger.Handler(), slog.LevelDebug)},
	})
	return err
}

func (d *driver) campaign(spare int64) error {
	retrying := d.electionRetry != nil
	d.electionRetry = nil
	if err := d.raw.Campaign(); err != nil {
		return err
	}
	err := d.drain(spare)
	if !errors.Is(err, errNoRoom) {
		return err
	}
	if !retrying {
		d.Logger.Error("The disk is full: metadata cannot change until some space is freed", "dir", d.Dir)
	}
	d.electionRetry = time.After(electionRetryDelay)
	return d.reload()
}

func (d *driver) propose(entries [][]byte) error {
	for _, entry := range entries {
		if err := d.raw.Propose(entry); err != nil {
			return err
		}
	}
	err := d.drain(spareAfterProposal)
	if !errors.Is(err, errNoRoom) {
		return err
	}
	d.Logger.Warn("The disk is full: metadata changes were dropped", "dir", d.Dir, "entries", len(entries))
	// Later proposals may build on the dropped ones, so the term has to end.
	if err := d.reload(); err != nil {
		return err
	}
	return d.campaign(spareAfterElection)
}

// drain does all the work that raft has ready: first onto the disk, then into the machine.
func (d *driver) drain(spare int64) error {
	for d.raw.HasReady() {
		ready := d.raw.Ready()
		if err := d.store.save(ready, spare); err != nil {
			return err
		}
		for _, entry := range ready.CommittedEntries {
			if err := d.apply(entry); err != nil {
				return fmt.Errorf("apply entry %d: %w", entry.GetIndex(), err)
			}
		}
		d.raw.Advance(ready)
	}
	return nil
}

func (d *driver) apply(entry *pb.Entry) error {
	d.applied = entry.GetIndex()
	d.snapshots.bytesSince += int64(proto.Size(entry))
	switch {
	case entry.GetType() == pb.EntryConfChangeV2:
		change := &pb.ConfChangeV2{}
		if err := proto.Unmarshal(entry.GetData(), change); err != nil {
			return err
		}
		d.store.members = d.raw.ApplyConfChange(change)
	case len(entry.GetData()) > 0:
		return d.Machine.Apply(entry.GetIndex(), entry.GetData())
	default:
		d.maybeLead(entry.GetTerm())
	}
	return nil
}

// maybeLead is called with the entry that opens a term. Once a leader has applied its own, it has applied all before.
func (d *driver) maybeLead(term uint64) {
	if status := d.raw.BasicStatus(); status.RaftState == etcd.StateLeader && status.GetTerm() == term {
		d.Logger.Debug("Leading the metadata quorum", "term", term, "index", d.applied)
		d.leading = true
		d.proposals.reset(term)
		d.Machine.Lead(term)
	}
}

func (d *driver) follow() {
	if d.leading {
		d.leading = false
		d.proposals.reset(0)
		d.Machine.Follow()
	}
}
