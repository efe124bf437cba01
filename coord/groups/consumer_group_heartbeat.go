package groups

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/consumer"
	"github.com/klamm-io/klamm/internal/wire"
)

// ConsumerGroupHeartbeat is the whole protocol of a consumer group's member. In v1 the member picks its own id, and
// may subscribe by a regular expression.
func (c *Coordinator) ConsumerGroupHeartbeat(
	ctx context.Context, caller wire.Caller, request *kmsg.ConsumerGroupHeartbeatRequest,
) (response *kmsg.ConsumerGroupHeartbeatResponse) {
	var refusal error
	var review *consumer.Review
	err := consumer.CheckHeartbeat(c.settings.Load(), request)
	if err == nil {
		badPattern := consumer.CheckPattern(c.image.Load(), request)
		err = c.runtime.Do(ctx, request.Group, func(m *machine, s *coord.Step) {
			if refusal = cmp.Or(m.checkHeartbeat(s, caller, request), badPattern); refusal != nil {
				return
			}
			if response = m.consumerHeartbeat(s, caller, request); response.MemberID != nil && request.MemberEpoch >= 0 && caller.Pass != nil {
				review = m.find(request.Group).consumer.DueReview(s, *response.MemberID, caller.Pass.Version())
			}
		})
	}
	if err = cmp.Or(err, refusal); err != nil {
		response = &kmsg.ConsumerGroupHeartbeatResponse{}
		response.ErrorCode, response.ErrorMessage = wire.Status(err)
	} else if review != nil {
		c.review(ctx, caller, request.Group, *response.MemberID, review)
	}
	return response
}

// review keeps hidden topics out of a regular expression. What it changes reaches the members at their next heartbeats.
func (c *Coordinator) review(ctx context.Context, caller wire.Caller, id, memberID string, review *consumer.Review) {
	allowed := slices.DeleteFunc(slices.Clone(review.Topics), func(topic string) bool {
		return !caller.Could(ctx, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
	})
	// If this fails the review stays due, and the next heartbeat tries again.
	_ = c.runtime.Do(ctx, id, func(m *machine, s *coord.Step) {
		if g := m.find(id); g != nil && g.isConsumer() {
			g.consumer.Settle(s, review, memberID, allowed)
		}
	})
}

// checkHeartbeat changes nothing, so that a refused member leaves the group the kind that it was.
func (m *machine) checkHeartbeat(s *coord.Step, caller wire.Caller, request *kmsg.ConsumerGroupHeartbeatRequest) error {
	switch g := m.find(request.Group); {
	case g != nil && g.isConsumer():
		return g.consumer.Admit(s, caller, request)
	case request.MemberEpoch != 0, g != nil && g.isModern(): // only a member that joins makes a consumer group
		return checkType(g, request.Group, consumerType)
	case g == nil:
		return m.checkRoom(s, request.Group)
	case !g.isEmpty():
		if err := consumer.CanUpgrade(s.Settings, g.classic.Export(), request); err != nil {
			return err
		}
	}
	return s.Room.CheckGrowth(kerr.GroupMaxSizeReached)
}

func (m *machine) consumerHeartbeat(
	s *coord.Step, caller wire.Caller, request *kmsg.ConsumerGroupHeartbeatRequest,
) *kmsg.ConsumerGroupHeartbeatResponse {
	g := m.entry(request.Group)
	defer m.settle(g)
	if g.isClassic() {
		m.upgrade(s, g)
	}
	return m.consumerOf(g).ConsumerHeartbeat(s, caller, request)
}

// upgrade makes way for a consumer group, which takes over the classic group's members if it has any.
func (m *machine) upgrade(s *coord.Step, g *group) {
	if g.classic.IsEmpty() {
		g.classic.Delete(s)
		return
	}
	members, settled := g.classic.Export(), g.classic.State() == stableState
	g.classic.Dissolve(s)
	g.classic = nil
	m.consumerOf(g).Upgrade(s, members, settled)
}
