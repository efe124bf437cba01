package scale_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// sessionMillis outlasts the case, so that members need send only the heartbeats that are measured.
	sessionMillis   = 1_800_000
	groupPartitions = 10
)

func BenchmarkGroups(b *testing.B) {
	compare(b, "%d groups, half of each protocol, with a member and 10 offsets each", 10_000, func(r *run) {
		node := r.startNode("group.initial.rebalance.delay.ms=0",
			fmt.Sprint("group.consumer.session.timeout.ms=", sessionMillis), fmt.Sprint("group.consumer.max.session.timeout.ms=", sessionMillis))
		l := r.create(node.Address, 1, groupPartitions, 1)
		l.write(l.partitions)
		members := make([]member, r.size)
		for i := range members {
			members[i] = member{group: fmt.Sprint("group-", i), topic: l.partitions[0].topic, classic: i%2 == 0}
		}
		each := func(acts ...func(*member, conn) error) func() {
			return func() {
				for _, act := range acts {
					broker.Must(r, share(node.Address, len(members), func(c conn, i int) error {
						return persist(func() error { return act(&members[i], c) })
					}))
				}
			}
		}
		r.measure("Join", each((*member).find, (*member).join))
		r.measure("Commit", each((*member).commit))
		r.measure("A heartbeat from each", each((*member).beat))
		r.operate(node, "kafka_consumergroup_lag", r.size*groupPartitions, "groups")
		node.Kill()
		r.measure("Start after `kill -9`, until each member's heartbeat is taken", func() {
			node.Start()
			each((*member).beat)()
		})
		r.measure("Read every offset back", each((*member).checkOffsets))
		r.idle("Idle", shortWatch)
	})
}

// A member is the only one of its group.
type member struct {
	group, topic, id string
	classic          bool
	epoch            int32
}

func (m *member) find(c conn) error {
	response, err := ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: m.group})
	return cmp.Or(err, kerr.ErrorForCode(response.ErrorCode))
}

func (m *member) join(c conn) error {
	if m.classic {
		return m.joinClassic(c)
	}
	m.id = "member-of-" + m.group
	request := m.consumerHeartbeat()
	request.RebalanceTimeoutMillis, request.SubscribedTopicNames = sessionMillis, []string{m.topic}
	request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	response, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, request)
	if err := cmp.Or(err, kerr.ErrorForCode(response.ErrorCode)); err != nil {
		return err
	}
	if given := response.Assignment; given == nil || len(given.Topics) != 1 || len(given.Topics[0].Partitions) != groupPartitions {
		return fmt.Errorf("%s was assigned %+v", m.id, given)
	}
	m.epoch = response.MemberEpoch
	return nil
}

func (m *member) joinClassic(c conn) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.topic}}
	joined, err := ask[*kmsg.JoinGroupResponse](c, &kmsg.JoinGroupRequest{
		Version: 3, Group: m.group, SessionTimeoutMillis: sessionMillis, RebalanceTimeoutMillis: sessionMillis,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	})
	if err := cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
		return err
	}
	m.id, m.epoch = joined.MemberID, joined.Generation
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: m.topic, Partitions: indexes()}}}
	synced, err := ask[*kmsg.SyncGroupResponse](c, &kmsg.SyncGroupRequest{
		Version: 2, Group: m.group, Generation: m.epoch, MemberID: m.id,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}},
	})
	return cmp.Or(err, kerr.ErrorForCode(synced.ErrorCode))
}

func indexes() (all []int32) {
	for index := range int32(groupPartitions) {
		all = append(all, index)
	}
	return all
}

func (m *member) consumerHeartbeat() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: m.group, MemberID: m.id, MemberEpoch: m.epoch, RebalanceTimeoutMillis: -1}
}

func (m *member) beat(c conn) error {
	if m.classic {
		response, err := ask[*kmsg.HeartbeatResponse](c, &kmsg.HeartbeatRequest{Version: 2, Group: m.group, Generation: m.epoch, MemberID: m.id})
		return cmp.Or(err, kerr.ErrorForCode(response.ErrorCode))
	}
	response, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, m.consumerHeartbeat())
	return cmp.Or(err, kerr.ErrorForCode(response.ErrorCode))
}

func (m *member) commit(c conn) error {
	topic := kmsg.OffsetCommitRequestTopic{Topic: m.topic}
	for _, index := range indexes() {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: 1, LeaderEpoch: -1, Metadata: &m.group})
	}
	response, err := ask[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{
		Version: 9, Group: m.group, MemberID: m.id, Generation: m.epoch, Topics: []kmsg.OffsetCommitRequestTopic{topic},
	})
	if err != nil {
		return err
	}
	for _, result := range response.Topics[0].Partitions {
		err = cmp.Or(err, kerr.ErrorForCode(result.ErrorCode))
	}
	return err
}

func (m *member) checkOffsets(c conn) error {
	response, err := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 5, Group: m.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: m.topic, Partitions: indexes()}},
	})
	if err := cmp.Or(err, kerr.ErrorForCode(response.ErrorCode)); err != nil {
		return err
	}
	for _, result := range response.Topics[0].Partitions {
		if result.Offset != 1 || *result.Metadata != m.group {
			return fmt.Errorf("%s has offset %d with %q", m.group, result.Offset, *result.Metadata)
		}
	}
	return nil
}
