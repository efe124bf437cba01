package classic

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	versionRequiringID    = 4 // KIP-394
	versionSkippingAssign = 9 // KIP-814

	// newcomerTimeout bounds a member's first join. A client that gives up on one tries again under another id, so a
	// long rebalance would otherwise fill the group with members that nobody speaks for.
	newcomerTimeout = 5 * time.Minute
)

type joinCall = parked[*kmsg.JoinGroupResponse]

// Join handles JoinGroup. The reply is resolved at once, or when the rebalance has gathered its members.
func (g *Group) Join(
	s *coord.Step, caller wire.Caller, req *kmsg.JoinGroupRequest, reply *coord.Reply[*kmsg.JoinGroupResponse],
) {
	call := joinCall{reply, req.Version}
	if err := checkShape(req); err != nil {
		g.warn(caller.ClientID, kerr.InvalidRequest, err)
		refuseJoin(s, call, req.MemberID, kerr.InvalidRequest)
		return
	}
	if err := g.checkSize(s.Settings.Broker.Groups.MaxClassicSize, g.members[req.MemberID]); err != nil {
		g.turnAway(s, caller, req.MemberID, call, err)
		return
	}
	p := newProfile(caller, req)
	m, code := g.checkJoin(req, &p)
	if code != nil {
		refuseJoin(s, call, req.MemberID, code)
		return
	}
	if m != nil {
		p.instanceID = m.instanceID // a static member stays one, even if it leaves its instance id out
	}
	if err := g.checkRoom(s, m, &p); err != nil {
		g.turnAway(s, caller, req.MemberID, call, err)
		return
	}

	switch why := (cause{member: p.id, clientReason: req.Reason}); {
	case m != nil && m.id == p.id:
		g.rejoin(s, m, p, call, why)
	case m != nil:
		g.replace(s, m, p, call, why)
	case req.MemberID == "" && req.InstanceID == nil && req.Version >= versionRequiringID:
		g.requireID(s, p, call)
	default:
		g.protocolType = req.ProtocolType
		g.admit(s, p, call, why)
	}
}

func newProfile(caller wire.Caller, req *kmsg.JoinGroupRequest) profile {
	p := profile{id: req.MemberID, instanceID: req.InstanceID, clientID: caller.ClientID, host: caller.Host}
	p.setTimeouts(req.SessionTimeoutMillis, req.RebalanceTimeoutMillis)
	if req.Version == 0 {
		p.rebalanceTimeout = p.sessionTimeout
	}
	for _, offered := range req.Protocols {
		if p.rank(offered.Name) < 0 {
			p.protocols = append(p.protocols, protocol{offered.Name, bytes.Clone(offered.Metadata)})
		}
	}
	switch {
	case p.id != "":
	case p.instanceID != nil:
		p.id = newMemberID(*p.instanceID) // before version 9, clients know a static leader by this prefix
	default:
		p.id = newMemberID(clip(p.clientID, maxClientPrefix))
	}
	return p
}

func (p *profile) setTimeouts(sessionMillis, rebalanceMillis int32) {
	if rebalanceMillis < 0 {
		rebalanceMillis = sessionMillis
	}
	p.sessionTimeout = time.Duration(sessionMillis) * time.Millisecond
	p.rebalanceTimeout = time.Duration(rebalanceMillis) * time.Millisecond
}

