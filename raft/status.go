package raft

import (
	"time"

	etcd "go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// Status is the quorum as one node sees it.
type Status struct {
	Self Member
	// ClusterID is empty until the node has been given one or has joined a quorum.
	ClusterID    string
	Term, Commit uint64
	// Leader has the node id -1 while none is known.
	Leader Member
	// CaughtUp says that there is a leader, and that this node has applied all it knows that leader to have committed.
	CaughtUp bool
	// Members are the voters and learners, in the order they joined.
	Members []MemberStatus
	// Waiting says what keeps the quorum from having a leader that can act, if anything does.
	Waiting string
}

// MemberStatus is one member's progress, which only the leader knows.
type MemberStatus struct {
	Member
	Voter bool
	// Match is the last index known to be in the member's log.
	Match uint64
	// LastContact and LastCaughtUp are zero if unknown, and for the node that reports them.
	LastContact, LastCaughtUp time.Time
}

// publish lets other goroutines see the driver's state without waiting for it.
func (d *driver) publish() {
	status := &Status{Self: d.self(), ClusterID: d.identity.ClusterID, Leader: Member{NodeID: -1}, Waiting: d.waiting}
	if d.raw != nil {
		basic := d.raw.BasicStatus()
		status.Term, status.Commit = basic.GetTerm(), basic.GetCommit()
		if leader, ok := d.member(basic.Lead); ok {
			status.Leader, status.CaughtUp = leader, d.appliedTerm == status.Term && d.applied == status.Commit
		}
		status.Members = d.memberStatuses()
	}
	d.node.status.Store(status)
}

func (r roster) statuses() []MemberStatus {
	statuses := make([]MemberStatus, len(r.Seats))
	for i, s := range r.Seats {
		statuses[i] = MemberStatus{Member: s.Member, Voter: s.Voter}
	}
	return statuses
}

func (d *driver) memberStatuses() []MemberStatus {
	statuses := d.store.roster.statuses()
	for i := range statuses {
		s := &statuses[i]
		contact := d.contacts[s.RaftID]
		s.Member, _ = d.member(s.RaftID)
		s.Match, s.LastContact, s.LastCaughtUp = d.match(s.RaftID), contact.heard, contact.caughtUp
	}
	return statuses
}

func (d *driver) match(raftID uint64) (match uint64) {
	d.raw.WithProgress(func(id uint64, _ etcd.ProgressType, progress tracker.Progress) {
		if id == raftID {
			match = progress.Match
		}
	})
	return match
}
