package consumer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

type (
	heartbeatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	heartbeatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// ConsumerHeartbeat serves a request that has passed CheckHeartbeat: a join, a heartbeat or a leave.
func (g *Group) ConsumerHeartbeat(s *coord.Step, caller wire.Caller, req *heartbeatRequest) *heartbeatResponse {
	resp := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	resp.Version = req.Version
	var err error
	switch {
	case req.MemberEpoch != joinEpoch && !g.Exists():
		err = wire.Errorf(kerr.GroupIDNotFound, "Consumer group %.255q not found.", g.id)
	case req.MemberEpoch < joinEpoch:
		err = g.depart(s, req, resp)
	default:
		err = g.beat(s, caller, req, resp)
	}
	resp.ErrorCode, resp.ErrorMessage = wire.Status(err)
	return resp
}

func (g *Group) beat(s *coord.Step, caller wire.Caller, req *heartbeatRequest, resp *heartbeatResponse) error {
	id, r := req.MemberID, reportOf(req)
	if id == "" {
		id = uuid.New().String()
	}
	old, err := g.admit(s, id, req.InstanceID, r)
	if err != nil {
		return err
	}
	m, resubscribed := g.enrol(s, id, old, g.amend(old, caller, req))
	g.assignIfDue(s)
	before := m.progress
	g.reconcile(s, m, r, resubscribed)
	g.keepAlive(s, m)

	resp.MemberID, resp.MemberEpoch = new(id), m.epoch
	resp.HeartbeatIntervalMillis = int32(g.settings(s).HeartbeatInterval.Milliseconds())
	if isFull(req) || r.epoch != before.epoch || !slices.Equal(before.assigned, m.assigned) {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topic, c := range m.assigned.byTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: c.indexes()})
		}
	}
	return nil
}

// isFull recognises a request with every field set, which a client sends to join and after it has missed a reply.
func isFull(req *heartbeatRequest) bool {
	return req.RebalanceTimeoutMillis != unchanged && req.Topics != nil &&
		(req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
}

func reportOf(req *heartbeatRequest) report {
	var owned claims
	for _, topic := range req.Topics {
		owned = owned.with(topic.TopicID, topic.Partitions)
	}
	return report{epoch: req.MemberEpoch, owned: owned.sorted(), listed: req.Topics != nil}
}

// admit returns the member that a heartbeat continues, which is nil for a newcomer.
func (g *Group) admit(s *coord.Step, id string, instanceID *string, r report) (*member, error) {
	if r.epoch != joinEpoch {
		m, err := g.find(id, instanceID)
		if err != nil {
			return nil, err
		}
		return m, m.checkEpoch(r)
	}
	old := g.predecessor(id, text(instanceID))
	// A classic member cannot say that it is away, so it is always replaced.
	if old != nil && old.id != id && old.epoch != awayEpoch && old.classic == nil {
		return nil, wire.Errorf(kerr.UnreleasedInstanceID,
			"Instance id %.255q is still in use by member %.255q, which must leave or time out first.",
			*instanceID, old.id)
	}
	return old, g.checkJoin(s, id, text(instanceID))
}

// checkEpoch accepts the previous epoch too, as after a lost reply, if the member owns nothing that it should not.
func (m *member) checkEpoch(r report) error {
	if r.epoch == m.epoch {
		return nil
	}
	if _, foreign := r.owned.split(m.assigned.has); r.epoch < m.epoch && r.epoch == m.previousEpoch &&
		r.listed && len(foreign) == 0 {
		return nil
	}
	return wire.Errorf(kerr.FencedMemberEpoch,
		"The member has epoch %d, but the coordinator knows it at %d. It must abandon all its partitions and rejoin.",
		r.epoch, m.epoch)
}

// amend returns a member's profile as a heartbeat leaves it. Fields that are left out keep their values.
func (g *Group) amend(old *member, caller wire.Caller, req *heartbeatRequest) profile {
	var p profile
	var names []string
	var expression string
	if old != nil {
		p, names, expression = old.profile, old.subscription.names, old.subscription.pattern
	}
	p.clientID, p.host, p.classic = caller.ClientID, caller.Host, nil
	p.instanceID = cmp.Or(text(req.InstanceID), p.instanceID)
	p.rack = cmp.Or(text(req.RackID), p.rack)
	p.assignor = cmp.Or(text(req.ServerAssignor), p.assignor)
	if req.RebalanceTimeoutMillis != unchanged {
		p.rebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	// A join states the whole subscription, so a static member does not inherit half of its predecessor's.
	isJoin := req.MemberEpoch == joinEpoch
	if isJoin || req.SubscribedTopicNames != nil {
		names = req.SubscribedTopicNames
	}
	if isJoin || req.SubscribedTopicRegex != nil {
		expression = text(req.SubscribedTopicRegex)
	}
	if req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil {
		p.subscription = g.subscribe(names, expression)
	}
	return p
}

func (g *Group) depart(s *coord.Step, req *heartbeatRequest, resp *heartbeatResponse) error {
	m, err := g.find(req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	resp.MemberID, resp.MemberEpoch = new(req.MemberID), req.MemberEpoch
	if req.MemberEpoch == leaveEpoch {
		g.remove(s, fmt.Sprintf("member %.255s left", m.id), m)
		return nil
	}
	// Its session runs on. Its successor starts from epoch 0, and may commit for these partitions from then.
	away := progress{epoch: awayEpoch, previousEpoch: m.previousEpoch, state: m.state, assigned: m.assigned.dated(0)}
	s.Write(g.namedKey(progressKey, m.id), away.encode())
	g.watchRevocation(s, m)
	return nil
}
