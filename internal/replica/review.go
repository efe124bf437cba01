package replica

import (
	"fmt"
	"slices"
	"time"
)

const (
	reviewInterval = 250 * time.Millisecond
	// joinReviews is for how many reviews the high watermark waits for a follower that has nearly caught up.
	// Without that, one could never reach a high watermark that only the leader holds back.
	joinReviews = 4
	// restReviews is after how many quiet reviews a partition gets no more until it is stirred. With fewer, one that is
	// written now and then would pay for coming back at every write.
	restReviews = 20
)

func (m *Manager) reviewFollowers() {
	for {
		partitions := m.reviewed.all()
		for _, p := range partitions {
			p.review()
		}
		var added <-chan struct{}
		next := time.After(reviewInterval)
		if len(partitions) == 0 {
			added, next = m.reviewed.grown, nil
		}
		select {
		case <-m.stopping.Done():
			return
		case <-added:
		case <-next:
		}
	}
}

// review drops the followers that have fallen behind, and takes back those that have caught up.
func (p *Partition) review() {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, limits := p.role.Load(), p.manager.replication()
	kept, reason, connected, quiet := r.ISR, "", false, p.proposal == nil
	for _, f := range p.followers {
		reached, end := f.reached(r), p.Log().End()
		f.age(reached, end)
		quiet = quiet && f.inISR && f.subscription != nil && reached >= end
		if f.inISR && (f.stalled > limits.StallTime || f.behind > limits.LagTime) {
			kept = slices.DeleteFunc(slices.Clone(kept), func(id int32) bool { return id == f.id })
			reason = fmt.Sprintf("broker %d has been behind for %v and has made no progress for %v", f.id, f.behind, f.stalled)
		}
		p.considerJoining(f)
		f.goal, f.joining, connected = p.HighWatermark(), max(0, f.joining-1), connected || f.subscription != nil
	}
	switch {
	case p.proposal != nil:
		p.manager.proposing.set(p, !p.proposal.accepted)
	case reason != "":
		p.propose(r, members(kept), reason)
	}
	cutOff := p.manager.isolated.Load() && !connected && len(r.ISR) > 1 || p.resuming > 0
	p.advance(p.cutOff.Swap(cutOff) != cutOff)
	if quiet {
		p.quietReviews++
		if p.quietReviews >= restReviews {
			p.manager.reviewed.set(p, false)
		}
	}
}

// stir follows whatever can end a partition's quiet: an append, a new role, or a subscription's start or end. The
// caller holds mu.
func (p *Partition) stir() {
	if p.quietReviews >= restReviews {
		p.manager.reviewed.set(p, true)
	}
	p.quietReviews = 0
}

// age counts one review's time against a follower. It is behind since the last moment whose log end it has reached.
func (f *progress) age(reached, end int64) {
	f.behind, f.sinceTarget, f.stalled = f.behind+reviewInterval, f.sinceTarget+reviewInterval, f.stalled+reviewInterval
	switch {
	case reached >= end:
		f.behind, f.sinceTarget, f.target = 0, 0, end
	case reached >= f.target:
		f.behind, f.sinceTarget, f.target = f.sinceTarget, 0, end
	}
	if reached >= end || reached != f.seen {
		f.stalled, f.seen = 0, reached
	}
}
