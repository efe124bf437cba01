package replica

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
)

// progress is what a leader knows of a follower, in this leader epoch. The partition's mu guards it.
type progress struct {
	id  int32
	run int64
	// position is -1 throughout until the follower has subscribed.
	position
	cleaned      int64
	subscription *subscription

	inISR bool
	// proposed says that the controller may have put the follower in the ISR, though the metadata does not show it yet.
	proposed bool
	joining  int
	// goal is the high watermark at the last review.
	goal int64

	// Time is counted in reviews, so that a leader that was itself paused blames nobody.
	target, seen                 int64
	behind, sinceTarget, stalled time.Duration
}

// position is how far a replica's log reaches.
type position struct {
	start, synced, end int64
}

// proposal is a change of the ISR that has been, or is about to be, sent. It ends only with a later partition epoch,
// since no reply can rule out that an earlier attempt is still on its way.
type proposal struct {
	change   peer.ISRChange
	accepted bool
}

func (f *progress) reached(r *role) int64 {
	if r.syncedOnly {
		return f.synced
	}
	return f.end
}

// The methods from here on are called with mu held, unless they take it.

func (p *Partition) follower(id int32) *progress {
	if i := slices.IndexFunc(p.followers, func(f *progress) bool { return f.id == id }); i >= 0 {
		return p.followers[i]
	}
	return nil
}

func (p *Partition) dismissFollowers() {
	p.markFollowers() // their feeds find that the epoch is over
	p.followers, p.proposal = nil, nil
}

func (p *Partition) enrolFollowers(r *role) {
	settled := p.proposal != nil && p.proposal.change.Epoch != r.Epoch
	if settled {
		p.proposal = nil
	}
	p.followers = slices.DeleteFunc(p.followers, func(f *progress) bool { return !slices.Contains(r.Replicas, f.id) })
	for _, id := range r.Replicas {
		if id == r.Leader {
			continue
		}
		f, inISR := p.follower(id), slices.Contains(r.ISR, id)
		switch {
		case f == nil:
			f = &progress{id: id, run: -1, position: position{-1, -1, -1}, goal: math.MaxInt64}
			p.followers = append(p.followers, f)
		case inISR && !f.inISR:
			p.manager.counts.isrExpands.Add(1)
			f.behind, f.sinceTarget, f.stalled = 0, 0, 0
		case f.inISR && !inISR:
			p.manager.counts.isrShrinks.Add(1)
		}
		f.inISR, f.proposed = inISR, f.proposed && !settled
	}
}

func (p *Partition) markFollowers() {
	p.stir()
	for _, f := range p.followers {
		if f.subscription != nil {
			f.subscription.watch.mark()
		}
	}
}

// acknowledge takes a follower's report of its log.
func (p *Partition) acknowledge(s *subscription, reported position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := s.follower; f.subscription == s && p.leadsUnder(s.leaderEpoch) {
		deleted := reported.start > f.start
		f.position = position{max(f.start, reported.start), max(f.synced, reported.synced), max(f.end, reported.end)}
		p.considerJoining(f)
		p.advance(deleted)
	}
}

// considerJoining proposes a follower that has all that was ever committed, and lacks all that was deleted.
func (p *Partition) considerJoining(f *progress) {
	if f.inISR || p.proposal != nil || f.subscription == nil {
		return
	}
	r, broker := p.role.Load(), p.manager.image.Load().Broker(f.id)
	reached := f.reached(r)
	if reached < r.epochStart || f.start < p.Log().Start() || slices.Contains(r.Offline, f.id) ||
		broker == nil || broker.Epoch != f.run || broker.Fenced || broker.Stopping {
		return
	}
	switch {
	case f.stalled > 0 && reached == f.seen: // it has only reached a high watermark that it held back itself
	case reached >= p.HighWatermark():
		f.proposed, f.joining = true, 0
		p.propose(r, append(members(r.ISR), peer.Run{ID: f.id, Epoch: f.run}), fmt.Sprintf("broker %d has caught up", f.id))
	case reached >= f.goal && f.joining == 0:
		f.joining = joinReviews
	}
}

func members(isr []int32) (runs []peer.Run) {
	for _, id := range isr {
		runs = append(runs, peer.Run{ID: id, Epoch: -1})
	}
	return runs
}

func (p *Partition) propose(r *role, isr []peer.Run, reason string) {
	p.proposal = &proposal{change: peer.ISRChange{
		PartitionID: p.id, LeaderEpoch: r.LeaderEpoch, Epoch: r.Epoch, ISR: isr, Reason: reason,
	}}
	p.manager.proposing.set(p, true)
}

// resolve takes the controller's answer. After a refusal the leader asks for the ISR as it stands, only to raise the
// partition epoch.
func (p *Partition) resolve(sent *proposal, refusal error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proposal != sent {
		return
	}
	if sent.accepted = refusal == nil; !sent.accepted {
		p.proposal = &proposal{change: sent.change}
		p.proposal.change.ISR, p.proposal.change.Reason = members(p.role.Load().ISR), "a refused change is withdrawn"
	}
}
