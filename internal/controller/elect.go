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
		p.electLongest(usable, longestLogElection)
		return
	}
	if p.settings().UncleanElection {
		p.electUncleanly()
	}
}

func (p *draft) electUncleanly() bool {
	elected := p.electLongest(filter(p.Replicas, p.usable), uncleanElection)
	if elected {
		p.ELR, p.LastKnownELR = nil, nil // Their logs may now differ from the leader's.
	}
	return elected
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

// electLongest waits for a winner to make a deletion that it has missed, or those records would come back. Only a winner
// is told to, so that every member that will be heard has been.
func (p *draft) electLongest(candidates []int32, ground election) bool {
	best, found := p.longestLog(candidates)
	if !found {
		return false
	}
	if before := p.missedDeletion(best); before > 0 {
		winner := p.d.reports[p.id()][best]
		winner.mustDelete = before
		p.d.reports[p.id()][best] = winner
		return false
	}
	p.leadAlone(best, ground)
	return true
}

// missedDeletion returns the offset before which a replica that was away has yet to delete, or 0. Every last known member
// has made each acknowledged deletion, unless it was wiped. A higher start than theirs all may come from lost files or,
// after a recovery of the quorum, from before an unclean election.
func (p *draft) missedDeletion(id int32) (before int64) {
	reports := p.d.reports[p.id()]
	own := reports[id]
	if !own.Deletes || own.LeaderEpoch != p.LeaderEpoch || slices.Contains(p.LastKnownELR, id) || slices.Contains(p.ELR, id) {
		return 0
	}
	before, heard := own.End, false
	for _, member := range p.LastKnownELR {
		if r := reports[member]; r.End > 0 && r.LeaderEpoch == p.LeaderEpoch {
			before, heard = min(before, r.Start), true
		}
	}
	if !heard || before <= own.Start {
		return 0
	}
	return before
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
			"Brokers %v have yet to report their logs or to make a missed deletion; try again in a second.", usable)
	}
	return wire.Errorf(kerr.EligibleLeadersNotAvailable, "None of the replicas %v is up with a working log.", p.Replicas)
}
