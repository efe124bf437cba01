package raft

import (
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/uuid"
)

// learnerLifetime is how long a silent learner stays a member. One that returns later joins again.
const learnerLifetime = 5 * time.Minute

// Reasons for which AddVoter and RemoveVoter refuse, besides ErrNotLeader.
var (
	ErrDuplicateVoter = errors.New("the node is a voter already")
	ErrVoterNotFound  = errors.New("there is no such voter")
	ErrQuorumAtRisk   = errors.New("the change would leave the quorum without a live majority")
)

func (d *driver) mayChange() bool { return d.reign.established && !d.reign.changing }

// change proposes a roster that differs from the present one by one voter at most.
func (d *driver) change(next roster, m Member, what string) error {
	data, err := d.store.roster.changeTo(next)
	if err != nil {
		return err
	}
	d.Logger.Info("Changing the members of the metadata quorum",
		"change", what, "member", m.NodeID, "directory", m.DirectoryID, "address", m.Address)
	d.reign.changing = true
	return d.submit(&pb.Entry{Type: pb.EntryConfChangeV2.Enum(), Data: data})
}

// silentFor reports whether this leader has listened for a member that long, in vain.
func (d *driver) silentFor(raftID uint64, span time.Duration) bool {
	return time.Since(d.reign.since) >= span && !d.heardWithin(raftID, span)
}

func (d *driver) noteProgress() {
	for id, c := range d.contacts {
		if match := d.match(id); match > 0 && match >= d.reign.tickCommit && c.heard.After(c.caughtUp) {
			c.caughtUp = c.heard
			d.contacts[id] = c
		}
	}
	d.reign.tickCommit = d.raw.BasicStatus().GetCommit()
}

func (d *driver) caughtUp(raftID uint64) bool {
	return time.Since(d.contacts[raftID].caughtUp) < suspectTicks*tickInterval
}

// namesake finds another directory of the same node among the voters, or among the learners.
func (d *driver) namesake(m Member, voter bool) (seat, bool) {
	return d.store.roster.find(func(s seat) bool {
		return s.NodeID == m.NodeID && s.RaftID != m.RaftID && s.Voter == voter
	})
}

// admit makes a learner of a node that has knocked, or says in the reply why not.
func (d *driver) admit(knock, reply *envelope) error {
	next, newcomer := d.store.roster, seat{Member: knock.From.Member, Promote: knock.Listed}
	if _, known := next.seat(newcomer.RaftID); known || !d.mayChange() {
		return nil
	}
	for _, voter := range []bool{true, false} {
		switch old, ok := d.namesake(newcomer.Member, voter); {
		case !ok:
		case !d.silentFor(old.RaftID, aliveWindow):
			holder, _ := d.member(old.RaftID)
			reply.Refusal, reply.Duplicate = inUse(holder).Error(), d.heardWithin(old.RaftID, aliveWindow)
			return nil
		case voter:
			newcomer.Promote = true
		default:
			next, newcomer.Promote = next.without(old.RaftID), newcomer.Promote || old.Promote
		}
	}
	if len(next.Seats) >= maxMembers {
		reply.Refusal = fmt.Sprintf("the quorum has %d members, which is the limit", maxMembers)
		return nil
	}
	return d.change(next.with(newcomer), newcomer.Member, "it joins as a learner")
}

// reconcile proposes the next change that the members need, if any.
func (d *driver) reconcile() error {
	current := d.store.roster
	for _, s := range current.Seats {
		if !d.mayChange() {
			return nil
		}
		if err := d.reconcileSeat(s); err != nil {
			return err
		}
	}
	if !current.Founding || !d.mayChange() {
		return nil
	}
	if s, lacks := current.find(func(s seat) bool { return s.Voter && d.match(s.RaftID) == 0 }); lacks {
		d.waiting = fmt.Sprintf("the founding ends once node %d at %s has the log", s.NodeID, s.Address)
		return nil
	}
	current.Founding = false
	return d.change(current, d.self(), "all founders have the log")
}

