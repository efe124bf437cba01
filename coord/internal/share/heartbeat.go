package share

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/flex"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxSubscribedNames is for one member.
const maxSubscribedNames = 10_000

// CheckHeartbeat returns what is wrong with a request whatever the state of its group.
func CheckHeartbeat(request *kmsg.ShareGroupHeartbeatRequest) error {
	names := request.SubscribedTopicNames
	switch err := epochs.CheckIDs(&request.MemberID, &request.GroupID, nil, request.RackID); {
	case err != nil:
		return err
	case request.MemberEpoch < epochs.Leave:
		return wire.Errorf(kerr.InvalidRequest, "MemberEpoch %d is invalid.", request.MemberEpoch)
	case request.MemberEpoch == epochs.Join && len(names) == 0:
		return wire.Errorf(kerr.InvalidRequest, "SubscribedTopicNames must be set in first request.")
	case len(names) > maxSubscribedNames || slices.ContainsFunc(names, func(s string) bool { return len(s) > epochs.MaxString }):
		return wire.Errorf(kerr.InvalidRequest, "A subscription may have %d names of %d bytes.", maxSubscribedNames, epochs.MaxString)
	}
	return nil
}

// Heartbeat serves a request that has passed CheckHeartbeat: a join, a heartbeat or a leave.
func (g *Group) Heartbeat(
	s *coord.Step, caller wire.Caller, request *kmsg.ShareGroupHeartbeatRequest,
) (*kmsg.ShareGroupHeartbeatResponse, error) {
	id, epoch := request.MemberID, request.MemberEpoch
	if err := cmp.Or(g.admit(s, id, epoch), g.CheckUnheld()); err != nil {
		return nil, err
	}
	response := &kmsg.ShareGroupHeartbeatResponse{MemberID: &id, MemberEpoch: epochs.Leave}
	if epoch == epochs.Leave {
		g.erase(s, g.members[id])
		g.rebalance(s, fmt.Sprintf("member %.255s left", id))
		return response, nil
	}
	resubscribed, err := g.enrol(s, caller, request)
	if err != nil {
		return nil, err
	}
	if resubscribed {
		g.rebalance(s, fmt.Sprintf("member %.255s joined or subscribed anew", id))
	} else if g.hashTopics(s) != g.epoch.Mark {
		g.rebalance(s, "subscribed topics changed")
	}
	g.assignIfDue(s)
	m := g.members[id]
	before := m.progress
	g.reconcile(s, m)
	g.keepAlive(s, m)

	response.MemberEpoch, response.HeartbeatIntervalMillis = m.epoch, int32(g.settings(s).HeartbeatInterval.Milliseconds())
	if epoch != before.epoch || !isSame(before.assigned, m.assigned) || request.SubscribedTopicNames != nil {
		response.Assignment = new(kmsg.ShareGroupHeartbeatResponseAssignment)
		for topic, partitions := range inOrder(m.assigned) {
			response.Assignment.TopicPartitions = append(response.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: topic, Partitions: partitions})
		}
	}
	return response, nil
}

// admit accepts a member's previous epoch too, as after a lost reply.
func (g *Group) admit(s *coord.Step, id string, epoch int32) error {
	switch m, limit := g.members[id], s.Settings.Broker.Shares.MaxSize; {
	case m == nil && epoch != epochs.Join:
		return wire.Errorf(kerr.UnknownMemberID, "Member %.255q is not in group %.255q.", id, g.id)
	case m == nil && len(g.members) >= limit:
		return wire.Errorf(kerr.GroupMaxSizeReached, "The group has its group.share.max.size of %d members.", limit)
	case epoch > epochs.Join && epoch != m.epoch && epoch != m.previousEpoch:
		return wire.Errorf(kerr.FencedMemberEpoch,
			"The member has epoch %d, but the coordinator knows it at %d. It must rejoin.", epoch, m.epoch)
	}
	return nil
}

// enrol stores what a heartbeat says of its member, and reports whether that changes the subscription.
func (g *Group) enrol(s *coord.Step, caller wire.Caller, request *kmsg.ShareGroupHeartbeatRequest) (resubscribed bool, err error) {
	var old profile
	m := g.members[request.MemberID]
	if m != nil {
		old = m.profile
	}
	p := profile{cmp.Or(flex.Text(request.RackID), old.rack), caller.ClientID, caller.Host, old.topics}
	if request.SubscribedTopicNames != nil {
		p.topics = slices.Compact(slices.Sorted(slices.Values(request.SubscribedTopicNames)))
	}
	if m == nil {
		err = s.Room.CheckGrowth(kerr.GroupMaxSizeReached)
	} else if p.footprint() > old.footprint() {
		err = s.Room.CheckMember(kerr.GroupMaxSizeReached)
	}
	if err != nil {
		return false, err
	}
	resubscribed = !slices.Equal(p.topics, old.topics)
	if resubscribed || p.rack != old.rack || p.clientID != old.clientID || p.host != old.host {
		s.Write(profileKey.Key(g.id, request.MemberID), p.encode())
	}
	return resubscribed, nil
}
