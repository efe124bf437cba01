package classic

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

const versionLeavingInBatches = 3 // KIP-345

// Heartbeat renews a member's session, and writes nothing. Between join and sync it succeeds, since the member has
// nothing more to do.
func (g *Group) Heartbeat(s *coord.Step, req *kmsg.HeartbeatRequest) error {
	m, code := g.current(req.MemberID, req.InstanceID, req.Generation)
	if code != nil {
		return code
	}
	g.keepAlive(s, m)
	if g.state == preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave handles LeaveGroup. All who leave in one request share a rebalance.
func (g *Group) Leave(s *coord.Step, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	leavers := req.Members
	if req.Version < versionLeavingInBatches {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	resp := &kmsg.LeaveGroupResponse{Version: req.Version}
	var why cause
	for _, leaver := range leavers {
		result := kmsg.LeaveGroupResponseMember{MemberID: leaver.MemberID, InstanceID: leaver.InstanceID}
		if m, code := g.identifyLeaver(leaver); code == nil {
			g.remove(s, m)
			why = cause{"a member left", m.id, leaver.Reason}
		} else if !g.dropPending(s, leaver.MemberID) {
			result.ErrorCode = code.Code
		}
		resp.Members = append(resp.Members, result)
	}
	if why.member != "" {
		g.rebalance(s, why)
	} else {
		g.advance(s)
	}
	if req.Version < versionLeavingInBatches {
		resp.ErrorCode, resp.Members = resp.Members[0].ErrorCode, nil
	}
	return resp
}

// identifyLeaver also lets an operator name a static member by its instance id alone.
func (g *Group) identifyLeaver(leaver kmsg.LeaveGroupRequestMember) (*member, *kerr.Error) {
	if leaver.MemberID == "" && leaver.InstanceID != nil && g.statics[*leaver.InstanceID] != nil {
		return g.statics[*leaver.InstanceID], nil
	}
	return g.identify(leaver.MemberID, leaver.InstanceID)
}

// current identifies a member that claims to be of this generation.
func (g *Group) current(memberID string, instanceID *string, generation int32) (*member, *kerr.Error) {
	m, code := g.identify(memberID, instanceID)
	if code == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, code
}

// keepAlive starts a member's session anew, unless that is suspended.
func (g *Group) keepAlive(s *coord.Step, m *member) {
	if !m.join.waits() && !m.sync.waits() {
		s.Schedule(&m.session, m.sessionTimeout, m.expire)
	}
}

func (g *Group) add(p profile) *member {
	g.arrivals++
	m := &member{profile: p, arrival: g.arrivals}
	m.expire = func(s *coord.Step) { g.expire(s, m) }
	g.index(m)
	return m
}

func (g *Group) expire(s *coord.Step, m *member) {
	why := cause{reason: "a member's session timed out", member: m.id}
	if g.state == preparing {
		g.drop(s, m, why.reason)
	} else {
		g.remove(s, m)
	}
	g.rebalance(s, why)
}

// remove takes a member out. The caller sees to the rebalance.
func (g *Group) remove(s *coord.Step, m *member) {
	g.dismiss(s, m, "", kerr.UnknownMemberID)
	g.excuseSync(m)
	g.unindex(m)
	if g.leader == m {
		g.leader = nil
	}
}

// dismiss ends a member's session, and refuses what it has parked. A join's reply names memberID.
func (g *Group) dismiss(s *coord.Step, m *member, memberID string, code *kerr.Error) {
	s.Cancel(&m.session)
	if m.join.waits() {
		refuseJoin(s, g.unparkJoin(m), memberID, code)
	}
	if m.sync.waits() {
		refuseSync(s, m.sync, code)
		m.sync = syncCall{}
	}
}
