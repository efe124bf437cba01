package raft

import (
	"math/rand/v2"
	"slices"
	"time"

	etcd "go.etcd.io/raft/v3"
)

const (
	tickInterval  = 100 * time.Millisecond
	electionTicks = 10
	// suspectTicks of silence make a follower knock, to learn whether the leader's process is gone.
	suspectTicks = 3
	// rankTicks lie between the turns of two voters to stand for election.
	rankTicks = 2
	// retryTicks, and up to as many again, lie between pre-votes that came to nothing.
	retryTicks = 3
)

// timers decide when to stand for election. Raft's own would take one to two election timeouts, so only a leader's
// ticks reach it. They count ticks, not time, so that a pause of this process is not held against the leader.
type timers struct {
	ticker *time.Ticker
	// silence counts ticks since the leader was heard, and patience those left before this node stands.
	silence, patience int
	// These are as last observed.
	term, vote, leader uint64
}

// setTicking returns the ticks. A lone leader has nobody to time out on, and needs none.
func (t *timers) setTicking(on bool) <-chan time.Time {
	switch {
	case on && t.ticker == nil:
		t.ticker = time.NewTicker(tickInterval)
	case !on && t.ticker != nil:
		t.ticker.Stop()
		t.ticker = nil
	}
	if !on {
		return nil
	}
	return t.ticker.C
}

func (d *driver) tick() error {
	d.forgetStrangers()
	if d.reign.term != 0 {
		return d.tickLeader()
	}
	if d.silence++; d.silence >= electionTicks {
		if err := d.raw.ForgetLeader(); err != nil {
			return err
		}
	}
	if d.leader == etcd.None || d.silence >= suspectTicks {
		d.knock()
	}
	if d.writer.done != nil { // a vote may be on its way to the disk, and a node whose disk hangs must not lead
		return nil
	}
	if d.patience--; d.patience <= 0 {
		return d.campaign()
	}
	return nil
}

func (d *driver) campaign() error {
	d.patience = retryTicks + rand.IntN(retryTicks)
	if self, _ := d.store.roster.seat(d.identity.RaftID); !self.Voter {
		return nil
	}
	return d.raw.Campaign()
}

// rank is this node's turn among the voters that could succeed the leader. Taking turns avoids split votes.
func (d *driver) rank() int {
	others := slices.DeleteFunc(d.store.roster.voters(), func(id uint64) bool { return id == d.leader })
	return max(0, slices.Index(others, d.identity.RaftID))
}

// heardLeader waits one tick more than the others need to give up on the leader too.
func (d *driver) heardLeader() {
	d.silence, d.patience = 0, electionTicks+1+rankTicks*d.rank()
	d.search = search{knocking: d.search.knocking}
	d.waiting = ""
}

// leaderIsGone cuts the wait short. It takes a majority that has seen the same to elect another.
func (d *driver) leaderIsGone() error {
	d.patience = min(d.patience, 2+rankTicks*d.rank())
	return d.raw.ForgetLeader()
}

// observe reacts to changes of raft's term, vote and leader. It runs before anything is applied.
func (d *driver) observe() {
	status := d.raw.BasicStatus()
	leads := status.RaftState == etcd.StateLeader
	if d.reign.term != 0 && (!leads || status.GetTerm() != d.reign.term) {
		d.follow()
		d.reign = reign{}
	}
	if status.GetTerm() != d.term || status.GetVote() != d.vote {
		if d.term != 0 && status.Lead == etcd.None { // an election is under way
			d.patience = electionTicks + rand.IntN(electionTicks/2)
		}
		d.term, d.vote = status.GetTerm(), status.GetVote()
	}
	if status.Lead != d.leader {
		d.logLeader(status.Lead)
		d.leader = status.Lead
	}
	if leads && d.reign.term == 0 {
		d.reign = reign{term: d.term, since: time.Now()}
		d.heardLeader()
	}
}

func (d *driver) logLeader(next uint64) {
	if d.alone() {
		return
	}
	if leader, ok := d.member(next); ok {
		d.Logger.Info("The metadata quorum has a leader", "leader", leader.NodeID, "term", d.term)
		return
	}
	reason := "an election has begun"
	switch {
	case d.leader == d.identity.RaftID:
		reason = "this node handed over, or does not hear from most voters"
	case d.silence >= electionTicks:
		reason = "it is silent"
	case d.silence >= suspectTicks:
		reason = "it is silent and refuses connections"
	}
	lost, _ := d.member(d.leader)
	d.Logger.Info("The metadata quorum has lost its leader", "leader", lost.NodeID, "term", d.term, "reason", reason)
}
