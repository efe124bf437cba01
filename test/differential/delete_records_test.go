package differential_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() { single.script("delete-records", deleteRecordsScript) }

func deleteRecords(t topic, partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}}
}

func deleteRecordsScript(c *client) {
	t := c.createTopic("t", 3)
	for version := range int16(3) {
		partition := int32(version)
		c.send("empty log", version, deleteRecords(t, partition, -1))
		c.send("fill", 9, produce(t, partition, seal(batchOf("a", "b", "c", "d", "e"))))
		for _, offset := range []int64{0, 2, 1, 6, -2, -1, 5} {
			label := fmt.Sprint("before ", offset)
			c.send(label, version, deleteRecords(t, partition, offset))
			c.send(label, 7, listOffsets(t, partition, -2))
			c.send(label, 12, fetch(t, partition, 2))
		}
	}
	c.sendEach("unknown topic", 0, 2, deleteRecords(c.unknownTopic(), 0, 0))
	c.sendEach("unknown partition", 0, 2, deleteRecords(t, 3, 0))
	c.sendEach("negative partition", 0, 2, deleteRecords(t, -1, 0))
	c.sendEach("internal topic", 0, 2, deleteRecords(topic{name: "__consumer_offsets"}, 0, 0))
	for _, policy := range []string{"compact", "compact,delete", ""} {
		other := c.createTopic(fmt.Sprint("policy", len(policy)), 1, "cleanup.policy="+policy)
		c.send("policy "+policy, 2, deleteRecords(other, 0, 0))
	}
	twice := deleteRecords(t, 0, 9)
	twice.Topics = append(twice.Topics, deleteRecords(t, 0, 1).Topics...)
	c.sendEach("twice", 0, 2, twice)
}
