package differential_test

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("find-coordinator", findCoordinatorScript)
	single.script("offset-commit", offsetCommitScript)
	single.script("offset-fetch", offsetFetchScript)
	single.script("offset-delete", offsetDeleteScript)
	single.script("offsets-of-a-deleted-topic", deletedTopicOffsetsScript)
	single.script("group-admin", groupAdminScript)
	single.random("committed-offsets", randomOffsetsScript)
}

func findCoordinator(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
}

func findCoordinatorScript(c *client) {
	for _, kind := range []int8{groupKey, transactionKey, 2, 3, -1} {
		c.sendEach(fmt.Sprint("kind ", kind), 0, 6, findCoordinator(kind, c.name("a"), c.name("b")))
		c.sendEach(fmt.Sprint("empty key of kind ", kind), 0, 6, findCoordinator(kind, ""))
		c.sendEach(fmt.Sprint("no key of kind ", kind), 4, 6, &kmsg.FindCoordinatorRequest{CoordinatorType: kind})
	}
	c.sendEach("twice", 4, 6, findCoordinator(groupKey, c.name("a"), c.name("a")))
	c.sendEach("odd key", 0, 6, findCoordinator(groupKey, c.name(" é\x00/")))
}

type committed = kmsg.OffsetCommitRequestTopicPartition

// tooLongMetadata is past the default of offset.metadata.max.bytes.
var tooLongMetadata = strings.Repeat("m", 4097)

func offsetCommitScript(c *client) {
	t, other := c.createTopic("t", 4), c.createTopic("other", 1)
	for version := int16(2); version <= 10; version++ {
		tool := outsider(c.name(fmt.Sprint("g", version)))
		commit := func(label string, request *kmsg.OffsetCommitRequest) {
			c.send(label, version, request)
			c.send(label, 9, outsider(request.Group).allOffsets())
		}
		these := func(partitions ...committed) *kmsg.OffsetCommitRequest {
			return with(tool.commit(t, 0), func(r *kmsg.OffsetCommitRequest) { r.Topics[0].Partitions = partitions })
		}
		commit("member of no group", tool.withID("m").at(0).commit(t, 1, 0, 9))
		commit("unknown topic", tool.commit(c.unknownTopic(), 1, 0))
		commit("no topic name or id", tool.commit(topic{}, 1, 0))
		commit("no partition", tool.commit(t, 1))
		commit("no topic", &kmsg.OffsetCommitRequest{Group: tool.group, Generation: -1})
		c.showGroup("after refusals", tool.group)
		commit("only too much metadata", these(committed{Metadata: &tooLongMetadata}))
		c.send("only too much metadata", 2, deleteGroups(tool.group))
		commit("ordinary", tool.commit(t, 5, 0, 1))
		commit("backwards", tool.commit(t, 3, 0))
		commit("out of range", tool.commit(t, 7, -1, 2, 4))
		commit("a partition twice", these(committed{Offset: 8}, committed{Offset: 9}))
		commit("odd numbers", these(
			committed{Offset: -1, LeaderEpoch: 7}, committed{Partition: 1, Offset: math.MinInt64, LeaderEpoch: -5},
			committed{Partition: 2, Offset: math.MaxInt64, LeaderEpoch: math.MaxInt32}))
		commit("metadata", these(
			committed{Metadata: new("")}, committed{Partition: 1, Metadata: new(strings.Repeat("é", 4096))},
			committed{Partition: 2, Metadata: &tooLongMetadata}, committed{Partition: 3, Metadata: new(strings.Repeat("😀", 2049))}))
		commit("two topics", with(tool.commit(t, 11, 0, 1, 2), func(r *kmsg.OffsetCommitRequest) {
			r.Topics = append(r.Topics, tool.commit(other, 12, 0).Topics[0], tool.commit(c.unknownTopic(), 13, 0).Topics[0])
		}))
		commit("a topic twice", with(tool.commit(t, 14, 0), func(r *kmsg.OffsetCommitRequest) {
			r.Topics = append(r.Topics, tool.commit(t, 15, 1).Topics[0])
		}))
		commit("retention", with(tool.commit(t, 16, 0), func(r *kmsg.OffsetCommitRequest) { r.RetentionTimeMillis = longMillis }))
		commit("unknown member", tool.withID("m").at(0).commit(t, 17, 0, 9))
		commit("member without generation", tool.withID("m").withInstance(new("i")).at(-7).commit(t, 18, 0))
		c.send("empty group id", version, outsider("").commit(t, 19, 0))
		c.send("empty group id", 9, outsider("").offsets(t, 0))
	}
	c.send("empty group id", 2, deleteGroups(""))
}