func (d *driver) reconcileSeat(s seat) error {
	current := d.store.roster
	old, replaces := d.namesake(s.Member, true)
	switch member, _ := d.member(s.RaftID); {
	case member.Address != s.Address:
		s.Address = member.Address
		return d.change(current.with(s), s.Member, "it has a new address")
	case s.Voter:
		return nil
	case d.silentFor(s.RaftID, learnerLifetime):
		return d.change(current.without(s.RaftID), s.Member, "a silent learner is forgotten")
	case replaces && d.heardWithin(old.RaftID, aliveWindow):
		return d.change(current.without(s.RaftID), s.Member, "a learner leaves, since the voter with its node id is back")
	case !s.Promote || !d.caughtUp(s.RaftID):
		return nil
	case !replaces:
		return d.promote(s)
	case d.silentFor(old.RaftID, aliveWindow):
		return d.change(current.without(old.RaftID), old.Member, "a voter gives way to its node's new directory")
	}
	return nil
}

func (d *driver) promote(s seat) error {
	s.Voter, s.Promote = true, false
	return d.change(d.store.roster.with(s), s.Member, "a learner becomes a voter")
}

// A voterChange is one call of AddVoter or RemoveVoter, which the driver advances until it is over.
type voterChange struct {
	nodeID      int32
	directoryID uuid.UUID
	add         bool
	proposedIn  uint64 // the term
}

func (c *voterChange) names(s seat) bool {
	return s.NodeID == c.nodeID && (c.directoryID.IsZero() || s.DirectoryID == c.directoryID)
}

// The zero outcome is success.
type outcome struct {
	awaited string
	refusal error
}

func (d *driver) advance(c *voterChange) outcome {
	switch {
	case !d.reign.resigned.IsZero():
		return outcome{awaited: "another voter to take the lead"}
	case !d.reign.announced || c.proposedIn != 0 && c.proposedIn != d.reign.term:
		return outcome{refusal: ErrNotLeader}
	case d.reign.changing:
		return outcome{awaited: "a change of members to commit"}
	case c.proposedIn != 0:
		return outcome{}
	case c.add:
		return d.addVoter(c)
	default:
		return d.removeVoter(c)
	}
}

func about(err error, nodeID int32, directoryID uuid.UUID) error {
	return fmt.Errorf("%w: node %d with directory %s", err, nodeID, directoryID)
}

func (d *driver) addVoter(c *voterChange) outcome {
	if voter, ok := d.namesake(Member{NodeID: c.nodeID}, true); ok {
		return outcome{refusal: about(ErrDuplicateVoter, c.nodeID, voter.DirectoryID)}
	}
	learner, ok := d.store.roster.find(c.names)
	if !ok {
		return outcome{awaited: fmt.Sprintf("node %d to join with directory %s", c.nodeID, c.directoryID)}
	}
	if !d.caughtUp(learner.RaftID) {
		return outcome{awaited: fmt.Sprintf("node %d to catch up", c.nodeID)}
	}
	return d.proposed(c, d.promote(learner))
}

func (d *driver) removeVoter(c *voterChange) outcome {
	voter, ok := d.store.roster.find(func(s seat) bool { return s.Voter && c.names(s) })
	if !ok {
		return outcome{refusal: about(ErrVoterNotFound, c.nodeID, c.directoryID)}
	}
	voter.Voter = false
	next, live := d.store.roster.with(voter), 0
	for _, id := range next.voters() {
		if !d.silentFor(id, aliveWindow) {
			live++
		}
	}
	if left := len(next.voters()); live <= left/2 {
		return outcome{refusal: fmt.Errorf("%w: %d voters would be left, %d of them alive", ErrQuorumAtRisk, left, live)}
	}
	if voter.RaftID == d.identity.RaftID {
		// Removed as the leader, it could be left with the longest log and no right to stand.
		d.resign("it is to be removed")
		return outcome{awaited: "another voter to take the lead"}
	}
	return d.proposed(c, d.change(next, voter.Member, "a voter becomes a learner"))
}

func (d *driver) proposed(c *voterChange, err error) outcome {
	if err != nil {
		return outcome{refusal: err}
	}
	c.proposedIn = d.reign.term
	return d.advance(c)
}
