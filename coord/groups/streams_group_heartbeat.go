package groups

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/streams"
	"github.com/klamm-io/klamm/internal/wire"
)

// CreateTopics makes topics in a caller's name, and returns why it has not made them all.
type CreateTopics func(context.Context, wire.Caller, []kmsg.TopicInfo) (failure string)

// StreamsGroupHeartbeat is the whole protocol of a streams group's member. It has the internal topics created that the
// group lacks, which the next heartbeat then finds. v1 can ask for the topology's description.
func (c *Coordinator) StreamsGroupHeartbeat(
	ctx context.Context, caller wire.Caller, request *kmsg.StreamsGroupHeartbeatRequest, create CreateTopics,
) (response *kmsg.StreamsGroupHeartbeatResponse) {
	var heartbeat *streams.Heartbeat
	var missing []kmsg.TopicInfo
	var refusal error
	err := streams.CheckEnabled(c.settings.Load(), c.image.Load())
	if err == nil {
		heartbeat, err = streams.ReadHeartbeat(request)
	}
	if err == nil {
		err = c.runtime.Do(ctx, request.Group, func(m *machine, s *coord.Step) {
			response, missing, refusal = m.streamsHeartbeat(s, caller, heartbeat)
		})
	}
	if err = cmp.Or(err, refusal); err != nil {
		response = kmsg.NewPtrStreamsGroupHeartbeatResponse()
		response.Status = []kmsg.StreamsGroupHeartbeatResponseStatus{}
		response.ErrorCode, response.ErrorMessage = wire.Status(err)
	} else if len(missing) > 0 {
		if failure := create(ctx, caller, missing); failure != "" {
			streams.ExplainMissing(response, failure)
		}
	}
	return response
}

func (m *machine) streamsHeartbeat(
	s *coord.Step, caller wire.Caller, heartbeat *streams.Heartbeat,
) (_ *kmsg.StreamsGroupHeartbeatResponse, missing []kmsg.TopicInfo, err error) {
	id := heartbeat.Group
	switch g := m.find(id); {
	case heartbeat.MemberEpoch != 0: // only a member that joins makes a streams group
		err = checkType(g, id, streamsType)
	case g == nil:
		err = m.checkRoom(s, id)
	case g.isClassic() && g.isEmpty():
		g.classic.Delete(s)
	case g.kind() != nil:
		err = checkType(g, id, streamsType)
	}
	if err != nil {
		return nil, nil, err
	}
	g := m.entry(id)
	defer m.settle(g)
	return m.streamsOf(g).Heartbeat(s, caller, heartbeat)
}