func offsetFetchScript(c *client) {
	t, tool := c.createTopic("t", 3), outsider(c.name("g"))
	c.send("commit", 9, with(tool.commit(t, 5, 0, 1), func(r *kmsg.OffsetCommitRequest) {
		r.Topics[0].Partitions[0].Metadata, r.Topics[0].Partitions[0].LeaderEpoch = new("note"), 3
	}))
	c.sendEach("ordinary", 1, 10, tool.offsets(t, 0, 1, 2))
	c.sendEach("stable", 7, 10, stableOnly(tool.offsets(t, 0, 1, 2)))
	c.sendEach("all", 2, 10, tool.allOffsets())
	c.sendEach("out of range", 1, 10, tool.offsets(t, -1, 3))
	c.sendEach("a partition twice", 1, 10, tool.offsets(t, 0, 0))
	c.sendEach("no partition", 1, 10, tool.offsets(t))
	c.sendEach("no topic", 1, 10, with(tool.offsets(t), func(r *kmsg.OffsetFetchRequest) {
		r.Topics, r.Groups[0].Topics = r.Topics[:0], r.Groups[0].Topics[:0]
	}))
	c.sendEach("unknown topic", 1, 10, tool.offsets(c.unknownTopic(), 0))
	c.sendEach("no topic name or id", 1, 10, tool.offsets(topic{}, 0))
	c.sendEach("unknown group", 1, 10, outsider(c.name("unknown")).offsets(t, 0))
	c.sendEach("all of an unknown group", 2, 10, outsider(c.name("unknown")).allOffsets())
	c.sendEach("empty group id", 1, 10, outsider("").offsets(t, 0))
	c.sendEach("unknown member", 9, 10, tool.withID("m").at(4).offsets(t, 0))
	c.sendEach("no group", 8, 10, &kmsg.OffsetFetchRequest{})
	c.sendEach("several groups", 8, 10, with(tool.offsets(t, 0), func(r *kmsg.OffsetFetchRequest) {
		r.Groups = append(r.Groups, tool.allOffsets().Groups[0], outsider(c.name("unknown")).offsets(t, 1).Groups[0])
	}))
}

func offsetDeleteScript(c *client) {
	t, tool := c.createTopic("t", 4), outsider(c.name("g"))
	c.send("unknown group", 0, deleteOffsets(tool.group, t, 0, 9))
	c.send("unknown group and topic", 0, deleteOffsets(tool.group, c.unknownTopic(), 0))
	c.send("empty group id", 0, deleteOffsets("", t, 0))
	c.send("commit", 9, tool.commit(t, 5, 0, 1, 2))
	for _, partitions := range [][]int32{{}, {3}, {0}, {0}, {-1, 1, 4}, {2}} {
		c.send(fmt.Sprint("partitions ", partitions), 0, deleteOffsets(tool.group, t, partitions...))
		c.showGroup(fmt.Sprint("partitions ", partitions), tool.group)
	}
	c.send("a partition twice", 0, deleteOffsets(tool.group, t, 0, 0))
	c.send("unknown topic", 0, deleteOffsets(tool.group, c.unknownTopic(), 0))
	c.send("no topic", 0, &kmsg.OffsetDeleteRequest{Group: tool.group})
}

