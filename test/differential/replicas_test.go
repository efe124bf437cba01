package differential_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	three.script("followers", followersScript)
	three.script("reassign", reassignScript)
	three.script("log-dirs", logDirsScript)
}

const preferred, unclean int8 = 0, 1

func elect(kind int8, t topic, partitions ...int32) *kmsg.ElectLeadersRequest {
	return &kmsg.ElectLeadersRequest{
		ElectionType: kind, TimeoutMillis: timeoutMillis, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: t.name, Partitions: partitions}},
	}
}

// reassign without replicas cancels.
func reassign(t topic, partition int32, replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: t.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}},
		}},
	}
}

func listReassignments(t topic, partitions ...int32) *kmsg.ListPartitionReassignmentsRequest {
	return &kmsg.ListPartitionReassignmentsRequest{
		TimeoutMillis: timeoutMillis, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: t.name, Partitions: partitions}},
	}
}

func (c *client) awaitReassigned(t topic) {
	c.await("the reassignment", func() bool {
		reply := peek[kmsg.ListPartitionReassignmentsResponse](c, 0, listReassignments(t, 0))
		return reply.ErrorCode == 0 && len(reply.Topics) == 0
	})
	c.settle()
}

// awaitEnd returns once a node would serve consumers up to an offset of partition 0.
func (c *client) awaitEnd(t topic, node int32, end int64) {
	c.await(fmt.Sprint("the high watermark of node ", node), func() bool {
		return peek[kmsg.FetchResponse](c.own[node], 12, fetch(t, 0, 0)).Topics[0].Partitions[0].HighWatermark == end
	})
}

func followersScript(c *client) {
	t := c.create(topicOn(c.name("t"), []int32{1, 2}))
	c.send("fill", 9, produce(t, 0, seal(batchOf("a", "b"))))
	c.awaitEnd(t, 2, 2)
	for label, node := range inOrder(map[string]int32{"follower": 2, "bystander": 3}) {
		c := c.dial(node, plaintext)
		c.sendEach(label, firstProduce, lastProduce, produce(t, 0, seal(batchOf("c"))))
		c.sendEach(label, firstFetch, lastFetch, fetch(t, 0, 0))
		c.sendEach(label+" past the end", 11, lastFetch, fetch(t, 0, 9))
		c.sendEach(label, 1, lastListOffsets, listOffsets(t, 0, -1))
		own := listOffsets(t, 0, -1)
		own.ReplicaID = -2
		c.sendEach(label+" itself", 1, lastListOffsets, own)
		c.sendEach(label, 2, 4, offsetForEpoch(t, 0, -1, 0))
		c.sendEach(label, 0, 2, deleteRecords(t, 0, 0))
		c.sendEach(label, 0, lastMetadata, metadata(t.name))
	}

	c.send("not needed", 2, elect(preferred, t, 0))
	for version := range int16(3) {
		leader, follower := 2-int32(version)%2, 1+int32(version)%2
		c.send("reorder", 1, reassign(t, 0, leader, follower))
		c.send("reordered", 12, metadata(t.name))
		c.send("elect", version, elect(preferred, t, 0))
		c.send("elected", 12, metadata(t.name))
		if version != 1 { // one epoch stays without records
			c.own[leader].send("append", 9, produce(t, 0, seal(batchOf("c"))))
		}
	}
	c.awaitEnd(t, 1, 4)
	for epoch := range int32(5) {
		label := fmt.Sprint("epoch ", epoch)
		c.own[2].sendEach(label, 2, 4, offsetForEpoch(t, 0, -1, epoch))
		for _, node := range []*client{c.own[2], c.own[1]} {
			node.send("under "+label, 4, offsetForEpoch(t, 0, epoch, 0))
			fetching, listing := fetch(t, 0, 0), listOffsets(t, 0, past)
			fetching.Topics[0].Partitions[0].CurrentLeaderEpoch, listing.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch, epoch
			node.sendEach("under "+label, 15, 16, fetching)
			node.send("under "+label, 7, listing)
		}
	}
	c.own[2].send("trim", 2, deleteRecords(t, 0, 3))
	for n := range int32(4) {
		c.own[2].send(fmt.Sprint("trimmed epoch ", n), 4, offsetForEpoch(t, 0, -1, n))
		c.own[2].send(fmt.Sprint("trimmed at ", -n), 8, listOffsets(t, 0, -int64(n)))
	}

	for _, wrong := range c.wrongPlaces(t) {
		c.sendEach(wrong.label, 0, 2, elect(preferred, wrong.topic, wrong.partition))
	}
	c.sendEach("twice", 0, 2, elect(preferred, t, 0, 0))
	c.sendEach("no partitions", 0, 2, elect(preferred, t))
	c.sendEach("unclean", 1, 2, elect(unclean, t, 0))
	c.sendEach("unknown kind", 1, 2, elect(9, t, 0))
	c.sendEach("no topics", 0, 2, &kmsg.ElectLeadersRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.ElectLeadersRequestTopic{}})
	c.send("reorder", 1, reassign(t, 0, 1, 2))
	c.send("everywhere", 2, &kmsg.ElectLeadersRequest{TimeoutMillis: timeoutMillis})
}

