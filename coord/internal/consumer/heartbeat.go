package consumer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

type (
	heartbeatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	heartbeatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// Admit says whether a request that has passed CheckHeartbeat may be served, and changes nothing.
func (g *Group) Admit(s *coord.Step, caller wire.Caller, req *heartbeatRequest) error {
	instanceID := flex.Text(req.InstanceID)
	if req.MemberEpoch < joinEpoch {
		_, err := g.find(req.MemberID, req.InstanceID)
		return err
	}
	if err := g.checkRoom(s, req.MemberID, instanceID); err != nil {
		return err
	}
	if old := g.predecessor(req.MemberID, instanceID); old != nil || req.MemberEpoch == joinEpoch {
		if err := checkGrowth(s, old, func() profile { return g.amend(old, caller, req) }); err != nil {
			return err
		}
	}
	if req.MemberEpoch > joinEpoch {
		m, err := g.find(req.MemberID, req.InstanceID)
		if err != nil || req.MemberEpoch == m.epoch {
			return err
		}
		return m.checkLag(reportOf(req))
	}
	// A classic member cannot say that it is away, so it is always replaced. A member is no rival of itself: it joins
	// again after a lost reply.
	holder := g.byInstance[instanceID]
	if holder != nil && holder.id != req.MemberID && holder.epoch != awayEpoch && holder.classic == nil {
		return wire.Errorf(kerr.UnreleasedInstanceID,
			"Instance id %.255q is still in use by member %.255q, which must leave or time out first.", instanceID, holder.id)
	}
	return g.checkJoin(req.MemberID, instanceID)
}

// ConsumerHeartbeat serves a request that has been admitted: a join, a heartbeat or a leave.
func (g *Group) ConsumerHeartbeat(s *coord.Step, caller wire.Caller, req *heartbeatRequest) *heartbeatResponse {
	resp := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	if resp.Version = req.Version; req.MemberEpoch < joinEpoch {
		g.depart(s, req, resp)
	} else {
		g.beat(s, caller, req, resp)
	}
	return resp
}

func (g *Group) beat(s *coord.Step, caller wire.Caller, req *heartbeatRequest, resp *heartbeatResponse) {
	id, r := req.MemberID, reportOf(req)
	if id == "" {
		id = uuid.New().String()
	}
	old := g.predecessor(id, flex.Text(req.InstanceID))
	m, resubscribed := g.enrol(s, id, old, g.amend(old, caller, req))
	g.assignIfDue(s)
	before := m.assigned
	g.reconcile(s, m, r, resubscribed)
	g.keepAlive(s, m)

	resp.MemberID, resp.MemberEpoch = new(id), m.epoch
	resp.HeartbeatIntervalMillis = int32(g.settings(s).HeartbeatInterval.Milliseconds())
	if isFull(req) || !slices.Equal(before, m.assigned) {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topic, c := range m.assigned.byTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: c.indexes()})
		}
	}
}

// isFull recognises a request with every field set, which a client sends to join and after it has missed a reply.
func isFull(req *heartbeatRequest) bool {
	return req.RebalanceTimeoutMillis != epochs.Unchanged && req.Topics != nil &&
		(req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
}

func reportOf(req *heartbeatRequest) report {
	var owned claims
	for _, topic := range req.Topics {
		owned = owned.with(topic.TopicID, topic.Partitions)
	}
	return report{epoch: req.MemberEpoch, owned: owned.sorted(), listed: req.Topics != nil}
}

// checkLag accepts the previous epoch, as after a lost reply, if the member owns nothing that it should not.
func (m *member) checkLag(r report) error {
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
	p.instanceID = cmp.Or(flex.Text(req.InstanceID), p.instanceID)
	p.rack = cmp.Or(flex.Text(req.RackID), p.rack)
	p.assignor = cmp.Or(flex.Text(req.ServerAssignor), p.assignor)
	if req.RebalanceTimeoutMillis != epochs.Unchanged {
		p.rebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	// A join states the whole subscription, so a static member does not inherit half of its predecessor's.
	isJoin := req.MemberEpoch == joinEpoch
	if isJoin || req.SubscribedTopicNames != nil {
		names = req.SubscribedTopicNames
	}
	if isJoin || req.SubscribedTopicRegex != nil {
		expression = flex.Text(req.SubscribedTopicRegex)
	}
	if req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil {
		p.subscription = g.subscribe(names, expression)
	}
	return p
}

func (g *Group) depart(s *coord.Step, req *heartbeatRequest, resp *heartbeatResponse) {
	m := g.members[req.MemberID]
	resp.MemberID, resp.MemberEpoch = new(req.MemberID), req.MemberEpoch
	if req.MemberEpoch == leaveEpoch {
		g.remove(s, fmt.Sprintf("member %.255s left", m.id), m)
		return
	}
	// Its session runs on. Its successor starts from epoch 0, and may commit for these partitions from then.
	away := progress{epoch: awayEpoch, previousEpoch: m.previousEpoch, state: m.state, assigned: m.assigned.dated(0)}
	s.Write(g.namedKey(progressKey, m.id), away.encode())
	g.watchRevocation(s, m)
}
