package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicProtocol rebalances eagerly, and its leaders assign at random.
type classicProtocol struct{ *member }

func (m classicProtocol) heartbeat(coordinator *machine) (err error) {
	if m.joined {
		var response *kmsg.HeartbeatResponse
		request := &kmsg.HeartbeatRequest{Version: 4, Group: m.group.name, Generation: m.generation, MemberID: m.id}
		if response, err = ask[*kmsg.HeartbeatResponse](m.client, coordinator, request); err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
	} else if err = m.join(coordinator); errors.Is(err, kerr.MemberIDRequired) {
		err = m.join(coordinator)
	}
	if errors.Is(err, kerr.UnknownMemberID) && !m.joined {
		m.id = ""
	}
	return err
}

func (m classicProtocol) join(coordinator *machine) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{events}}
	response, err := ask[*kmsg.JoinGroupResponse](m.client, coordinator, &kmsg.JoinGroupRequest{
		Version: pick[int16](m.random, 3, 9), Group: m.group.name, MemberID: m.id, ProtocolType: "consumer",
		SessionTimeoutMillis: sessionMillis, RebalanceTimeoutMillis: rebalanceMillis,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "random", Metadata: subscription.AppendTo(nil)}},
	})
	if err != nil {
		return err
	}
	if err = kerr.ErrorForCode(response.ErrorCode); err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.id = response.MemberID
	}
	if err != nil {
		return err
	}
	m.generation = response.Generation
	return m.sync(coordinator, response.Members)
}

// sync is given members only if this one leads.
func (m classicProtocol) sync(coordinator *machine, members []kmsg.JoinGroupResponseMember) error {
	request := &kmsg.SyncGroupRequest{Version: 4, Group: m.group.name, Generation: m.generation, MemberID: m.id}
	shares := make([][]int32, len(members))
	for partition := int32(0); partition < partitions && len(members) > 0; partition++ {
		i := m.random.IntN(len(members))
		shares[i] = append(shares[i], partition)
	}
	for i, share := range shares {
		assignment := kmsg.ConsumerMemberAssignment{
			Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: events, Partitions: share}},
		}
		request.GroupAssignment = append(request.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: members[i].MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	response, err := ask[*kmsg.SyncGroupResponse](m.client, coordinator, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return err
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(response.MemberAssignment); err != nil {
		m.world.fail(fmt.Errorf("%s was given the assignment %x: %w", m.name, response.MemberAssignment, err))
		return err
	}
	m.joined = true
	m.accept(assignment.Topics[0].Partitions)
	return nil
}

func (m classicProtocol) leave(coordinator *machine) error {
	request := &kmsg.LeaveGroupRequest{Version: 2, Group: m.group.name, MemberID: m.id}
	_, err := ask[*kmsg.LeaveGroupResponse](m.client, coordinator, request)
	return err
}

// consumerProtocol is KIP-848's.
type consumerProtocol struct {
	*member
	topicID [16]byte
	// reported is what the coordinator has heard that the member owns, and sure says that it has answered.
	reported []int32
	sure     bool
}

func (m *consumerProtocol) heartbeat(coordinator *machine) error {
	if m.id == "" {
		m.id = fmt.Sprint(m.name, "-", m.random.Uint32())
	}
	if !m.joined {
		m.generation = 0
	}
	request := m.request(m.generation)
	if !m.joined || !m.sure {
		request.RebalanceTimeoutMillis, request.SubscribedTopicNames = rebalanceMillis, []string{events}
	}
	if !m.joined || !m.sure || !slices.Equal(m.reported, m.owned) {
		request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: m.topicID, Partitions: m.owned}}
		request.Topics = request.Topics[:min(1, len(m.owned))]
	}
	response, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](m.client, coordinator, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if m.sure = err == nil; err != nil {
		return err
	}
	m.joined, m.generation, m.reported = true, response.MemberEpoch, m.owned
	if response.Assignment != nil {
		var assigned []int32
		for _, topic := range response.Assignment.Topics {
			m.topicID, assigned = topic.TopicID, topic.Partitions
		}
		m.accept(assigned)
	}
	return nil
}

func (m *consumerProtocol) request(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: m.group.name, MemberID: m.id, MemberEpoch: epoch, RebalanceTimeoutMillis: -1,
	}
}

func (m *consumerProtocol) leave(coordinator *machine) error {
	_, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](m.client, coordinator, m.request(-1))
	return err
}
