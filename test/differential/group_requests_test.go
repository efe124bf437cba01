package differential_test

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longMillis is a session or a rebalance timeout that no script lives to see.
const longMillis = 600_000

// member is who a request to a group claims to be. Its generation is also its epoch.
type member struct {
	group, id  string
	instance   *string
	generation int32
}

// outsider is a tool, or a consumer that has yet to join.
func outsider(group string) member { return member{group: group, generation: -1} }

func (m member) withID(id string) member {
	m.id = id
	return m
}

func (m member) withInstance(instance *string) member {
	m.instance = instance
	return m
}

func (m member) at(generation int32) member {
	m.generation = generation
	return m
}

// join offers the range assignor, with a subscription to these topics.
func (m member) join(topics ...topic) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: namesOf(topics...)}
	return &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: longMillis, RebalanceTimeoutMillis: longMillis,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

func namesOf(topics ...topic) []string {
	names := []string{}
	for _, t := range topics {
		names = append(names, t.name)
	}
	return names
}

// sync gives each of the members one partition of a topic.
func (m member) sync(t topic, members ...member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for i, other := range members {
		share := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: t.name, Partitions: []int32{int32(i)}}}}
		request.GroupAssignment = append(request.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: share.AppendTo(nil)})
	}
	return request
}

func (m member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

// leave takes others along, in the versions that can.
func (m member) leave(others ...member) *kmsg.LeaveGroupRequest {
	request := &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id}
	for _, each := range append([]member{m}, others...) {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: each.id, InstanceID: each.instance})
	}
	return request
}

func (m member) commit(t topic, offset int64, partitions ...int32) *kmsg.OffsetCommitRequest {
	asked := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
	for _, index := range partitions {
		asked.Partitions = append(asked.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: offset, LeaderEpoch: -1})
	}
	return &kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{asked},
	}
}

// allOffsets needs version 2.
func (m member) allOffsets() *kmsg.OffsetFetchRequest {
	asked := kmsg.OffsetFetchRequestGroup{Group: m.group, MemberEpoch: m.generation}
	if m.id != "" {
		asked.MemberID = &m.id
	}
	return &kmsg.OffsetFetchRequest{Group: m.group, Groups: []kmsg.OffsetFetchRequestGroup{asked}}
}

func (m member) offsets(t topic, partitions ...int32) *kmsg.OffsetFetchRequest {
	request := m.allOffsets()
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: partitions}}
	request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: partitions}}
	return request
}

func stableOnly(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchRequest {
	request.RequireStable = true
	return request
}

func deleteOffsets(group string, t topic, partitions ...int32) *kmsg.OffsetDeleteRequest {
	asked := kmsg.OffsetDeleteRequestTopic{Topic: t.name}
	for _, index := range partitions {
		asked.Partitions = append(asked.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
	}
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{asked}}
}

func describeGroups(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: groups}
}

func describeConsumerGroups(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: groups}
}

func deleteGroups(groups ...string) *kmsg.DeleteGroupsRequest {
	return &kmsg.DeleteGroupsRequest{Groups: groups}
}

// flushGroup waits for a group's writes. Kafka answers some joins before they commit, and describes only what has.
func (c *client) flushGroup(group string) {
	c.peek(7, stableOnly(outsider(group).offsets(c.unknownTopic())))
}

// showGroup records all that tools can see of a group.
func (c *client) showGroup(label, group string) {
	c.flushGroup(group)
	c.send(label, 6, describeGroups(group))
	c.send(label, 1, describeConsumerGroups(group))
	c.send(label, 9, outsider(group).allOffsets())
}

// awaitGroup waits for a classic group to have a state and a size.
func (c *client) awaitGroup(group, state string, members int) {
	c.await("group "+group+" to be "+state, func() bool {
		described := peek[kmsg.DescribeGroupsResponse](c.own[1], 5, describeGroups(group)).Groups[0]
		return described.State == state && len(described.Members) == members
	})
}

// with changes a request in place, so that a script can show in one line what is special about it.
func with[Request any](request *Request, change func(*Request)) *Request {
	change(request)
	return request
}
