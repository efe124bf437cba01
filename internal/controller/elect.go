package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// An election is the ground on which a leader was chosen, as the log words it.
type election string

const (
	inSyncElection     election = "an in-sync replica"
	preferredElection  election = "the preferred replica"
	eligibleElection   election = "an eligible leader replica"
	longestLogElection election = "the longest log after unclean stops"
	uncleanElection    election = "the best survivor, in an unclean election"
)

// elect finds a leader on the safest ground there is, or leaves the partition without one.
func (p *draft) elect() {
	p.Leader = meta.NoLeader
	usable := p.soundFirst(filter(p.Replicas, p.usable))
	if inSync := within(usable, p.ISR); len(inSync) > 0 {
		p.Leader, p.election = inSync[0], inSyncElection
		return
	}
	if eligible := within(usable, p.ELR); len(eligible) > 0 {
		p.leadAlone(eligible[0], eligibleElection)
		return
	}
	// Any last known member may be the only one that kept a record, so all must be heard. Other replicas that are
	// up compete too: a later log holds all that was committed in an earlier one.
	if len(p.ELR) == 0 && len(p.LastKnownELR) > 0 && len(without(p.LastKnownELR, usable...)) == 0 {
		p.electLongest(usable)
		return
	}
	if p.settings().UncleanElection {
		p.electUncleanly()
	}
}

// A deletion is that of a replica's records before an offset.
type deletion struct {
	broker int32
	before int64
}

// electLongest waits for a winner to make a deletion that it has missed, or those records would come back. An unclean
// election does not: a member that is down may be the one to show that nobody asked for it.
func (p *draft) electLongest(candidates []int32) {
	best, found := p.longestLog(candidates)
	if !found {
		return
	}
	winner := p.d.reports[p.id()][best]
	if before := min(p.lastKnownStart(), winner.End); winner.Deletes && winner.Start < before {
		p.awaited = deletion{best, before}
		return
	}
	p.leadAlone(best, longestLogElection)
}

// lastKnownStart is the lowest start among the last known members that have kept a log. Each has made every acknowledged
// deletion. A higher start may come from lost files or, after a recovery of the quorum, from before an unclean election.
func (p *draft) lastKnownStart() int64 {
	var starts []int64
	for _, id := range p.LastKnownELR {
		if r := p.d.reports[p.id()][id]; r.End > 0 {
			starts = append(starts, r.Start)
		}
	}
	if len(starts) == 0 {
		return 0
	}
	return slices.Min(starts)
}

func (p *draft) electUncleanly() bool {
	best, found := p.longestLog(filter(p.Replicas, p.usable))
	if found {
		p.ELR, p.LastKnownELR = nil, nil // Their logs may now differ from the leader's.
		p.leadAlone(best, uncleanElection)
	}
	return found
}

func (p *draft) leadAlone(id int32, ground election) {
	p.Leader, p.ISR, p.election = id, []int32{id}, ground
}

// longestLog compares the candidates once all have reported. A single one need not.
func (p *draft) longestLog(candidates []int32) (best int32, found bool) {
	if len(candidates) == 1 {
		return candidates[0], true
	}
	reports, knownEnd := p.d.reports[p.id()], int64(-1)
	for _, id := range within(candidates, p.LastKnownELR) {
		knownEnd = max(knownEnd, reports[id].End)
	}
	var longest report
	for _, id := range candidates {
		r, reported := reports[id]
		// A log stands still only within one run of its broker and one spell without a leader.
		if !reported || r.brokerEpoch != p.d.broker(id).Epoch || r.LeaderEpoch != p.LeaderEpoch {
			return 0, false
		}
		// A last known member has all that was committed below its end. So another replica can add something only past
		// that, whatever its epoch, which no checksum covers.
		if r.End <= knownEnd && !slices.Contains(p.LastKnownELR, id) {
			continue
		}
		if r.LastEpoch > p.LeaderEpoch { // No leader has had that epoch, so it has rotted.
			r.LastEpoch = -1
		}
		// Of two that hold the same, one may have been away while records were deleted.
		if !found || cmp.Or(
			cmp.Compare(r.LastEpoch, longest.LastEpoch), cmp.Compare(r.End, longest.End), cmp.Compare(r.Start, longest.Start),
		) > 0 {
			best, longest, found = id, r, true
		}
	}
	return best, found
}

func (p *draft) electPreferred() bool {
	preferred := p.Replicas[0]
	if p.Leader == preferred || !slices.Contains(p.ISR, preferred) || !p.usable(preferred) || !p.isSound(preferred) {
		return false
	}
	p.Leader, p.election = preferred, preferredElection
	return true
}

// rebalance gives each partition back to its preferred leader, where that is in sync.
func (d *decision) rebalance() { d.sweep("automatic leader rebalancing", (*draft).electPreferred) }

func (d *decision) electLeader(name peer.TopicPartition, unclean bool) error {
	p, err := d.named(name)
	switch {
	case err != nil:
		return err
	case unclean && p.hasLeader():
		return wire.Errorf(kerr.ElectionNotNeeded, "The partition has a leader, broker %d.", p.Leader)
	case unclean && !p.electUncleanly():
		return p.noSurvivor()
	case !unclean && p.Leader == p.Replicas[0]:
		return wire.Errorf(kerr.ElectionNotNeeded, "The preferred replica, broker %d, leads already.", p.Leader)
	case !unclean && !p.isSound(p.Replicas[0]):
		return wire.Errorf(kerr.PreferredLeaderNotAvailable, "The preferred replica, broker %d, is damaged.", p.Replicas[0])
	case !unclean && !p.electPreferred():
		return wire.Errorf(kerr.PreferredLeaderNotAvailable,
			"The preferred replica, broker %d, is not in the ISR %v.", p.Replicas[0], p.ISR)
	}
	p.save("an election was requested")
	return nil
}

func (p *draft) noSurvivor() error {
	if usable := filter(p.Replicas, p.usable); len(usable) > 0 {
		return wire.Errorf(kerr.EligibleLeadersNotAvailable,
			"Brokers %v have not all reported their logs yet; try again in a second.", usable)
	}
	return wire.Errorf(kerr.EligibleLeadersNotAvailable, "None of the replicas %v is up with a working log.", p.Replicas)
}