func reassignScript(c *client) {
	t := c.create(topicOn(c.name("t"), []int32{1, 2}))
	c.send("fill", 9, produce(t, 0, seal(batchOf("a", "b"))))
	for _, wrong := range c.wrongPlaces(t) {
		c.sendEach(wrong.label, 0, 1, reassign(wrong.topic, wrong.partition, 1))
		c.send(wrong.label, 0, listReassignments(wrong.topic, wrong.partition))
	}
	twice, fixed := reassign(t, 0, 1, 2), reassign(t, 0, 1)
	twice.Topics = append(twice.Topics, reassign(t, 0, 9).Topics...)
	fixed.AllowReplicationFactorChange = false
	for label, request := range inOrder(map[string]*kmsg.AlterPartitionAssignmentsRequest{
		"cancel nothing": reassign(t, 0),
		"to nobody":      reassign(t, 0, []int32{}...),
		"to a stranger":  reassign(t, 0, 1, 9),
		"to -1":          reassign(t, 0, -1),
		"to one twice":   reassign(t, 0, 1, 1),
		"as it is":       reassign(t, 0, 1, 2),
		"twice":          twice,
	}) {
		c.sendEach(label, 0, 1, request)
	}
	c.send("fewer, which is forbidden", 1, fixed)
	for _, target := range [][]int32{{1, 2, 3}, {1, 3}, {2, 3}, {1}} {
		label := fmt.Sprint("to ", target)
		c.send(label, 1, reassign(t, 0, target...))
		c.awaitReassigned(t)
		c.send(label, 0, describeTopicPartitions(9, nil, t.name))
	}
	c.awaitEnd(t, 1, 2)
	c.send("moved", 12, fetch(t, 0, 0))

	uneven := createTopics(topicOn(c.name("uneven"), []int32{1, 2}, []int32{1}))
	c.send("uneven", 7, uneven)
	c.send("other factor", 3, createPartitions(t.name, 2, []int32{1, 2}))
	c.masking("Configs").send("placed", 7, createTopics(sized(c.name("three"), 3, 3), sized(c.name("four"), 1, 4)))
}

func describeLogDirs(t topic, partitions ...int32) *kmsg.DescribeLogDirsRequest {
	return &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: partitions}}}
}

func moveToDir(dir string, t topic, partitions ...int32) *kmsg.AlterReplicaLogDirsRequest {
	return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: t.name, Partitions: partitions}},
	}}}
}

func logDirsScript(c *client) {
	t, dirs := c.create(topicOn(c.name("t"), []int32{1}, []int32{2})), c.cluster.Dirs[1]
	c.send("fill", 9, produce(t, 0, seal(batchOf("a", "b"))))
	for n, dir := range dirs { // where it began is each broker's own choice
		c.send("move", 1+int16(n), moveToDir(dir, t, 0))
		c.await("the move", func() bool {
			return !slices.ContainsFunc(peek[kmsg.DescribeLogDirsResponse](c, 4, describeLogDirs(t, 0)).Dirs,
				func(d kmsg.DescribeLogDirsResponseDir) bool {
					holds := len(d.Topics) > 0 && len(d.Topics[0].Partitions) > 0
					return holds != (d.Dir == dir) || holds && d.Topics[0].Partitions[0].IsFuture
				})
		})
		c.sendEach("moved", 1, 5, describeLogDirs(t, 0, 0, 1))
	}
	c.sendEach("no topics", 1, 5, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}})
	c.sendEach("no partitions", 1, 5, describeLogDirs(t))
	c.masking("Topics").sendEach("all", 1, 5, &kmsg.DescribeLogDirsRequest{})
	for _, wrong := range c.wrongPlaces(t) {
		c.sendEach(wrong.label, 1, 5, describeLogDirs(wrong.topic, wrong.partition))
		c.sendEach(wrong.label, 1, 2, moveToDir(dirs[0], wrong.topic, wrong.partition))
	}
	c.sendEach("where it is", 1, 2, moveToDir(dirs[1], t, 0))
	c.sendEach("twice", 1, 2, moveToDir(dirs[1], t, 0, 0))
	c.sendEach("no partitions", 1, 2, moveToDir(dirs[1], t))
	c.sendEach("another broker's", 1, 2, moveToDir(dirs[0], t, 1))
	for label, dir := range inOrder(map[string]string{"unknown": dirs[0] + "x", "empty": "", "with a slash": dirs[1] + "/"}) {
		c.sendEach(label+" directory", 1, 2, moveToDir(dir, t, 0))
	}
	c.send("cordon", 1, alterIncrementally(brokerResource, "1", set("cordoned.log.dirs", dirs[0])))
	c.send("cordoned", 5, describeLogDirs(t, 0))
	c.send("to a cordoned directory", 2, moveToDir(dirs[0], t, 0))
	c.send("cordon a stranger", 1, alterIncrementally(brokerResource, "1", set("cordoned.log.dirs", dirs[0]+"x")))
	c.send("uncordon", 1, alterIncrementally(brokerResource, "1", unset("cordoned.log.dirs")))
}
