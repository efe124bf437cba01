package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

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