func newMemberID(prefix string) string {
	id := uuid.New()
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", prefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// checkJoin returns the member whose place the join takes, if there is one.
func (g *Group) checkJoin(req *kmsg.JoinGroupRequest, p *profile) (*member, *kerr.Error) {
	switch {
	case !g.speaks(req.ProtocolType, p.protocols):
		return nil, kerr.InconsistentGroupProtocol
	case req.MemberID == "" && req.InstanceID != nil:
		return g.statics[*req.InstanceID], nil
	case req.MemberID == "" || req.InstanceID == nil && g.pending[req.MemberID] != nil:
		return nil, nil
	case g.pending[req.MemberID] != nil: // a dynamic member's id with an instance id, for which Kafka has no better code
		return nil, kerr.UnknownServerError
	}
	return g.identify(req.MemberID, req.InstanceID)
}

func (g *Group) speaks(protocolType string, offered []protocol) bool {
	if g.state == empty {
		return protocolType != "" && len(offered) > 0
	}
	return protocolType == g.protocolType && slices.ContainsFunc(offered, g.allSupport)
}

// turnAway refuses a join for which there is no room, and forgets its id, so that a rebalance does not wait for it.
func (g *Group) turnAway(s *coord.Step, caller wire.Caller, memberID string, call joinCall, why error) {
	g.warn(caller.ClientID, kerr.GroupMaxSizeReached, why)
	refuseJoin(s, call, "", kerr.GroupMaxSizeReached)
	if m := g.members[memberID]; m != nil {
		g.remove(s, m)
		g.rebalance(s, cause{member: memberID}.is("a member no longer fits"))
	} else if g.dropPending(s, memberID) {
		g.advance(s)
	}
}

// requireID has a newcomer join again with an id, so that a join which it retries does not make a second member.
func (g *Group) requireID(s *coord.Step, p profile, call joinCall) {
	if len(g.pending) >= maxPending {
		code := kerr.CoordinatorLoadInProgress // clients back off and try again
		g.warn(p.clientID, code, fmt.Errorf("the limit of %d unused member ids is reached", maxPending))
		refuseJoin(s, call, "", code)
		return
	}
	if g.pending == nil {
		g.pending = map[string]*coord.Timer{}
	}
	id, timer := p.id, new(coord.Timer)
	g.pending[id] = timer
	s.Schedule(timer, p.sessionTimeout, func(s *coord.Step) {
		g.dropPending(s, id)
		g.advance(s)
	})
	refuseJoin(s, call, id, kerr.MemberIDRequired)
}

func (g *Group) dropPending(s *coord.Step, id string) (found bool) {
	timer, found := g.pending[id]
	if found {
		s.Cancel(timer)
		delete(g.pending, id)
	}
	return found
}

func (g *Group) admit(s *coord.Step, p profile, call joinCall, why cause) {
	g.dropPending(s, p.id)
	m := g.add(p)
	g.parkJoin(s, m, call)
	s.Schedule(&m.session, newcomerTimeout, m.expire)
	g.round.grew = true
	g.rebalance(s, why.is("a member joined"))
}

func (g *Group) rejoin(s *coord.Step, m *member, p profile, call joinCall, why cause) {
	switch {
	case g.state == preparing:
	case !m.offersSame(&p):
		why = why.is("a member changed its metadata")
	case g.state == stable && m == g.leader:
		why = why.is("the leader joined again") // which is how it asks to assign anew, as when a topic has grown
	default: // it has missed the reply to its last join
		g.keepAlive(s, m)
		call.reply.Resolve(s, g.joined(m, call.version))
		return
	}
	g.update(m, p)
	g.parkJoin(s, m, call)
	g.rebalance(s, why)
}

// replace gives a static member's place to its new incarnation, and fences the old one.
func (g *Group) replace(s *coord.Step, m *member, p profile, call joinCall, why cause) {
	oldID := m.id
	g.dismiss(s, m, oldID, kerr.FencedInstanceID)
	g.update(m, p)
	if g.state != stable {
		// While completing, the leader may be assigning to the old id.
		g.parkJoin(s, m, call)
		g.rebalance(s, why.is("a static member was replaced during a rebalance"))
		return
	}
	if g.vote(g.bySeniority()) != g.protocol {
		g.parkJoin(s, m, call)
		g.rebalance(s, why.is("a static member changed the choice of protocol"))
		return
	}
	g.store(s)
	g.keepAlive(s, m)
	resp := g.joined(m, call.version)
	// A stable group ignores assignments, so the leader must not make any. An old client is told that it does not lead.
	if m == g.leader && call.version >= versionSkippingAssign {
		resp.SkipAssignment = true
	} else if m == g.leader {
		resp.LeaderID, resp.Members = oldID, nil
	}
	call.reply.Resolve(s, resp)
	g.logger.Info("A static member is back without a rebalance", "group", forLog(g.id), "generation", g.generation,
		"member", forLog(m.id))
}

// parkJoin suspends a member's session, since a client does not heartbeat while it waits.
func (g *Group) parkJoin(s *coord.Step, m *member, call joinCall) {
	if m.join.waits() {
		refuseJoin(s, g.unparkJoin(m), m.id, kerr.RebalanceInProgress) // the client has given up on that one
	}
	m.join = call
	g.joining++
	s.Cancel(&m.session)
}

func (g *Group) unparkJoin(m *member) joinCall {
	call := m.join
	m.join = joinCall{}
	g.joining--
	return call
}

// joined tells a member of the current generation, and the leader of its members too.
func (g *Group) joined(m *member, version int16) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Version: version, Generation: g.generation, ProtocolType: new(g.protocolType), LeaderID: g.leader.id,
		MemberID: m.id,
	}
	if g.protocol != "" {
		resp.Protocol = new(g.protocol)
	}
	if m == g.leader {
		for _, led := range g.bySeniority() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: led.id, InstanceID: led.instanceID, ProtocolMetadata: led.metadata(g.protocol),
			})
		}
	}
	return resp
}

func refuseJoin(s *coord.Step, call joinCall, memberID string, code *kerr.Error) {
	call.reply.Resolve(s, &kmsg.JoinGroupResponse{
		Version: call.version, ErrorCode: code.Code, Generation: -1, MemberID: memberID,
	})
}
