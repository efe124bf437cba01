package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// place makes new partitions, whose leaders take turns around the brokers.
func (d *decision) place(count, factor int) ([]meta.Partition, error) {
	brokers := d.image().Brokers()
	if factor > len(brokers) {
		return nil, wire.Errorf(kerr.InvalidReplicationFactor,
			"A replication factor of %d cannot be reached: only %d broker(s) are registered.", factor, len(brokers))
	}
	if err := d.checkRoom(count); err != nil {
		return nil, err
	}
	ring := make([]int32, len(brokers)+factor)
	for i := range ring {
		ring[i] = brokers[i%len(brokers)].ID
	}
	partitions := make([]meta.Partition, count)
	for i := range partitions {
		first := (d.image().PartitionCount() + i) % len(brokers)
		partitions[i] = newPartition(ring[first : first+factor : first+factor])
	}
	return partitions, nil
}

// assign makes new partitions on the replicas that a client chose.
func (d *decision) assign(assignment [][]int32, factor int) ([]meta.Partition, error) {
	partitions := make([]meta.Partition, len(assignment))
	for i, replicas := range assignment {
		if err := d.checkReplicas(replicas, factor); err != nil {
			return nil, err
		}
		partitions[i] = newPartition(replicas)
	}
	return partitions, d.checkRoom(len(partitions))
}

func newPartition(replicas []int32) meta.Partition {
	return meta.Partition{Leader: replicas[0], Replicas: replicas, ISR: replicas}
}

func (d *decision) checkRoom(count int) error {
	if have := d.image().PartitionCount(); count > d.settings.Broker.MaxPartitions-have {
		return wire.Errorf(kerr.PolicyViolation,
			"The cluster has %d partition(s), and %d more would pass klamm.max.partitions, which is %d.",
			have, count, d.settings.Broker.MaxPartitions)
	}
	return nil
}

func (d *decision) checkReplicas(replicas []int32, factor int) error {
	if len(replicas) == 0 {
		return badAssignment("gives a partition no replicas.")
	}
	for i, id := range replicas {
		if d.image().Broker(id) == nil {
			return badAssignment("names broker %d, which is not registered.", id)
		}
		if slices.Contains(replicas[:i], id) {
			return badAssignment("names broker %d twice for one partition.", id)
		}
	}
	if len(replicas) != factor {
		return badAssignment("gives a partition %d replica(s), but the topic's first has %d.", len(replicas), factor)
	}
	return nil
}

func inPartitionOrder(assignments []peer.Assignment) ([][]int32, error) {
	replicas := make([][]int32, len(assignments))
	seen := make([]bool, len(assignments))
	for _, a := range assignments {
		if a.Partition < 0 || int(a.Partition) >= len(assignments) {
			return nil, badAssignment("names partition %d; partitions are numbered from 0 without gaps.", a.Partition)
		}
		if seen[a.Partition] {
			return nil, badAssignment("names partition %d twice.", a.Partition)
		}
		replicas[a.Partition], seen[a.Partition] = a.Replicas, true
	}
	return replicas, nil
}

func badAssignment(format string, args ...any) error {
	return wire.Errorf(kerr.InvalidReplicaAssignment, "The manual assignment "+format, args...)
}
