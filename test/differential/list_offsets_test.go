package differential_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("list-offsets", listOffsetsScript)
	single.script("leader-epochs", leaderEpochsScript)
}

const lastListOffsets int16 = 11

func listOffsetsScript(c *client) {
	t := c.filledTopic("t", 4)
	each := func(label string, request *kmsg.ListOffsetsRequest) { c.sendEach(label, 1, lastListOffsets, request) }
	c.send("trim", 2, deleteRecords(t, 1, 3))
	c.send("trim", 2, deleteRecords(t, 2, -1))
	for partition, state := range []string{"whole", "trimmed", "emptied", "empty"} {
		for timestamp := int64(-7); timestamp <= 0; timestamp++ {
			each(fmt.Sprintf("%s at %d", state, timestamp), listOffsets(t, int32(partition), timestamp))
		}
		for _, delta := range []int64{0, 1, 5, 21, 22} {
			each(fmt.Sprintf("%s at +%d", state, delta), listOffsets(t, int32(partition), past+delta))
		}
	}
	for _, wrong := range c.wrongPlaces(t) {
		each(wrong.label, listOffsets(wrong.topic, wrong.partition, -1))
	}
	for _, timestamp := range []int64{-1, -2, -3, past + 5} {
		for _, id := range []int32{-2, -3, 1, 7} {
			request := listOffsets(t, 1, timestamp)
			request.ReplicaID = id
			each(fmt.Sprintf("replica %d at %d", id, min(timestamp, 5)), request)
		}
	}
	for _, level := range []int8{1, 2} {
		request := listOffsets(t, 0, -1)
		request.IsolationLevel = level
		each(fmt.Sprint("isolation ", level), request)
	}
	for _, epoch := range []int32{-2, 0, 1} {
		request := listOffsets(t, 0, -1)
		request.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
		each(fmt.Sprint("leader epoch ", epoch), request)
	}
	twice := listOffsets(t, 0, -1)
	twice.Topics = append(twice.Topics, listOffsets(t, 1, -1).Topics...)
	each("topic twice", twice)
	twice.Topics = append(twice.Topics, listOffsets(t, 0, -2).Topics...)
	each("partition twice", twice)

	tied := c.createTopic("tied", 1)
	for range 2 {
		b := batchOfRecords(kmsg.Record{}, kmsg.Record{OffsetDelta: 1, TimestampDelta64: 7}, kmsg.Record{OffsetDelta: 2, TimestampDelta64: 7})
		c.send("fill", 9, produce(tied, 0, seal(compressed(b, codecs[2]))))
	}
	each("tied", listOffsets(tied, 0, -3))
	each("tied", listOffsets(tied, 0, past+7))
}

func offsetForEpoch(t topic, partition, current, wanted int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      t.name,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: wanted}},
	}}}
}

func leaderEpochsScript(c *client) {
	t := c.filledTopic("t", 2)
	for partition := range int32(2) {
		for current := int32(-2); current <= 1; current++ {
			for wanted := int32(-2); wanted <= 1; wanted++ {
				c.sendEach(fmt.Sprintf("epoch %d under %d", wanted, current), 2, 4, offsetForEpoch(t, partition, current, wanted))
			}
		}
	}
	for _, wrong := range c.wrongPlaces(t) {
		c.sendEach(wrong.label, 2, 4, offsetForEpoch(wrong.topic, wrong.partition, -1, 0))
	}
	twice := offsetForEpoch(t, 0, -1, 0)
	twice.Topics = append(twice.Topics, offsetForEpoch(t, 0, -1, 1).Topics...)
	c.sendEach("twice", 2, 4, twice)
}
