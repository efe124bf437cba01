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

// A classic member takes part as if it were a follower whose leader is always ready. Its generation is its member
// epoch, JoinGroup is where it reports what it owns, and Heartbeat tells it when to do that again.

const (
	firstKnownIDVersion  = 4 // of JoinGroup: a newcomer is first sent back with its id (KIP-394)
	firstProtocolVersion = 5 // of SyncGroup: it names the protocol (KIP-559)
	firstBatchVersion    = 3 // of LeaveGroup
)

// Join serves JoinGroup. It never has to wait.
func (g *Group) Join(
	s *coord.Step, caller wire.Caller, req *kmsg.JoinGroupRequest, reply *coord.Reply[*kmsg.JoinGroupResponse],
) {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.Version = req.Version
	resp.ErrorCode, _ = wire.Status(g.join(s, caller, req, resp))
	reply.Resolve(s, resp)
}

func (g *Group) join(
	s *coord.Step, caller wire.Caller, req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse,
) error {
	id, instanceID := cmp.Or(req.MemberID, uuid.New().String()), flex.Text(req.InstanceID)
	if err := g.checkClassicJoin(s, req); err != nil {
		return err
	}
	if req.MemberID == "" && instanceID == "" && req.Version >= firstKnownIDVersion {
		resp.MemberID = id
		return kerr.MemberIDRequired
	}
	metadata, err := readSubscription(req.Protocols[0].Metadata)
	if err != nil {
		return err
	}

	old, p := g.predecessor(id, instanceID), g.classicProfile(caller, req, metadata)
	if err := checkGrowth(s, old, func() profile { return p }); err != nil {
		return err
	}
	converts := old != nil && old.classic == nil
	m, resubscribed := g.enrol(s, id, old, p)
	g.assignIfDue(s)
	g.reconcile(s, m, report{epoch: m.epoch, owned: ownedIn(s.Image, metadata), listed: true}, resubscribed)
	g.keepAlive(s, m)
	g.await(s, m, "sync")
	resp.MemberID, resp.Generation = id, m.epoch
	resp.ProtocolType, resp.Protocol = new(protocolType), new(m.classic.protocols[0].name)
	if converts {
		g.tryDowngrade(s, fmt.Sprintf("member %.255s went back to the classic protocol", id), !g.isStable())
	}
	return nil
}

func (g *Group) checkClassicJoin(s *coord.Step, req *kmsg.JoinGroupRequest) error {
	size, longest := 0, max(len(req.MemberID), len(flex.Text(req.InstanceID)))
	for _, p := range req.Protocols {
		size, longest = size+len(p.Metadata), max(longest, len(p.Name))
	}
	isCommon := func(p kmsg.JoinGroupRequestProtocol) bool { return g.allSupport(p.Name) }
	switch settings, full := &s.Settings.Broker.Groups, g.checkRoom(s, req.MemberID, flex.Text(req.InstanceID)); {
	case len(req.Protocols) > maxProtocols || size > maxSubscriptionBytes || longest > epochs.MaxString:
		return kerr.InvalidRequest
	case !settings.Upgrade && !settings.Downgrade:
		return kerr.InconsistentGroupProtocol
	case full != nil:
		return full
	case req.ProtocolType != protocolType || !slices.ContainsFunc(req.Protocols, isCommon):
		return kerr.InconsistentGroupProtocol
	case req.MemberID != "" && flex.Text(req.InstanceID) != "":
		_, err := g.find(req.MemberID, req.InstanceID)
		return err
	}
	return nil
}

// allSupport reports whether every classic member supports a protocol. A downgrade needs one that all do.
func (g *Group) allSupport(name string) bool {
	for _, m := range g.members {
		if m.classic != nil && m.classic.find(name) == nil {
			return false
		}
	}
	return true
}

func (c *classicProfile) find(name string) *protocol {
	if i := slices.IndexFunc(c.protocols, func(p protocol) bool { return p.name == name }); i >= 0 {
		return &c.protocols[i]
	}
	return nil
}

