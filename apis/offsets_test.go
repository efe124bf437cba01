package apis_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func (c *client) deleteRecords(t topic, partition int32, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.Helper()
	return ask[*kmsg.DeleteRecordsResponse](c, &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}}).Topics[0].Partitions[0]
}

func (t topic) listOffsets(version int16, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	wanted := kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}
	return &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted},
	}}}
}

func (c *client) expectOffset(request *kmsg.ListOffsetsRequest, code error, offset, timestamp int64) {
	c.Helper()
	answer := ask[*kmsg.ListOffsetsResponse](c, request).Topics[0].Partitions[0]
	wantCode(c, "ListOffsets", answer.ErrorCode, code)
	equal(c, "offset and time", [2]int64{answer.Offset, answer.Timestamp}, [2]int64{offset, timestamp})
}

func TestListOffsets(t *testing.T) {
	c := start(t)
	events, now := c.create("events", 2), values().Timestamp
	for _, delta := range []int64{0, 20, 10} {
		b := values("a", "b")
		b.Codec, b.Timestamp, b.Records[1].TimestampDelta = batch.Gzip, now+delta, 1
		c.put(events, 0, b)
	}
	c.deleteRecords(events, 0, 2)
	c.expectOffset(events.listOffsets(1, 0, -1), nil, 6, -1)
	c.expectOffset(events.listOffsets(11, 0, -2), nil, 2, -1)
	c.expectOffset(events.listOffsets(7, 0, -3), nil, 3, now+21)
	c.expectOffset(events.listOffsets(8, 0, -4), nil, 2, -1)
	c.expectOffset(events.listOffsets(9, 0, -5), nil, -1, -1)
	c.expectOffset(events.listOffsets(11, 0, -6), nil, -1, -1)
	c.expectOffset(events.listOffsets(11, 0, 0), nil, 2, now+20)
	c.expectOffset(events.listOffsets(11, 0, now+21), nil, 3, now+21)
	c.expectOffset(events.listOffsets(11, 0, now+22), nil, -1, -1)
	for timestamp, want := range map[int64]int64{-1: 0, -2: 0, -3: -1, 0: -1} {
		c.expectOffset(events.listOffsets(11, 1, timestamp), nil, want, -1)
	}
	for timestamp, version := range map[int64]int16{-3: 6, -4: 7, -5: 8, -6: 10, -7: 11} {
		c.expectOffset(events.listOffsets(version, 0, timestamp), kerr.UnsupportedVersion, -1, -1)
	}
	c.expectOffset(events.listOffsets(11, 2, -1), kerr.UnknownTopicOrPartition, -1, -1)
	request := events.listOffsets(11, 0, -1)
	request.Topics[0].Partitions[0].CurrentLeaderEpoch = -2
	c.expectOffset(request, kerr.FencedLeaderEpoch, -1, -1)
	ofReplica := events.listOffsets(11, 0, now+21)
	ofReplica.ReplicaID = -2
	c.expectOffset(ofReplica, nil, 3, now+21)
	request.Topics[0].Partitions[0].CurrentLeaderEpoch = 9
	c.expectOffset(request, kerr.UnknownLeaderEpoch, -1, -1)
	request.Topics = slices.Repeat(request.Topics, 2)
	c.expectOffset(request, kerr.InvalidRequest, -1, -1)
}

func TestDeleteRecords(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	events, table := c.create("events", 1), c.create("table", 1, "cleanup.policy=compact")
	c.put(events, 0, values("a", "b", "c"))
	check := func(from topic, offset int64, code error, low int64) {
		t.Helper()
		answer := c.deleteRecords(from, 0, offset)
		wantCode(t, "DeleteRecords", answer.ErrorCode, code)
		equal(t, "low watermark", answer.LowWatermark, low)
	}
	check(events, 4, kerr.OffsetOutOfRange, -1)
	check(events, -2, kerr.OffsetOutOfRange, -1)
	check(table, 0, kerr.PolicyViolation, -1)
	check(topic{name: "unknown"}, 0, kerr.UnknownTopicOrPartition, -1)
	twice := []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 3}, {Offset: 1}}
	reply := ask[*kmsg.DeleteRecordsResponse](c, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: events.name, Partitions: twice}}})
	equal(t, "the last offset counts", reply.Topics[0].Partitions, []kmsg.DeleteRecordsResponseTopicPartition{{LowWatermark: 1}})
	check(events, 2, nil, 2)
	check(events, 1, nil, 2)

	c = startOn(t, files.Crash(nil))
	wantCode(t, "below the start", c.fetch(events.fetch(1))[0].ErrorCode, kerr.OffsetOutOfRange)
	end := c.put(events, 0, values("d")) + 1
	check(events, -1, nil, end)
}

func TestLeaderEpochsShowWhatAPowerCutTook(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	events := c.create("events", 1)
	c.put(events, 0, values("a", "b"))
	must(t, c.node.Close())
	c = startOn(t, files)
	c.put(events, 0, values("lost", "lost"))
	lost := c.placement(events, 0).LeaderEpoch
	c = startOn(t, files.Crash(nil))
	c.put(events, 0, values("c"))
	now := c.placement(events, 0).LeaderEpoch
	check := func(current, epoch int32, code error, wantEpoch int32, wantEnd int64) {
		t.Helper()
		answer := ask[*kmsg.OffsetForLeaderEpochResponse](c, &kmsg.OffsetForLeaderEpochRequest{
			Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic:      "events",
				Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
			}},
		}).Topics[0].Partitions[0]
		wantCode(t, "OffsetForLeaderEpoch", answer.ErrorCode, code)
		equal(t, "epoch and end", [2]int64{int64(answer.LeaderEpoch), answer.EndOffset}, [2]int64{int64(wantEpoch), wantEnd})
	}
	check(now, 0, nil, 0, 2)
	check(now, lost, nil, 0, 2)
	check(-1, now, nil, now, 3)
	check(now, now+1, nil, -1, -1)
	check(lost, lost, kerr.FencedLeaderEpoch, -1, -1)
	check(now+1, lost, kerr.UnknownLeaderEpoch, -1, -1)
}

func TestDescribeLogDirs(t *testing.T) {
	c := start(t, "log.dirs=/a,/b")
	events, b := c.create("events", 2), values("a")
	c.put(events, 1, b)
	describe := func(topics []kmsg.DescribeLogDirsRequestTopic) (logs []string) {
		dirs := ask[*kmsg.DescribeLogDirsResponse](c, &kmsg.DescribeLogDirsRequest{Version: 4, Topics: topics}).Dirs
		equal(t, "directories", []string{dirs[0].Dir, dirs[1].Dir}, []string{"/a", "/b"})
		for _, dir := range dirs {
			equal(t, "has a size", dir.TotalBytes > dir.UsableBytes && dir.UsableBytes > 0, true)
			for _, topic := range dir.Topics {
				for _, partition := range topic.Partitions {
					logs = append(logs, fmt.Sprint(topic.Topic, partition.Partition, partition.Size))
				}
			}
		}
		return slices.Sorted(slices.Values(logs))
	}
	written := fmt.Sprint("events", 1, len(b.Bytes()))
	equal(t, "all", describe(nil), []string{"events0 0", written})
	equal(t, "none", describe([]kmsg.DescribeLogDirsRequestTopic{}), nil)
	equal(t, "some", describe([]kmsg.DescribeLogDirsRequestTopic{{Topic: "events", Partitions: []int32{1, 9}}}), []string{written})
}
