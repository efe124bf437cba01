package controller

import (
	"slices"
	"time"
)

// damageMemory is how long a report of damage counts. Brokers repeat it every second.
const damageMemory = 5 * time.Second

func (r report) tellsOfDamage(now time.Time) bool {
	return r.Damaged && now.Sub(r.heard) < damageMemory
}

// isSound reports whether a replica is not known to be damaged.
func (p *draft) isSound(id int32) bool { return !p.d.reports[p.id()][id].tellsOfDamage(p.d.now) }

// soundFirst orders candidates for an election. One with damage is better than none.
func (p *draft) soundFirst(candidates []int32) []int32 {
	sound := filter(candidates, p.isSound)
	return slices.Concat(sound, without(candidates, sound...))
}

// relieve takes a damaged replica offline if the partition can spare it, so that it may be copied again. Otherwise
// the rest of its records still count, and it only stops leading if a sound replica can.
func (p *draft) relieve(id int32) {
	fit := func(ids []int32) []int32 { return filter(filter(within(p.Replicas, ids), p.usable), p.isSound) }
	inSync, eligible := fit(p.ISR), fit(p.ELR)
	counts := slices.Contains(p.ISR, id) || slices.Contains(p.ELR, id)
	switch {
	case len(inSync) >= int(p.MinISR) || len(inSync) > 0 && !counts:
		p.takeOffline(id)
	case len(inSync) == 0 && slices.Contains(p.Offline, id): // nobody is left to copy, so it must keep what it has
		p.readmit(id)
	case p.Leader != id:
	case len(inSync) > 0:
		p.Leader, p.election = inSync[0], inSyncElection
	case len(p.ISR) == 1 && len(eligible) > 0: // its followers may be stuck at damage that was never committed
		p.leave(id)
		p.leadAlone(eligible[0], eligibleElection)
	}
}

func (p *draft) takeOffline(id int32) {
	p.doubt(id)
	p.Offline = with(p.Offline, id)
}

// readmit lets a replica follow again. Its log may now be empty, so the leader must forget how far it had got.
func (p *draft) readmit(id int32) {
	if slices.Contains(p.Offline, id) {
		p.Offline, p.newEpoch = without(p.Offline, id), true
	}
}
