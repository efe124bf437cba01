package controller

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// damageMemory is how long a report of damage counts. Brokers repeat it every second.
const damageMemory = 5 * time.Second

// reports is what brokers have said of their logs that are damaged or have no leader, by broker. They repeat it every
// second, so it is kept in memory only.
type reports map[peer.PartitionID]map[int32]report

type report struct {
	peer.LogReport
	brokerEpoch int64
	heard       time.Time
}

func (r report) tellsOfDamage(now time.Time) bool {
	return r.Damaged && now.Sub(r.heard) < damageMemory
}

// prune drops the reports that can no longer count.
func (r reports) prune(image *meta.Image, now time.Time) {
	for id, byBroker := range r {
		if topic := image.TopicByID(id.Topic); topic == nil || topic.Partitions[id.Partition].Leader != meta.NoLeader {
			maps.DeleteFunc(byBroker, func(_ int32, r report) bool { return !r.tellsOfDamage(now) })
		}
		if len(byBroker) == 0 {
			delete(r, id)
		}
	}
}

func (d *decision) hear(run peer.Run, log peer.LogReport) {
	if d.reports[log.PartitionID] == nil {
		d.reports[log.PartitionID] = map[int32]report{}
	}
	d.reports[log.PartitionID][run.ID] = report{log, run.Epoch, d.now}
}

func (d *decision) reportLogs(run peer.Run, logs []peer.LogReport) (missed []peer.MissedDeletion, err error) {
	if _, err := currentRun(d.image(), run); err != nil {
		return nil, err
	}
	failed, reported := fmt.Sprintf("its log on broker %d failed", run.ID), "its replicas have reported their logs"
	for _, log := range logs {
		p, err := d.identified(log.PartitionID)
		switch {
		case err != nil || !slices.Contains(p.Replicas, run.ID): // The broker has yet to learn of a removal.
		case log.Failed:
			p.takeOffline(run.ID)
			p.save(failed)
		case log.Damaged:
			d.hear(run, log)
			p.relieve(run.ID)
			p.save(fmt.Sprintf("its log on broker %d is damaged", run.ID))
		case log.LeaderEpoch != p.LeaderEpoch:
		case log.Repaired:
			delete(d.reports[log.PartitionID], run.ID)
			p.readmit(run.ID)
			p.save(fmt.Sprintf("its log on broker %d has been repaired", run.ID))
		case !p.hasLeader():
			d.hear(run, log)
			p.save(reported)
		}
		if err == nil && p.awaited.broker == run.ID && p.awaited.before > 0 {
			missed = append(missed, peer.MissedDeletion{PartitionID: p.id(), LeaderEpoch: p.LeaderEpoch, Before: p.awaited.before})
		}
	}
	return missed, nil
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
	// An eligible replica counts until all others are in sync: more cannot be waited for, and it may be unable to follow.
	counts := slices.Contains(p.ISR, id) || slices.Contains(p.ELR, id) && len(inSync) < len(p.Replicas)-1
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
