package controller

import "github.com/klamm-io/klamm/internal/meta"

// Stats is the figures behind Kafka's controller metrics, as of what this controller has applied.
type Stats struct {
	Active                       bool
	AppliedIndex                 uint64
	ActiveBrokers, FencedBrokers int
	Topics, Partitions           int
	OfflinePartitions            int // without a leader
	PreferredImbalance           int // partitions that their preferred replica does not lead
	// UncleanElections counts those that this process has decided.
	UncleanElections int64
}

// Stats visits every partition.
func (c *Controller) Stats() Stats {
	image := c.Image()
	stats := Stats{
		Active: c.Active(), AppliedIndex: image.Index, Topics: image.TopicCount(), Partitions: image.PartitionCount(),
		UncleanElections: c.machine.uncleanElections.Load(),
	}
	for _, broker := range image.Brokers() {
		if broker.Fenced {
			stats.FencedBrokers++
		} else {
			stats.ActiveBrokers++
		}
	}
	for topic := range image.Topics() {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			if p.Leader == meta.NoLeader {
				stats.OfflinePartitions++
			}
			if p.Leader != p.Replicas[0] {
				stats.PreferredImbalance++
			}
		}
	}
	return stats
}
