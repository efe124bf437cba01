package peer

import "github.com/klamm-io/klamm/internal/uuid"

// PartitionID names a partition between nodes.
type PartitionID struct {
	Topic     uuid.UUID
	Partition int32
}

// ISRChange is a leader's proposal. It is made only if the partition still has both epochs, and each new member is
// that run of its broker, unfenced, not stopping and not offline (else INELIGIBLE_REPLICA).
type ISRChange struct {
	PartitionID
	LeaderEpoch, Epoch int32
	ISR                []Run // with epoch -1 for a member that is in the ISR already
	Reason             string
}

// LogReport is the state of one log of a broker.
type LogReport struct {
	PartitionID
	LeaderEpoch int32 // of the partition's state that the broker saw
	Failed      bool
	LastEpoch   int32 // of the last batch, or -1 if there is none
	End         int64
	Start       int64 `json:",omitempty" since:"2"`
	// Damaged says that the log works, but some of its records have rotted. A controller may ignore it.
	Damaged bool `json:",omitempty" since:"4"`
	// Repaired says that a replica which the metadata has as offline is sound again. A controller may ignore it too.
	Repaired bool `json:",omitempty" since:"4"`
	// Deletes says that the broker would make a missed deletion in this log, so that an election can wait for it.
	Deletes bool `json:",omitempty" since:"4"`
}

// ReportReply answers a broker's reports.
type ReportReply struct {
	Missed []MissedDeletion `json:",omitempty" since:"4"`
}

// MissedDeletion is what a replica must delete before it can be elected. It holds while the partition has that epoch.
type MissedDeletion struct {
	PartitionID
	LeaderEpoch int32
	Before      int64
}

// ReadStretch goes from a replica that has found damage to another. The answer is that one's batches from one offset to
// the other, or as many of them as are sound. A release that lacks the call counts as a replica that lacks the batches.
const ReadStretch BrokerMethod[Stretch, []byte] = "ReadStretch"

// Stretch is some whole batches of a partition.
type Stretch struct {
	PartitionID
	From, To int64
}

// TopicPartition names a partition as clients do.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// Move asks for a partition's replicas to become the target.
type Move struct {
	TopicPartition
	Target []int32 // nil cancels the move under way
}
