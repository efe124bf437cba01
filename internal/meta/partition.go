package meta

import (
	"slices"

	"github.com/klamm-io/klamm/internal/meta/record"
)

// NoLeader is the leader of a partition that has none.
const NoLeader int32 = -1

// Partition says where a partition lives and who leads it. Its ISR is empty exactly when it has no leader.
type Partition struct {
	// LeaderEpoch rises with every change of leader, every restart of the leader and every removal of a replica.
	Leader, LeaderEpoch int32
	// Epoch rises with every change of anything here.
	Epoch int32
	// MinISR is min.insync.replicas, or the replication factor if that is lower. It is kept here so that the leader
	// and the controller agree on when the high watermark stands still.
	MinISR int32

	// Replicas starts with the preferred leader. During a move it is the target, followed by Removing.
	Replicas, ISR []int32
	// ELR is the replicas that left an ISR which was then under MinISR, and so still hold all that is committed.
	ELR []int32
	// LastKnownELR is those that would be in the ELR, had they not stopped uncleanly or failed.
	LastKnownELR     []int32
	Adding, Removing []int32
	// Offline is the replicas whose log has failed or is damaged, until it is repaired or their broker registers again.
	Offline []int32
}

// Reassigning reports whether a move is under way.
func (p *Partition) Reassigning() bool { return len(p.Adding)+len(p.Removing) > 0 }

// IsSole reports whether the broker holds the partition's only replica.
func (p *Partition) IsSole(broker int32) bool { return len(p.Replicas) == 1 && p.Replicas[0] == broker }

// Equal reports whether two states are the same in every field.
func (p Partition) Equal(q Partition) bool {
	return p.Leader == q.Leader && p.LeaderEpoch == q.LeaderEpoch && p.Epoch == q.Epoch && p.MinISR == q.MinISR &&
		slices.Equal(p.Replicas, q.Replicas) && slices.Equal(p.ISR, q.ISR) &&
		slices.Equal(p.ELR, q.ELR) && slices.Equal(p.LastKnownELR, q.LastKnownELR) &&
		slices.Equal(p.Adding, q.Adding) && slices.Equal(p.Removing, q.Removing) && slices.Equal(p.Offline, q.Offline)
}

// afterSole is the state of a partition with one replica after an event of its broker. Stored logs depend on it, so
// its rules can never change.
func (p *Partition) afterSole(event record.SoleReplicas_Event) (next Partition, changed bool) {
	next, sole := *p, p.Replicas
	switch {
	case event == record.SoleReplicas_UNFENCED:
		if len(p.Offline) == 0 {
			next.Leader, next.ISR, next.ELR, next.LastKnownELR = sole[0], sole, nil, nil
		}
	case event == record.SoleReplicas_RESTARTED_UNCLEAN:
		next.Leader, next.ISR, next.ELR, next.LastKnownELR = NoLeader, nil, nil, sole
	case p.Leader != NoLeader:
		next.Leader, next.ISR, next.ELR = NoLeader, nil, sole
	}
	if event == record.SoleReplicas_RESTARTED_CLEAN || event == record.SoleReplicas_RESTARTED_UNCLEAN {
		next.Offline = nil
	}
	if next.Equal(*p) {
		return next, false
	}
	if next.Leader != p.Leader {
		next.LeaderEpoch++
	}
	next.Epoch++
	return next, true
}

func (p *Partition) emptyRun(first int32) *record.PartitionRun {
	return &record.PartitionRun{
		First: first, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Epoch: p.Epoch, MinIsr: p.MinISR,
		Replicas: p.Replicas, Isr: p.ISR, Elr: p.ELR, LastKnownElr: p.LastKnownELR,
		Adding: p.Adding, Removing: p.Removing, Offline: p.Offline,
	}
}

func partitionOf(r *record.PartitionRun) Partition {
	return Partition{
		Leader: r.GetLeader(), LeaderEpoch: r.GetLeaderEpoch(), Epoch: r.GetEpoch(), MinISR: r.GetMinIsr(),
		Replicas: r.GetReplicas(), ISR: r.GetIsr(), ELR: r.GetElr(), LastKnownELR: r.GetLastKnownElr(),
		Adding: r.GetAdding(), Removing: r.GetRemoving(), Offline: r.GetOffline(),
	}
}
