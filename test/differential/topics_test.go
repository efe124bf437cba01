package differential_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("create-topics", createTopicsScript)
	single.script("delete-topics", deleteTopicsScript)
	single.script("create-partitions", createPartitionsScript)
}

func sized(name string, partitions int32, factor int16) kmsg.CreateTopicsRequestTopic {
	return kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
}

func createTopicsScript(c *client) {
	existing, name := c.createTopic("a.b", 1), c.name("t")
	numbered := func(partitions ...int32) kmsg.CreateTopicsRequestTopic {
		t := topicOn(name)
		for _, partition := range partitions {
			t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: []int32{1}})
		}
		return t
	}
	counted, factored := numbered(0), numbered(0)
	counted.NumPartitions, factored.ReplicationFactor = 1, 1
	for label, topics := range inOrder(map[string][]kmsg.CreateTopicsRequestTopic{
		"defaults":                  {sized(name, -1, -1)},
		"existing":                  {sized(existing.name, 1, 1)},
		"existing and wrong":        {withSettings(sized(existing.name, 0, 0), "unknown=1")},
		"existing and null":         {withSettings(sized(existing.name, 1, 1), "retention.ms")},
		"colliding":                 {sized(c.name("a_b"), 1, 1)},
		"colliding with each other": {sized(c.name("c.d"), 1, 1), sized(c.name("c_d"), 1, 1)},
		"illegal names":             {sized("", 1, 1), sized(".", 1, 1), sized("..", 1, 1), sized(c.name("é"), 1, 1), sized(c.name("a/b"), 1, 1)},
		"longest name":              {sized(name+strings.Repeat("x", 249-len(name)), 1, 1)},
		"too long a name":           {sized(name+strings.Repeat("x", 250-len(name)), 1, 1)},
		"the metadata log":          {sized("__cluster_metadata", 1, 1)},
		"internal":                  {sized("__consumer_offsets", 1, 1), sized("__share_group_state", 1, 1)},
		"twice":                     {sized(name, 1, 1), sized(name, 2, 1), sized(c.name("u"), 1, 1)},
		"no partitions":             {sized(name, 0, 1)},
		"negative partitions":       {sized(name, -2, 1)},
		"too many partitions":       {sized(name, 1<<31-1, 1)},
		"no replicas":               {sized(name, 1, 0)},
		"negative replicas":         {sized(name, 1, -2)},
		"too many replicas":         {sized(name, 1, 2)},
		"neither":                   {sized(name, 0, 0)},
		"assigned":                  {numbered(1, 0)},
		"assigned from 1":           {numbered(1, 2)},
		"assigned twice":            {numbered(0, 0)},
		"assigned negative":         {numbered(-1)},
		"assigned and counted":      {counted},
		"assigned and factored":     {factored},
		"assigned to nobody":        {topicOn(name, nil)},
		"assigned to one twice":     {topicOn(name, []int32{1, 1})},
		"assigned to a stranger":    {topicOn(name, []int32{9})},
		"assigned to -1":            {topicOn(name, []int32{-1})},
		"settings":                  {withSettings(sized(name, 1, 1), "retention.ms=5", "cleanup.policy=compact, delete")},
		"setting twice":             {withSettings(sized(name, 1, 1), "retention.ms=5", "retention.ms=6")},
		"unknown setting":           {withSettings(sized(name, 1, 1), "unknown=1")},
		"null setting":              {withSettings(sized(name, 1, 1), "retention.ms")},
		"wrong setting and size":    {withSettings(sized(name, 0, 1), "retention.ms=x")},
		"conflicting lags":          {withSettings(sized(name, 1, 1), "min.compaction.lag.ms=9", "max.compaction.lag.ms=8")},
		"local over whole":          {withSettings(sized(name, 1, 1), "retention.ms=8", "local.retention.ms=9")},
	}) {
		request := createTopics(topics...)
		request.ValidateOnly = true
		c.sendEach(label, 2, 7, request)
	}
	for version := int16(2); version <= 7; version++ {
		t := withSettings(sized(c.name(fmt.Sprint("v", version)), 2, 1), "retention.bytes=1000")
		c.send("create", version, createTopics(t))
		c.send("created", 12, metadata(t.Topic))
		c.dial(1, controller).send("on the controller", version, createTopics(t, sized(t.Topic+"c", 1, 1)))
	}
	many := createTopics(sized(name, 10_001, 1))
	many.ValidateOnly = true
	c.send("10001 partitions", 4, many)
	for _, timeout := range []int32{0, -1} {
		request := createTopics(sized(c.name(fmt.Sprint("timeout", timeout)), 1, 1))
		request.TimeoutMillis, request.ValidateOnly = timeout, true
		c.send(fmt.Sprint("timeout ", timeout), 4, request)
	}
}

func deleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	request := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: timeoutMillis}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return request
}

func deleteTopicsScript(c *client) {
	kept, unknown := c.createTopic("kept", 1), c.unknownTopic()
	for version := int16(1); version <= 6; version++ {
		t := c.createTopic("t", 1)
		c.send("wrong names", version, deleteTopics(unknown.name, "", c.name("a b"), "__cluster_metadata"))
		c.send("twice", version, deleteTopics(kept.name, kept.name))
		c.send("delete", version, deleteTopics(t.name, unknown.name))
		c.dial(1, controller).send("again", version, deleteTopics(t.name))
	}
	for label, topics := range inOrder(map[string][]kmsg.DeleteTopicsRequestTopic{
		"by id":               {{TopicID: c.createTopic("t", 1).id}},
		"unknown id":          {{TopicID: unknown.id}},
		"neither":             {{}},
		"neither twice":       {{}, {}},
		"name with id":        {{Topic: &kept.name, TopicID: kept.id}},
		"id twice":            {{TopicID: kept.id}, {TopicID: kept.id}},
		"by name and also id": {{Topic: &kept.name}, {TopicID: kept.id}},
	}) {
		c.send(label, 6, &kmsg.DeleteTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis})
	}
	c.send("left", 12, metadata(kept.name, c.name("t")))
}

func createPartitions(name string, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	t := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
	for _, nodes := range replicas {
		t.Assignment = append(t.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: nodes})
	}
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{t}, TimeoutMillis: timeoutMillis}
}

func createPartitionsScript(c *client) {
	name := c.createTopic("t", 2).name
	twice, emptyAssignment := createPartitions(name, 3), createPartitions(name, 3)
	twice.Topics = append(twice.Topics, twice.Topics...)
	emptyAssignment.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
	for label, request := range inOrder(map[string]*kmsg.CreatePartitionsRequest{
		"more":              createPartitions(name, 3),
		"as many":           createPartitions(name, 2),
		"fewer":             createPartitions(name, 1),
		"negative":          createPartitions(name, -1),
		"unknown":           createPartitions(c.unknownTopic().name, 3),
		"empty name":        createPartitions("", 3),
		"internal":          createPartitions("__consumer_offsets", 3),
		"assigned":          createPartitions(name, 3, []int32{1}),
		"too few assigned":  createPartitions(name, 4, []int32{1}),
		"too many assigned": createPartitions(name, 3, []int32{1}, []int32{1}),
		"to nobody":         createPartitions(name, 3, nil),
		"to a stranger":     createPartitions(name, 3, []int32{9}),
		"to one twice":      createPartitions(name, 3, []int32{1, 1}),
		"empty assignment":  emptyAssignment,
		"twice":             twice,
	}) {
		request.ValidateOnly = true
		c.sendEach(label, 0, 3, request)
	}
	for version := range int16(4) {
		c.send("grow", version, createPartitions(name, 3+int32(version)))
		c.dial(1, controller).send("on the controller", version, createPartitions(name, 3))
		c.send("grown", 12, metadata(name))
	}
}
