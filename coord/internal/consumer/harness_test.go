package consumer

import (
	"cmp"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/coordtest"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

const groupID = "g"

var caller = wire.Caller{ClientID: "app", Host: "/127.0.0.1"}

// machine is a coordinator of one group.
type machine struct{ *Group }

func (machine) EndTransaction(int64, bool) {}

func (m machine) Begin(s *coord.Step) {
	m.Group.Begin(s)
	m.CatchUp(s)
}

type harness struct{ *coordtest.Driver[machine] }

func newHarness(t coordtest.T, logger *slog.Logger, settings ...string) harness {
	return harness{coordtest.New(t, func() machine { return machine{New(groupID, logger)} }, settings...)}
}

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

func (h harness) addTopicWithID(name string, id uuid.UUID) {
	h.Apply(meta.CreateTopic(&meta.Topic{ID: id, Name: name, Partitions: []meta.Partition{{Replicas: []int32{1}}}})...)
}

// newHeartbeat returns a request that leaves out all it can.
func newHeartbeat(id string, epoch int32) *heartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Version, req.Group, req.MemberID, req.MemberEpoch = 1, groupID, id, epoch
	if epoch == joinEpoch {
		req.RebalanceTimeoutMillis, req.Topics = 20_000, ownedTopics(nil)
	}
	return req
}

func ownedTopics(owned claims) []kmsg.ConsumerGroupHeartbeatRequestTopic {
	topics := []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for id, c := range owned.byTopic() {
		topics = append(topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: c.indexes()})
	}
	return topics
}

func assignedBy(resp *heartbeatResponse) claims {
	var assigned claims
	for _, topic := range resp.Assignment.Topics {
		assigned = assigned.with(topic.TopicID, topic.Partitions)
	}
	return assigned.sorted()
}

func (h harness) beat(req *heartbeatRequest) *heartbeatResponse {
	resp, err := new(heartbeatResponse), CheckHeartbeat(h.Settings, req)
	if err == nil {
		h.Do(func(s *coord.Step) {
			if err = cmp.Or(h.Machine.Admit(s, caller, req), CheckPattern(h.Image, req)); err == nil {
				resp = h.Machine.ConsumerHeartbeat(s, caller, req)
			}
		})
	}
	resp.ErrorCode, resp.ErrorMessage = wire.Status(err)
	return resp
}

func (h harness) subscription(topics []string, owned claims) []byte {
	metadata := kmsg.ConsumerMemberMetadata{Version: 3, Topics: topics}
	for _, topic := range owned.describe(h.Image).TopicPartitions {
		metadata.OwnedPartitions = append(metadata.OwnedPartitions,
			kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return metadata.AppendTo(nil)
}

func newJoin(id string, instanceID *string, subscription []byte, protocols ...string) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: 9, Group: groupID, MemberID: id, InstanceID: instanceID, ProtocolType: protocolType,
		SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 20_000,
	}
	for _, name := range protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription})
	}
	return req
}

func (h harness) join(req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	reply := coord.NewReply[*kmsg.JoinGroupResponse]()
	h.Do(func(s *coord.Step) { h.Machine.Join(s, caller, req, reply) })
	resp, _ := reply.Value()
	return resp
}

func (h harness) sync(id string, generation int32, protocol string) (assigned claims, code int16) {
	reply := coord.NewReply[*kmsg.SyncGroupResponse]()
	req := &kmsg.SyncGroupRequest{
		Version: 5, MemberID: id, Generation: generation, ProtocolType: new(protocolType), Protocol: &protocol,
	}
	h.Do(func(s *coord.Step) { h.Machine.Sync(s, req, reply) })
	resp, _ := reply.Value()
	return h.readAssigned(resp.MemberAssignment), resp.ErrorCode
}

func (h harness) readAssigned(src []byte) claims {
	assignment, _ := readAssignment(src)
	return assignedIn(h.Image, assignment)
}

func (h harness) classicBeat(id string, instanceID *string, generation int32) (err error) {
	req := &kmsg.HeartbeatRequest{MemberID: id, InstanceID: instanceID, Generation: generation}
	h.Do(func(s *coord.Step) { err = h.Machine.Heartbeat(s, req) })
	return err
}

func (h harness) leave(req *kmsg.LeaveGroupRequest) (resp *kmsg.LeaveGroupResponse) {
	h.Do(func(s *coord.Step) { resp = h.Machine.Leave(s, req) })
	return resp
}

// commit returns the verdict on a commit for one partition.
func (h harness) commit(id string, epoch int32, version int16, transactional bool, p partition) (err error) {
	h.Do(func(s *coord.Step) {
		perPartition, refusal := h.Machine.CheckCommit(s, id, nil, epoch, version, transactional)
		if err = refusal; perPartition != nil {
			err = perPartition(p.topic, p.index)
		}
	})
	return err
}
