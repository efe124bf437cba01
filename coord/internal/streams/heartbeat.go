package streams

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/wire"
)

type heartbeatResponse = kmsg.StreamsGroupHeartbeatResponse

// Heartbeat serves a join, a heartbeat or a leave. It returns the internal topics that are missing too, which must not
// be changed. A request that is refused writes nothing, and only a full broker refuses the first join.
func (g *Group) Heartbeat(s *coord.Step, caller wire.Caller, hb *Heartbeat) (*heartbeatResponse, []kmsg.TopicInfo, error) {
	resp := kmsg.NewPtrStreamsGroupHeartbeatResponse()
	resp.MemberID, resp.MemberEpoch, resp.Status = hb.MemberID, hb.MemberEpoch, []status{}
	if hb.MemberEpoch < epochs.Join {
		return resp, nil, g.depart(s, hb)
	}
	old, err := g.admit(s, hb)
	p := amend(old, caller, hb)
	if err == nil && old == nil {
		err = s.Room.CheckGrowth(kerr.GroupMaxSizeReached)
	} else if err == nil && p.footprint() > old.profile.footprint() {
		err = s.Room.CheckMember(kerr.GroupMaxSizeReached)
	}
	if err == nil {
		err = g.adopt(s, hb.topology)
	}
	if err != nil {
		return nil, nil, err
	}
	g.layout = g.layOut(s.Image)
	if err := g.layout.checkOwned(hb.owned); err != nil {
		return nil, nil, err
	}
	settings := g.settings(s)
	if g.IsEmpty() && settings.InitialRebalanceDelay > 0 {
		s.Schedule(&g.delay, settings.InitialRebalanceDelay, g.assignIfDue)
	}
	m, cause := g.enrol(s, hb.MemberID, old, p)
	g.noteOffsets(s, m, hb)
	g.noteShutdown(hb)
	g.follow(s, cause)
	g.assignIfDue(s)
	before := m.progress
	g.reconcile(s, m, hb)
	g.keepAlive(s, m)

	resp.MemberEpoch, resp.Status = m.epoch, g.statuses(s, m, hb.Version)
	resp.HeartbeatIntervalMillis = int32(settings.HeartbeatInterval.Milliseconds())
	resp.TaskOffsetIntervalMillis = int32(settings.TaskOffsetInterval.Milliseconds())
	resp.AcceptableRecoveryLag = settings.AcceptableRecoveryLag
	resp.TopologyDescriptionRequired = g.wantsDescription(s, m, hb.Version)
	// A member that has missed a reply comes with its old epoch, or lists other tasks than it should have.
	if hb.MemberEpoch == epochs.Join || hb.MemberEpoch != before.epoch || !before.assigned.isSame(m.assigned) ||
		hb.owned != nil && !hb.owned.isSame(m.assigned) {
		resp.ActiveTasks, resp.StandbyTasks, resp.WarmupTasks = m.assigned.list(active), m.assigned.list(standby), m.assigned.list(warmup)
	}
	g.tellEndpoints(hb, resp)
	return resp, g.layout.missing, nil
}

// admit returns the member that a heartbeat continues, which is nil for a newcomer.
func (g *Group) admit(s *coord.Step, hb *Heartbeat) (*member, error) {
	if hb.MemberEpoch != epochs.Join {
		m, err := g.find(hb.MemberID, hb.InstanceID)
		if err != nil {
			return nil, err
		}
		return m, m.checkEpoch(hb)
	}
	m, holder := g.members[hb.MemberID], g.byInstance[flex.Text(hb.InstanceID)]
	switch limit := min(s.Settings.Broker.Groups.MaxStreamsSize, maxMembers); {
	case holder != nil && holder != m && holder.epoch != epochs.Away:
		return nil, wire.Errorf(kerr.UnreleasedInstanceID,
			"Instance id %.255q is still in use by member %.255q, which must leave or time out first.",
			holder.instanceID, holder.id)
	case holder != nil && holder != m && m != nil:
		return nil, holder.fence(m.id)
	case holder == nil && m == nil && len(g.members) >= limit:
		return nil, wire.Errorf(kerr.GroupMaxSizeReached,
			"The streams group has reached its maximum capacity of %d members (group.streams.max.size).", limit)
	}
	return cmp.Or(holder, m), nil
}

