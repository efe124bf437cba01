package differential_test

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const timeoutMillis = 30_000

// topic has what any version of a request needs to name a topic.
type topic struct {
	name string
	id   [16]byte
}

// unknownTopic is one that no script creates.
func (s *session) unknownTopic() topic { return topic{s.name("unknown"), [16]byte{0: 0xee, 15: 0xee}} }

// createTopic creates a topic of this run on node 1, with settings such as "cleanup.policy=compact".
func (c *client) createTopic(name string, partitions int, settings ...string) topic {
	replicas := make([][]int32, partitions)
	for i := range replicas {
		replicas[i] = []int32{1}
	}
	return c.create(withSettings(topicOn(c.name(name), replicas...), settings...))
}

func (c *client) create(t kmsg.CreateTopicsRequestTopic) topic {
	created := ask[kmsg.CreateTopicsResponse](c.masking("Configs"), "create", 7, createTopics(t)).Topics[0]
	if created.ErrorCode != 0 {
		panic(created.Topic + ": " + *created.ErrorMessage)
	}
	return topic{created.Topic, created.TopicID}
}

// topicOn is a topic with these replicas for each partition.
func topicOn(name string, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, nodes := range replicas {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: nodes})
	}
	return t
}

func withSettings(t kmsg.CreateTopicsRequestTopic, settings ...string) kmsg.CreateTopicsRequestTopic {
	for _, setting := range settings {
		name, value := splitSetting(setting)
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return t
}

// splitSetting gives a null value to a setting without "=".
func splitSetting(setting string) (string, *string) {
	if name, value, ok := strings.Cut(setting, "="); ok {
		return name, &value
	}
	return setting, nil
}

func createTopics(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis}
}

// produce asks for acks=all.
func produce(t topic, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{{
		Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

// fetch neither waits nor opens a session.
func fetch(t topic, partition int32, offset int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.SessionEpoch, request.Topics = -1, []kmsg.FetchRequestTopic{fetchOf(t, partition, offset)}
	return request
}

func fetchOf(t topic, partition int32, offset int64) kmsg.FetchRequestTopic {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	return kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}
}

func listOffsets(t topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
}

// describeConfigs without keys asks for all.
func describeConfigs(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}}}
}

type change = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(key, value string) change {
	return change{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value}
}

func unset(key string) change { return change{Name: key, Op: kmsg.IncrementalAlterConfigOpDelete} }

func alterIncrementally(kind kmsg.ConfigResourceType, name string, changes ...change) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: changes,
	}}}
}

// inOrder ranges over named cases alike on both sides.
func inOrder[T any](cases map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, label := range slices.Sorted(maps.Keys(cases)) {
			if !yield(label, cases[label]) {
				return
			}
		}
	}
}
