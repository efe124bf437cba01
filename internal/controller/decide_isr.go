package controller

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// reports is what brokers have said of their logs that are damaged or have no leader, by broker. They repeat it every
// second, so it is kept in memory only.
type reports map[peer.PartitionID]map[int32]report

type report struct {
	peer.LogReport
	brokerEpoch int64
	heard       time.Time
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

func (d *decision) alterPartitions(leader peer.Run, changes []peer.ISRChange) ([]peer.Result, error) {
	if _, err := currentRun(d.image(), leader); err != nil {
		return nil, err
	}
	return each(changes, func(d *decision, change peer.ISRChange) peer.Result {
		return peer.Result{Err: d.alterPartition(leader.ID, change)}
	})(d)
}

func (d *decision) alterPartition(leader int32, change peer.ISRChange) error {
	p, err := d.identified(change.PartitionID)
	if err != nil {
		return err
	}
	isr := make([]int32, len(change.ISR))
	for i, member := range change.ISR {
		isr[i] = member.ID
	}
	if err := p.checkProposal(leader, change, isr); err != nil {
		return err
	}
	// A refusal raises the epoch too. Otherwise a delayed copy of the request could succeed once the replica is
	// eligible, when the leader no longer waits for it.
	p.touched = true
	if err = p.checkEligible(change.ISR); err == nil {
		for _, id := range without(p.ISR, isr...) {
			p.leave(id)
		}
		p.ISR = isr
	}
	p.save(change.Reason)
	return err
}

func (p *draft) checkProposal(leader int32, change peer.ISRChange, isr []int32) error {
	switch {
	case change.LeaderEpoch != p.LeaderEpoch:
		return wire.Errorf(kerr.FencedLeaderEpoch, "The leader epoch is %d, not %d.", p.LeaderEpoch, change.LeaderEpoch)
	case leader != p.Leader:
		return wire.Errorf(kerr.NotLeaderForPartition, "The leader is %d, not %d.", p.Leader, leader)
	case change.Epoch != p.Epoch:
		return wire.Errorf(kerr.InvalidUpdateVersion, "The partition epoch is %d, not %d.", p.Epoch, change.Epoch)
	case !slices.Contains(isr, leader) || len(within(p.Replicas, isr)) != len(isr):
		return wire.Errorf(kerr.InvalidRequest,
			"The ISR %v must hold leader %d and only replicas of %v, each once.", isr, leader, p.Replicas)
	}
	return nil
}

func (p *draft) checkEligible(isr []peer.Run) error {
	for _, member := range isr {
		switch {
		case slices.Contains(p.ISR, member.ID):
		case !p.usable(member.ID):
			return wire.Errorf(kerr.IneligibleReplica, "Broker %d is fenced or stopping, or its log has failed.", member.ID)
		case p.d.broker(member.ID).Epoch != member.Epoch:
			return wire.Errorf(kerr.IneligibleReplica, "Broker %d caught up under epoch %d, but now has epoch %d.",
				member.ID, member.Epoch, p.d.broker(member.ID).Epoch)
		}
	}
	return nil
}

func (d *decision) reportLogs(run peer.Run, logs []peer.LogReport) error {
	if _, err := currentRun(d.image(), run); err != nil {
		return err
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
	}
	return nil
}
