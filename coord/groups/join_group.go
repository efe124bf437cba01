package groups

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/wire"
)

// JoinGroup enters a member of the classic protocol, and returns the wait for the other members, which keeps nothing
// of the request. v1 adds the rebalance timeout, v4 a round trip for the member id, v5 static members and v8 a reason.
func (c *Coordinator) JoinGroup(
	ctx context.Context, caller wire.Caller, request *kmsg.JoinGroupRequest,
) func(context.Context) *kmsg.JoinGroupResponse {
	version := request.Version
	if err := cmp.Or(checkID(request.Group), checkSession(&c.settings.Load().Broker.Groups, request)); err != nil {
		refusal := refuseJoin(err, request.MemberID, version)
		return func(context.Context) *kmsg.JoinGroupResponse { return refusal }
	}
	return park(ctx, c, request.Group,
		func(m *machine, s *coord.Step, reply *coord.Reply[*kmsg.JoinGroupResponse]) {
			m.join(s, caller, request, reply)
		},
		func(err error) *kmsg.JoinGroupResponse { return refuseJoin(err, "", version) })
}

func checkSession(limits *config.Groups, request *kmsg.JoinGroupRequest) error {
	session := time.Duration(request.SessionTimeoutMillis) * time.Millisecond
	if session < limits.MinSessionTimeout || session > limits.MaxSessionTimeout {
		return kerr.InvalidSessionTimeout
	}
	return nil
}

// park runs an op whose reply may come in a later step, and returns the wait for it.
func park[Response any](
	ctx context.Context, c *Coordinator, id string,
	op func(*machine, *coord.Step, *coord.Reply[Response]), refuse func(error) Response,
) func(context.Context) Response {
	var wait func(context.Context) (Response, error)
	err := checkID(id)
	if err == nil {
		wait, err = coord.Park(ctx, c.runtime, id, op)
	}
	return func(ctx context.Context) (response Response) {
		if err == nil {
			response, err = wait(ctx)
		}
		if err != nil {
			return refuse(err)
		}
		return response
	}
}

func refuseJoin(err error, memberID string, version int16) *kmsg.JoinGroupResponse {
	response := &kmsg.JoinGroupResponse{ErrorCode: codeOf(err), Generation: -1, MemberID: memberID}
	if version < 7 {
		response.Protocol = new("")
	}
	return response
}

func (m *machine) join(
	s *coord.Step, caller wire.Caller, request *kmsg.JoinGroupRequest, reply *coord.Reply[*kmsg.JoinGroupResponse],
) {
	var err error
	switch g := m.find(request.Group); {
	case g != nil && g.isConsumer() && !g.isEmpty():
		g.consumer.Join(s, caller, request, reply)
		return
	case g != nil && (g.isShare() || g.isStreams() && !g.isEmpty()):
		reply.Resolve(s, refuseJoin(kerr.InconsistentGroupProtocol, "", request.Version))
		return
	case request.MemberID != "" && (g == nil || g.isConsumer() || g.isStreams()):
		err = kerr.UnknownMemberID
	case g == nil:
		err = m.checkRoom(s, request.Group)
	case g.isConsumer(), g.isStreams(): // an empty one gives way
		g.kind().Delete(s)
	}
	if err != nil {
		reply.Resolve(s, refuseJoin(err, request.MemberID, request.Version))
		return
	}
	g := m.entry(request.Group)
	defer m.settle(g)
	g.lingers = true
	m.classicOf(g).Join(s, caller, request, reply)
}
