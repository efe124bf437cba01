package peer

import (
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	// Enlist goes from a partition's leader to a transaction's coordinator. It answers, for each partition, whether
	// that is in the open transaction.
	Enlist BrokerMethod[Enlistment, []bool] = "Enlist"
	// WriteMarkers goes from a coordinator to the leader of some partitions. It answers with Kafka's code for each.
	WriteMarkers BrokerMethod[Markers, []int16] = "WriteMarkers"
)

// Enlistment asks whether partitions are in a producer's transaction, or adds them to it.
type Enlistment struct {
	TransactionalID []byte // not a string, since JSON would change one that is not UTF-8
	Producer        batch.Producer
	Partitions      []TopicPartition
	// Topics are the ids of the topics meant, since a name can stand for another topic at the coordinator.
	Topics []uuid.UUID
	Add    bool
	// HoldMillis is how long to wait for the last transaction to complete.
	HoldMillis int64
}

// Markers ends one transaction in the partitions that one broker leads.
type Markers struct {
	Marker     batch.Marker
	Partitions []LedPartition
}

// LedPartition is a partition under the leader epoch that the sender knows.
type LedPartition struct {
	PartitionID
	LeaderEpoch int32
}