func (g *Group) classicProfile(
	caller wire.Caller, req *kmsg.JoinGroupRequest, metadata kmsg.ConsumerMemberMetadata,
) profile {
	p := profile{
		instanceID:             flex.Text(req.InstanceID),
		rack:                   flex.Text(metadata.Rack),
		clientID:               caller.ClientID,
		host:                   caller.Host,
		subscription:           g.subscribe(metadata.Topics, ""),
		rebalanceTimeoutMillis: req.RebalanceTimeoutMillis,
		classic:                &classicProfile{sessionTimeoutMillis: req.SessionTimeoutMillis},
	}
	if p.rebalanceTimeoutMillis < 0 { // version 0 has none
		p.rebalanceTimeoutMillis = req.SessionTimeoutMillis
	}
	for _, offered := range req.Protocols {
		p.classic.protocols = append(p.classic.protocols, protocol{offered.Name, offered.Metadata})
	}
	return p
}

// Sync serves SyncGroup. It never has to wait, and writes nothing.
func (g *Group) Sync(s *coord.Step, req *kmsg.SyncGroupRequest, reply *coord.Reply[*kmsg.SyncGroupResponse]) {
	resp := kmsg.NewPtrSyncGroupResponse()
	resp.Version = req.Version
	resp.ErrorCode, _ = wire.Status(g.sync(s, req, resp))
	reply.Resolve(s, resp)
}

func (g *Group) sync(s *coord.Step, req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) error {
	m, err := g.findClassic(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	chosen := m.classic.protocols[0]
	agrees := flex.Text(req.ProtocolType) == protocolType && flex.Text(req.Protocol) == chosen.name
	if req.Version >= firstProtocolVersion && !agrees {
		return kerr.InconsistentGroupProtocol
	}
	g.keepAlive(s, m)
	// A member with partitions to give up is behind too, but learns of them only from this reply.
	if m.epoch < g.assigned.Epoch && m.state != unrevoked {
		return g.askToRejoin(s, m)
	}
	s.Cancel(&m.deadline)
	resp.ProtocolType, resp.Protocol = new(protocolType), new(chosen.name)
	resp.MemberAssignment = encodeAssignment(s.Image, m.assigned, chosen.metadata)
	return nil
}

// Heartbeat serves the classic Heartbeat. It writes nothing.
func (g *Group) Heartbeat(s *coord.Step, req *kmsg.HeartbeatRequest) error {
	m, err := g.findClassic(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	g.keepAlive(s, m)
	// With no member of the consumer protocol, only a join can have the assignment computed.
	if m.epoch < g.assigned.Epoch || m.state == unrevoked || g.classicMembers == g.Size() && g.isAssignmentDue(s) ||
		m.state == unreleased && !g.isWaiting(s, m) {
		return g.askToRejoin(s, m)
	}
	return nil
}

// isWaiting reports whether another member still holds part of m's target. One rejoin then fetches all of it.
func (g *Group) isWaiting(s *coord.Step, m *member) bool {
	_, missing := g.wanted(s, m).split(m.assigned.has)
	return slices.ContainsFunc(missing, func(c claim) bool { return g.isHeldByOther(m, c) })
}

func (g *Group) askToRejoin(s *coord.Step, m *member) error {
	if !m.deadline.Pending() {
		g.await(s, m, "rejoin")
	}
	return kerr.RebalanceInProgress
}

func (g *Group) findClassic(memberID string, instanceID *string, generation int32) (*member, error) {
	m, err := g.find(memberID, instanceID)
	switch {
	case err != nil:
		return nil, err
	case m.classic == nil:
		return nil, kerr.UnknownMemberID
	case generation != m.epoch:
		return nil, m.standing().CheckEpoch(generation)
	}
	return m, nil
}

// Leave serves LeaveGroup, with which tools also remove members of either protocol.
func (g *Group) Leave(s *coord.Step, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	resp := kmsg.NewPtrLeaveGroupResponse()
	resp.Version = req.Version
	named, isBatch := req.Members, req.Version >= firstBatchVersion
	if !isBatch {
		named = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	var leaving []*member
	var reason string
	for _, each := range named {
		id := each.MemberID
		if holder := g.byInstance[flex.Text(each.InstanceID)]; holder != nil && id == "" {
			id = holder.id
		}
		m, err := g.find(id, each.InstanceID)
		if err == nil {
			leaving = append(leaving, m)
			reason = fmt.Sprintf("member %.255s left: %.255s", id, cmp.Or(flex.Text(each.Reason), "no reason given"))
		}
		if code, _ := wire.Status(err); isBatch {
			resp.Members = append(resp.Members,
				kmsg.LeaveGroupResponseMember{MemberID: each.MemberID, InstanceID: each.InstanceID, ErrorCode: code})
		} else {
			resp.ErrorCode = code
		}
	}
	if len(leaving) > 0 {
		g.remove(s, reason, leaving...)
	}
	return resp
}
