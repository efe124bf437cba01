package broker

import (
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Leader is the broker that leads a partition now. The leader of an internal topic's partition is a coordinator.
func (c Cluster) Leader(topic string, partition int32, login ...kgo.Opt) int32 {
	c.t.Helper()
	client := Client(c.t, c.Seeds(), login...)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopicsWithInternal(Context(c.t), topic)
	Must(c.t, err)
	found, exists := topics[topic].Partitions[partition]
	if !exists || found.Leader < 0 {
		c.t.Fatalf("partition %d has no leader in %+v", partition, topics[topic])
	}
	return found.Leader
}