// checkEpoch accepts the previous epoch too, as after a lost reply, if the member owns nothing that it should not.
func (m *member) checkEpoch(hb *Heartbeat) error {
	if epoch := hb.MemberEpoch; epoch == m.epoch ||
		epoch < m.epoch && epoch == m.previousEpoch && hb.owned != nil && m.assigned.covers(hb.owned) {
		return nil
	}
	return wire.Errorf(kerr.FencedMemberEpoch,
		"The member has epoch %d, but the coordinator knows it at %d. It must abandon all its tasks and rejoin.",
		hb.MemberEpoch, m.epoch)
}

// adopt stores the first member's topology. Later ones must bring the same, unless theirs is of an older epoch.
func (g *Group) adopt(s *coord.Step, t *topology) error {
	switch {
	case t == nil:
	case g.topology == nil:
		s.Write(topologyKey.Key(g.id), t.encode(nil))
	case t.epoch >= g.topology.epoch && t.encoding != g.topology.encoding:
		return invalid("Topology updates are not supported: the member's topology differs from the group's. " +
			"Stop the application and delete its group, or give it another application.id.")
	}
	return nil
}

// amend returns a member's profile as a heartbeat leaves it. Fields that are left out keep their values.
func amend(old *member, caller wire.Caller, hb *Heartbeat) (p profile) {
	if old != nil {
		p = old.profile
	}
	p.clientID, p.host = caller.ClientID, caller.Host
	p.instanceID = cmp.Or(flex.Text(hb.InstanceID), p.instanceID)
	p.rack = cmp.Or(flex.Text(hb.RackID), p.rack)
	p.process = cmp.Or(flex.Text(hb.ProcessID), p.process)
	if hb.RebalanceTimeoutMillis != epochs.Unchanged {
		p.rebalanceTimeoutMillis = hb.RebalanceTimeoutMillis
	}
	if hb.topology != nil { // a join says whether there is an endpoint, so that none is inherited
		p.topologyEpoch, p.endpoint = hb.topology.epoch, nil
	}
	if e := hb.UserEndpoint; e != nil {
		p.endpoint = &kmsg.Endpoint{Host: e.Host, Port: e.Port}
	}
	if hb.ClientTags != nil {
		p.tags = tagsOf(hb.StreamsGroupHeartbeatRequest)
	}
	return p
}

// noteOffsets keeps what the group has room for. They are only hints for the assignor, and for tools.
func (g *Group) noteOffsets(s *coord.Step, m *member, hb *Heartbeat) {
	keep := func(kept *offsets, reported offsets) {
		if reported == nil {
			return
		}
		g.offsets -= len(*kept)
		if g.offsets+len(reported) > maxOffsets || len(reported) > len(*kept) && s.Room.CheckGrowth(kerr.PolicyViolation) != nil {
			reported = nil
		}
		*kept = reported
		g.offsets += len(reported)
	}
	keep(&m.offsets, hb.offsets)
	keep(&m.endOffsets, hb.endOffsets)
}

// noteShutdown has every member told to stop, until the group is empty.
func (g *Group) noteShutdown(hb *Heartbeat) {
	if hb.ShutdownApplication && g.shutdownBy == "" {
		g.shutdownBy = hb.MemberID
		g.log("A member has asked its application to shut down", "member", fmt.Sprintf("%.255s", hb.MemberID))
	}
}

func (g *Group) depart(s *coord.Step, hb *Heartbeat) error {
	m, err := g.find(hb.MemberID, hb.InstanceID)
	if err != nil {
		return err
	}
	if g.noteShutdown(hb); hb.MemberEpoch == epochs.Leave {
		g.remove(s, m, fmt.Sprintf("member %.255s left", m.id))
		return nil
	}
	// Its session runs on. Its successor starts from epoch 0, and may commit for these tasks from then.
	away := progress{epoch: epochs.Away, previousEpoch: m.previousEpoch, state: m.state, assigned: duties{}}
	for d := range m.assigned {
		away.assigned[d] = 0
	}
	s.Write(progressKey.Key(g.id, m.id), away.encode())
	g.watchRevocation(s, m)
	return nil
}