func deletedTopicOffsetsScript(c *client) {
	old, tool := c.createTopic("t", 1), outsider(c.name("g"))
	c.send("commit", 10, tool.commit(old, 5, 0))
	c.send("delete", 5, &kmsg.DeleteTopicsRequest{TopicNames: []string{old.name}, TimeoutMillis: timeoutMillis})
	c.await("the offsets to go", func() bool {
		return len(peek[kmsg.OffsetFetchResponse](c, 7, tool.allOffsets()).Topics) == 0
	})
	c.sendEach("deleted", 9, 10, tool.offsets(old, 0))
	c.sendEach("deleted", 9, 10, tool.commit(old, 6, 0))
	t := c.createTopic("t", 1)
	c.sendEach("made again", 9, 10, tool.offsets(t, 0))
	c.send("old id", 10, tool.commit(old, 7, 0))
	c.send("old id", 10, tool.offsets(old, 0))
	c.showGroup("made again", tool.group)
}

func groupAdminScript(c *client) {
	t := c.createTopic("t", 2)
	simple, classic, modern := c.name("simple"), c.name("classic"), c.name("consumer")
	c.send("commit", 9, outsider(simple).commit(t, 1, 0))
	c.lead("classic", 9, outsider(classic), t)
	c.send("consumer", 1, outsider(modern).withID("a").enter(t))

	for _, groups := range [][]string{{simple, classic, modern, c.name("unknown")}, {""}, {}, {simple, simple}} {
		label := fmt.Sprint(len(groups), " groups")
		for _, operations := range []bool{false, true} {
			c.sendEach(label, 0, 6, &kmsg.DescribeGroupsRequest{Groups: groups, IncludeAuthorizedOperations: operations})
			c.sendEach(label, 0, 1, &kmsg.ConsumerGroupDescribeRequest{Groups: groups, IncludeAuthorizedOperations: operations})
		}
	}
	c.sendEach("all", 0, 5, &kmsg.ListGroupsRequest{})
	for _, filter := range [][]string{{"Stable"}, {" eMPTY ", "Dead"}, {"classic"}, {"CONSUMER", "share"}, {" classic"}, {"unknown"}, {""}} {
		c.sendEach(fmt.Sprintf("states %q", filter), 4, 5, &kmsg.ListGroupsRequest{StatesFilter: filter})
		c.send(fmt.Sprintf("types %q", filter), 5, &kmsg.ListGroupsRequest{TypesFilter: filter})
	}
	c.send("both filters", 5, &kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}, TypesFilter: []string{"classic"}})

	for version := range int16(4) {
		c.send("commit", 9, outsider(simple).commit(t, 1, 0))
		c.send("every kind", version, deleteGroups(simple, classic, modern, c.name("unknown"), simple))
		c.send("empty group id", version, deleteGroups(""))
		c.send("again", version, deleteGroups(simple))
		c.send("none", version, deleteGroups())
		c.showGroup("deleted", simple)
	}
}

func randomOffsetsScript(c *client) {
	topics := []topic{c.createTopic("a", 3), c.createTopic("b", 1), c.unknownTopic()}
	for i := range *steps {
		tool, t := outsider(c.name(pick(c, "g", "h"))), pick(c, topics...)
		partitions := pick(c, []int32{0}, []int32{1, 2}, []int32{0, 3}, []int32{-1})
		label := fmt.Sprint("step ", i)
		switch between(c, 0, 9) {
		case 0, 1, 2, 3:
			request := tool.at(pick[int32](c, -1, -1, -1, -2, 0)).commit(t, between[int64](c, -1, 99), partitions...)
			request.Topics[0].Partitions[0].Metadata = pick(c, nil, new(""), new(label))
			request.Topics[0].Partitions[0].LeaderEpoch = between[int32](c, -1, 3)
			c.send(label, between[int16](c, 2, 10), request)
		case 4, 5:
			c.send(label, between[int16](c, 1, 10), tool.offsets(t, partitions...))
		case 6:
			c.send(label, between[int16](c, 2, 10), tool.allOffsets())
		case 7:
			c.send(label, 0, deleteOffsets(tool.group, t, partitions...))
		case 8:
			c.send(label, between[int16](c, 0, 3), deleteGroups(tool.group))
		default:
			c.send(label, between[int16](c, 0, 6), describeGroups(tool.group))
			c.send(label, between[int16](c, 0, 5), &kmsg.ListGroupsRequest{})
		}
	}
}
