package differential_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("metadata", metadataScript)
	single.script("describe-topic-partitions", describeTopicPartitionsScript)
}

const lastMetadata int16 = 13

func metadata(names ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func metadataScript(c *client) {
	t, other, unknown := c.createTopic("t", 2), c.createTopic("a.b", 1), c.unknownTopic()
	each := func(label string, request *kmsg.MetadataRequest) { c.sendEach(label, 0, lastMetadata, request) }
	each("all", &kmsg.MetadataRequest{})
	each("empty list", metadata())
	each("named", metadata(t.name, other.name, "__consumer_offsets"))
	each("twice", metadata(t.name, t.name))
	each("illegal names", metadata("", ".", "..", c.name("a b"), c.wrongPlaces(t)[3].topic.name))
	each("the metadata log", metadata("__cluster_metadata"))
	each("colliding", metadata(c.name("a_b")))
	// Before version 4, asking creates a topic.
	c.sendEach("unknown", 4, lastMetadata, metadata(unknown.name, "__share_group_state"))
	operations := metadata(t.name, unknown.name, "")
	operations.IncludeClusterAuthorizedOperations, operations.IncludeTopicAuthorizedOperations = true, true
	c.sendEach("operations", 8, lastMetadata, operations)
	for label, topics := range inOrder(map[string][]kmsg.MetadataRequestTopic{
		"id":                   {{TopicID: t.id}},
		"id twice":             {{TopicID: t.id}, {TopicID: t.id}},
		"unknown id":           {{TopicID: unknown.id}},
		"null name":            {{}},
		"null name and an id":  {{}, {TopicID: t.id}},
		"id with another name": {{TopicID: t.id, Topic: &other.name}},
		"an id and a name":     {{TopicID: t.id}, {Topic: &other.name}},
	}) {
		c.sendEach(label, 10, lastMetadata, &kmsg.MetadataRequest{Topics: topics, IncludeTopicAuthorizedOperations: true})
	}
	c = c.masking("TopicID") // which Klamm tells a step earlier
	for version := range lastMetadata + 1 {
		request := metadata(c.name(fmt.Sprint("new", version)))
		request.AllowAutoTopicCreation = true
		c.send("auto-creation", version, request)
		request.AllowAutoTopicCreation = false
		c.await("the topic", func() bool { return peek[kmsg.MetadataResponse](c, 12, request).Topics[0].ErrorCode == 0 })
		c.send("auto-created", version, request)
	}
}

func describeTopicPartitions(limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return request
}

func describeTopicPartitionsScript(c *client) {
	a, b, unknown := c.createTopic("a", 3).name, c.createTopic("b", 2).name, c.name("aa")
	type cursor = kmsg.DescribeTopicPartitionsRequestCursor
	c.send("all", 0, describeTopicPartitions(2000, nil))
	c.send("all from b", 0, describeTopicPartitions(1, &cursor{Topic: b}))
	c.send("all from an unknown topic", 0, describeTopicPartitions(1, &cursor{Topic: unknown, Partition: 1}))
	c.send("unknown and twice", 0, describeTopicPartitions(9, nil, unknown, a, a))
	c.send("illegal name", 0, describeTopicPartitions(9, nil, c.name("a b")))
	c.send("cursor on a topic not named", 0, describeTopicPartitions(9, &cursor{Topic: b}, a))
	for limit := int32(-1); limit <= 6; limit++ {
		c.send(fmt.Sprint("limit ", limit), 0, describeTopicPartitions(limit, nil, b, a))
		c.send(fmt.Sprintf("limit %d with an unknown topic", limit), 0, describeTopicPartitions(limit, nil, b, unknown, a))
		c.send(fmt.Sprint("from ", limit), 0, describeTopicPartitions(2, &cursor{Topic: a, Partition: limit}, a, b))
	}
}
