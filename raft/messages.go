package raft

import (
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	warningInterval = time.Minute
	maxWarnings     = 64 // in one interval
)

func (d *driver) send(message *pb.Message) {
	to, ok := d.member(message.GetTo())
	if !ok || d.Transport == nil {
		return
	}
	letter := &envelope{From: d.identity, message: message}
	if message.GetType() == pb.MsgSnap {
		d.sendSnapshot(to, letter)
	} else if data, err := letter.encode(); err != nil {
		d.warn("Dropped a quorum message", err)
	} else {
		d.Transport.Send(to.Address, data)
	}
}

func (d *driver) receive(letter *envelope, unreadable error) error {
	if unreadable != nil {
		d.warn("Dropped a quorum message", unreadable)
		return nil
	}
	_, err := d.answer(letter)
	return err
}

// answer acts on a message or a knock, and returns the reply.
func (d *driver) answer(letter *envelope) (*envelope, error) {
	reply := d.introduction()
	refusal := d.meet(letter.From)
	if refusal == nil && letter.message != nil {
		refusal = d.screen(letter.message)
	}
	switch {
	case refusal != nil:
		d.warn("Dropped a quorum message", refusal)
		reply.Refusal, reply.Duplicate = refusal.Error(), errors.Is(refusal, errInUse)
		return reply, nil
	case letter.message != nil:
		return reply, d.deliver(letter)
	}
	leader, _ := d.member(d.leader)
	reply.Leader = leader.Address
	return reply, d.admit(letter, reply)
}

func (d *driver) screen(message *pb.Message) error {
	switch {
	case message.GetTo() != d.identity.RaftID:
		return fmt.Errorf("it is for raft id %d, not %d: this directory is new, or the address was another node's",
			message.GetTo(), d.identity.RaftID)
	case len(d.writer.queue) >= maxQueuedWrites:
		return errors.New("too many writes are waiting for the disk")
	case message.GetType() == pb.MsgSnap && (len(d.unapplied) > 0 || d.installing()):
		// Raft takes a snapshot's members at once, and no earlier change may be applied on top of them.
		return errors.New("a snapshot came while an earlier one, or a change of members, waits for the disk")
	}
	return nil
}

func (d *driver) deliver(letter *envelope) error {
	message, kind := letter.message, letter.message.GetType()
	if last, _ := d.store.LastIndex(); kind == pb.MsgHeartbeat && message.GetCommit() > last {
		return fmt.Errorf("the log ends at %d, yet this node has acknowledged %d: the directory is an old copy, or its "+
			"disk lost synced writes. Delete it, and the node joins again", last, message.GetCommit())
	}
	// A blank node commits to a quorum only as it gets that quorum's log, so it is never left with a name and no log.
	startsLog := kind == pb.MsgSnap || kind == pb.MsgApp && message.GetIndex() == 0 && len(message.GetEntries()) > 0
	if from := letter.From; d.identity.blank() && startsLog && message.GetTerm() >= d.term {
		d.identity.ClusterID, d.identity.Quorum, d.identity.Generation = from.ClusterID, from.Quorum, from.Generation
		d.Logger.Info("Joining the metadata quorum", "cluster", from.ClusterID, "leader", from.NodeID)
	}
	if err := d.step(message); err != nil {
		return err
	}
	d.observe()
	if d.leader == message.GetFrom() && (kind == pb.MsgHeartbeat || kind == pb.MsgApp || kind == pb.MsgSnap) {
		d.heardLeader()
	}
	return nil
}

// warnings keep what recurs with every heartbeat from flooding the log.
type warnings struct {
	since time.Time
	seen  map[string]bool
}

func (d *driver) warn(message string, reason error) {
	w := &d.warned
	if time.Since(w.since) > warningInterval {
		*w = warnings{since: time.Now(), seen: map[string]bool{}}
	}
	if !w.seen[reason.Error()] && len(w.seen) < maxWarnings {
		w.seen[reason.Error()] = true
		d.Logger.Warn(message, "reason", reason)
	}
}
