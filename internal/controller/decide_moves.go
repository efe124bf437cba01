package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

func (d *decision) reassign(move peer.Move, allowFactorChange bool) error {
	p, err := d.named(move.TopicPartition)
	if err != nil {
		return err
	}
	reason := "a reassignment was requested"
	if move.Target == nil {
		reason, err = "its reassignment was cancelled", p.cancelMove()
	} else {
		err = p.startMove(move.Target, allowFactorChange)
	}
	if err == nil {
		p.topic = d.stopGrowth(p.topic)
		p.save(reason)
	}
	return err
}

// startMove replaces any move under way. What that one added is kept until this one ends, as it may be in the ISR.
func (p *draft) startMove(target []int32, allowFactorChange bool) error {
	if err := p.d.checkReplicas(target, p.Replicas); err != nil {
		return err
	}
	if factor := len(p.Replicas) - len(p.Removing); !allowFactorChange && len(target) != factor {
		return wire.Errorf(kerr.InvalidReplicationFactor,
			"The move would change the replication factor from %d to %d, which the request forbids.", factor, len(target))
	}
	p.moveTo(target)
	return nil
}

func (p *draft) moveTo(target []int32) {
	p.Adding = without(target, without(p.Replicas, p.Adding...)...)
	p.Removing = without(p.Replicas, target...)
	p.Replicas = slices.Concat(target, p.Removing)
}

func (p *draft) cancelMove() error {
	if !p.Reassigning() {
		return wire.Errorf(kerr.NoReassignmentInProgress, "The partition is not being reassigned.")
	}
	complete := slices.Concat(p.ISR, p.ELR)
	if len(complete) == 0 {
		complete = p.LastKnownELR
	}
	left := without(complete, p.Adding...)
	if len(left) < len(complete) && len(left) < int(p.MinISR) && !p.settings().UncleanElection {
		return wire.Errorf(kerr.InvalidReplicaAssignment,
			"Cancelling would leave the committed records on brokers %v alone, fewer than the minimum ISR of %d. "+
				"Wait for the original replicas, or reassign the partition instead.", left, p.MinISR)
	}
	p.keepOnly(without(p.Replicas, p.Adding...))
	return nil
}

// finishMove lets the old replicas go once the new ones can keep the promise of min.insync.replicas without them.
func (p *draft) finishMove() {
	if !p.Reassigning() || len(without(p.Adding, p.ISR...)) > 0 {
		return
	}
	target := without(p.Replicas, p.Removing...)
	if len(filter(within(target, p.ISR), p.usable)) >= int(minISR(p.settings(), len(target))) {
		p.keepOnly(target)
		if isGrowing(p.topic) {
			p.electPreferred()
		}
	}
}
