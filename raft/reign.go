package raft

import (
	"time"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// maxWriteStall is how long a leader lets one write hold up the quorum before it hands over.
const maxWriteStall = 5 * time.Second

// A reign is this node's term as raft's leader. The zero value means that it does not lead.
type reign struct {
	term  uint64
	since time.Time
	// established says that an entry of this term has been applied, and so all before it.
	established bool
	announced   bool // between the machine's Lead and Follow
	changing    bool // a change of members is not yet applied
	resigned    time.Time

	backlog    int    // the cost of the proposals given to raft and not yet applied
	tickCommit uint64 // the commit index at the last tick

	confirmations []confirmation
}

// backlogCost makes one limit serve for both the bytes and the number of entries.
func backlogCost(entry []byte) int { return max(len(entry), maxQueuedBytes/maxQueuedEntries) }

func (d *driver) maybeLead() {
	r := &d.reign
	if r.term != d.appliedTerm || !r.resigned.IsZero() {
		return
	}
	r.established = true
	if !r.announced && !d.store.roster.Founding {
		d.Logger.Debug("Leading the metadata quorum", "term", r.term, "index", d.applied)
		r.announced, d.waiting, d.writer.started, d.writer.full = true, "", true, false
		d.node.proposals.reset(r.term)
		d.publish()
		d.Machine.Lead(r.term)
	}
}

func (d *driver) follow() {
	if d.reign.announced {
		d.reign.announced = false
		d.node.proposals.reset(0)
		for _, c := range d.reign.confirmations {
			c.result <- ErrNotLeader
		}
		d.reign.confirmations = nil
		d.Machine.Follow()
	}
}

// proposalsWanted leaves proposals in their queue during a write, so that they share the next one.
func (d *driver) proposalsWanted() <-chan struct{} {
	if d.writer.done != nil || d.reign.backlog >= maxQueuedBytes {
		return nil
	}
	return d.node.proposals.wake
}

func (d *driver) propose(proposals [][]byte) error {
	if len(proposals) == 0 {
		return nil
	}
	entries := make([]*pb.Entry, len(proposals))
	for i, data := range proposals {
		entries[i] = &pb.Entry{Data: data}
		d.reign.backlog += backlogCost(data)
	}
	return d.submit(entries...)
}

func (d *driver) submit(entries ...*pb.Entry) error {
	return d.step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(d.identity.RaftID), Entries: entries})
}

func (d *driver) tickLeader() error {
	switch r := &d.reign; {
	case !r.resigned.IsZero() && time.Since(r.resigned) > electionTicks*tickInterval:
		// Nobody took over, and the machine has ended this term. Word of a later one makes raft end it too.
		return d.step(&pb.Message{Type: pb.MsgAppResp.Enum(), From: new(d.identity.RaftID), Term: new(r.term + 1)})
	case d.writer.done != nil && time.Since(d.writer.since) > maxWriteStall:
		d.resign("a write to its disk hangs")
	}
	d.noteProgress()
	err := d.reconcile()
	d.raw.Tick()
	return err
}

// resign hands the lead to the live voter with the longest log, and reports whether there is one.
func (d *driver) resign(reason string) bool {
	if d.reign.term == 0 || !d.reign.resigned.IsZero() {
		return d.reign.term != 0
	}
	var heir seat
	for _, s := range d.store.roster.Seats {
		if s.Voter && s.RaftID != d.identity.RaftID && d.heardWithin(s.RaftID, electionTicks*tickInterval) &&
			(heir.RaftID == etcd.None || d.betterHeir(s.RaftID, heir.RaftID)) {
			heir = s
		}
	}
	if heir.RaftID == etcd.None {
		return false
	}
	d.Logger.Info("Handing over the lead of the metadata quorum", "to", heir.NodeID, "reason", reason)
	d.follow() // raft drops proposals from here on
	d.reign.resigned, d.reign.established = time.Now(), false
	d.raw.TransferLeader(heir.RaftID)
	return true
}

func (d *driver) betterHeir(a, b uint64) bool {
	if d.match(a) != d.match(b) {
		return d.match(a) > d.match(b)
	}
	return d.contacts[a].heard.After(d.contacts[b].heard)
}

// succeeded reports whether another node is known to lead.
func (d *driver) succeeded() bool { return d.leader != etcd.None && d.leader != d.identity.RaftID }
