package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestATopicsLifeAtEveryVersion(t *testing.T) {
	n := newNode(t)
	for version := int16(2); version <= 7; version++ {
		create := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{sized("a", 2)}}
		created := call(n, version, n.CreateTopics, create).Topics
		n.codes(created, nil)
		n.equal("message on success", created[0].ErrorMessage, (*string)(nil))

		grow := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "a", Count: 3}}}
		n.codes(call(n, version%4, n.CreatePartitions, grow).Topics, nil)
		n.equal("partitions", n.View.Image().PartitionCount(), 3)

		remove := &kmsg.DeleteTopicsRequest{
			TopicNames: []string{"a"}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("a")}},
		}
		deleted := call(n, version-1, n.DeleteTopics, remove).Topics
		n.codes(deleted, nil)
		n.equal("deleted id", deleted[0].TopicID, created[0].TopicID)
		n.equal("partitions", n.View.Image().PartitionCount(), 0)
	}
}

func TestCreateTopicsDescribesWhatItMade(t *testing.T) {
	n := newNode(t, "num.partitions=3")
	topic := sized("a", -1)
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{
		{Name: "retention.ms", Value: new("x")}, {Name: "retention.ms", Value: new("7")},
	}
	for _, validateOnly := range []bool{true, false} {
		request := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, ValidateOnly: validateOnly}
		reply := call(n, 7, n.CreateTopics, request).Topics[0]
		n.equal("size", []int{int(reply.NumPartitions), int(reply.ReplicationFactor)}, []int{3, 1})
		settings := map[string]string{}
		for _, c := range reply.Configs {
			settings[c.Name] = fmt.Sprint(*c.Value, " ", kmsg.ConfigSource(c.Source))
		}
		n.equal("override", settings["retention.ms"], "7 DYNAMIC_TOPIC_CONFIG")
		n.equal("default", settings["cleanup.policy"], "delete DEFAULT_CONFIG")
		n.equal("exists", n.View.Image().TopicByID(reply.TopicID) != nil, !validateOnly)
	}
}

func TestCreateTopicsRefusesItemByItem(t *testing.T) {
	n := newNode(t)
	null, manual, longKey := sized("null", 1), sized("manual", -1), sized("key", 1)
	null.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}}
	longKey.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: strings.Repeat("é", 16_000)}}
	manual.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{2}}}
	replies := n.create(sized("twice", 1), null, sized(strings.Repeat("x", 249), 1), sized(strings.Repeat("x", 250), 1),
		sized("twice", 2), sized("", 1), manual, longKey)
	n.codes(replies, kerr.InvalidRequest, kerr.InvalidConfig, nil, kerr.InvalidTopicException,
		kerr.InvalidTopicException, kerr.InvalidReplicaAssignment, kerr.InvalidConfig)
	n.equal("topics", n.View.Image().TopicCount(), 1)
	n.codes(n.create(sized("a.b", 1), sized("a_b", 1), sized("null", 1)), nil, kerr.InvalidTopicException, nil)
	n.codes(n.create(null), kerr.TopicAlreadyExists)
	n.equal("length of a message that quotes the request", len(*replies[6].ErrorMessage) <= 1000, true)

	many := make([]kmsg.CreateTopicsRequestTopic, 10_001)
	for i := range many {
		many[i] = sized(fmt.Sprint("t", i), 1)
	}
	n.codes(n.create(many...), slices.Repeat([]*kerr.Error{kerr.PolicyViolation}, len(many))...)
}

func TestAReplyWaitsForTheBrokerToApplyTheChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		gate, replies := make(chan struct{}), make(chan []kmsg.CreateTopicsResponseTopic, 1)
		n.apply.Store(new(func() { <-gate }))
		go func() { replies <- n.create(sized("a", 1)) }()
		synctest.Wait()
		n.equal("replies before the broker has the topic", len(replies), 0)
		// If only that wait runs out, the topic was still created.
		n.codes(<-replies, nil)
		close(gate)
	})
}

func TestAStalledDiskGivesRetriableErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		gate := make(chan struct{})
		defer close(gate)
		n.files.Intercept(func(memdisk.Op) error { <-gate; return nil })
		n.codes(n.create(sized("a", 1)), kerr.RequestTimedOut)
		n.codes(call(n, 1, n.Metadata, &kmsg.MetadataRequest{Topics: named("b")}).Topics, kerr.LeaderNotAvailable)
		n.equal("InitProducerID", call(n, 0, n.InitProducerID, &kmsg.InitProducerIDRequest{}).ErrorCode,
			kerr.CoordinatorLoadInProgress.Code)
	})
}

func TestCreatePartitions(t *testing.T) {
	n := newNode(t)
	n.create(sized("a", 1), sized("b", 1), sized("c", 1))
	request := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{
		{Topic: "a", Count: 2}, {Topic: "a", Count: 3},
		{Topic: "b", Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{}},
		{Topic: "c", Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{1}}}},
		{Topic: "d", Count: 2},
	}}
	for i, validateOnly := range []bool{true, false} {
		request.ValidateOnly = validateOnly
		n.codes(call(n, 3, n.CreatePartitions, request).Topics,
			kerr.InvalidRequest, kerr.InvalidReplicaAssignment, nil, kerr.UnknownTopicOrPartition)
		n.equal("partitions", n.View.Image().PartitionCount(), 3+i)
	}
}

func TestDeleteTopicsByNameOrID(t *testing.T) {
	n := newNode(t)
	id := n.create(sized("a", 1), sized("b", 1))[0].TopicID
	replies := call(n, 6, n.DeleteTopics, &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{
		{TopicID: id}, {}, {Topic: new("b"), TopicID: id}, {Topic: new("b")}, {Topic: new("b")},
		{Topic: new("c")}, {TopicID: [16]byte{9}},
	}}).Topics
	n.codes(replies, nil, kerr.InvalidRequest, kerr.InvalidRequest, kerr.InvalidRequest,
		kerr.UnknownTopicOrPartition, kerr.UnknownTopicID)
	n.equal("name of the topic deleted by id", replies[0].Topic, new("a"))
	n.equal("topics", n.View.Image().TopicCount(), 1)
}

func TestDeletionCanBeDisabled(t *testing.T) {
	n := newNode(t, "delete.topic.enable=false")
	n.create(sized("a", 1))
	request := &kmsg.DeleteTopicsRequest{TopicNames: []string{"a"}}
	n.codes(call(n, 2, n.DeleteTopics, request).Topics, kerr.InvalidRequest)
	n.codes(call(n, 3, n.DeleteTopics, request).Topics, kerr.TopicDeletionDisabled)
}
