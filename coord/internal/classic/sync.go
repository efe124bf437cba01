package classic

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

const versionNamingProtocol = 5 // KIP-559

type syncCall = parked[*kmsg.SyncGroupResponse]

// Sync handles SyncGroup. The reply is resolved at once, or when the leader has brought the assignment.
func (g *Group) Sync(s *coord.Step, req *kmsg.SyncGroupRequest, reply *coord.Reply[*kmsg.SyncGroupResponse]) {
	call := syncCall{reply, req.Version}
	m, code := g.checkSync(req)
	if code != nil {
		refuseSync(s, call, code)
		return
	}
	g.excuseSync(m)
	if g.owingSync == 0 {
		s.Cancel(&g.deadline)
	}
	if m.sync.waits() {
		refuseSync(s, m.sync, kerr.RebalanceInProgress) // the client has given up on that one
	}
	m.sync = call
	s.Cancel(&m.session)
	switch {
	case g.state == stable:
		g.deliver(s, m)
	case m == g.leader:
		g.assign(s, req.GroupAssignment)
	}
}

func (g *Group) checkSync(req *kmsg.SyncGroupRequest) (*member, *kerr.Error) {
	named := req.Version >= versionNamingProtocol
	if named && (req.ProtocolType == nil || req.Protocol == nil) {
		return nil, kerr.InconsistentGroupProtocol
	}
	m, code := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case code != nil:
		return nil, code
	case named && (*req.ProtocolType != g.protocolType || g.protocol != "" && *req.Protocol != g.protocol):
		return nil, kerr.InconsistentGroupProtocol
	case g.state == preparing:
		return nil, kerr.RebalanceInProgress
	}
	return m, nil
}

// assign takes the leader's assignment. A member that it leaves out gets no bytes.
func (g *Group) assign(s *coord.Step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	if err := g.checkAssignments(s, assignments); err != nil {
		code := kerr.UnknownServerError // Kafka's answer when the record is too large
		g.warn(g.leader.clientID, code, err)
		g.abandonSyncs(s, code)
		g.rebalance(s, cause{member: g.leader.id}.is("the assignment is too large"))
		return
	}
	for _, m := range g.members {
		m.assignment = nil
	}
	for _, a := range assignments {
		if m := g.members[a.MemberID]; m != nil {
			m.assignment = bytes.Clone(a.MemberAssignment)
		}
	}
	g.finish(s, stable)
	for _, m := range g.bySeniority() {
		if m.sync.waits() {
			g.deliver(s, m)
		}
	}
}

func (g *Group) deliver(s *coord.Step, m *member) {
	m.sync.reply.Resolve(s, &kmsg.SyncGroupResponse{
		Version: m.sync.version, ProtocolType: new(g.protocolType), Protocol: new(g.protocol),
		MemberAssignment: m.assignment,
	})
	m.sync = syncCall{}
	g.keepAlive(s, m)
}

// abandonSyncs ends a generation that never got its assignment.
func (g *Group) abandonSyncs(s *coord.Step, code *kerr.Error) {
	for _, m := range g.bySeniority() {
		m.assignment = nil
		if m.sync.waits() {
			refuseSync(s, m.sync, code)
			m.sync = syncCall{}
			g.keepAlive(s, m)
		}
	}
}

// expireSyncs removes the members that never asked for their assignment, though they may still heartbeat.
func (g *Group) expireSyncs(s *coord.Step) {
	why := cause{reason: "a member did not sync within the rebalance timeout"}
	for _, m := range g.bySeniority() {
		if m.owesSync {
			why.member = m.id
			g.remove(s, m)
		}
	}
	g.rebalance(s, why)
}

func (g *Group) excuseSync(m *member) {
	if m.owesSync {
		m.owesSync = false
		g.owingSync--
	}
}

func refuseSync(s *coord.Step, call syncCall, code *kerr.Error) {
	call.reply.Resolve(s, &kmsg.SyncGroupResponse{Version: call.version, ErrorCode: code.Code})
}
