package groups

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/streams"
	"github.com/klamm-io/klamm/internal/wire"
)

// StreamsGroupDescribe describes streams groups. v1 adds the assignor, and the topology's description.
func (c *Coordinator) StreamsGroupDescribe(
	ctx context.Context, _ wire.Caller, request *kmsg.StreamsGroupDescribeRequest,
) *kmsg.StreamsGroupDescribeResponse {
	describe := func(id string) (answer kmsg.StreamsGroupDescribeResponseGroup) {
		var refusal error
		err := cmp.Or(streams.CheckEnabled(c.settings.Load(), c.image.Load()), checkID(id))
		if err == nil {
			err = c.runtime.Read(ctx, id, func(m *machine, s *coord.Step) {
				g := m.find(id)
				if refusal = checkType(g, id, streamsType); refusal == nil {
					answer = g.streams.Describe(s, request.IncludeTopologyDescription)
				}
			})
		}
		if err = cmp.Or(err, refusal); err != nil {
			answer = kmsg.StreamsGroupDescribeResponseGroup{Group: id}
			answer.ErrorCode, answer.ErrorMessage = wire.Status(err)
		}
		answer.AuthorizedOperations = authorizedOperations(request.IncludeAuthorizedOperations, answer.ErrorCode)
		return answer
	}
	return &kmsg.StreamsGroupDescribeResponse{Groups: answerEach(distinct(request.Groups), describe)}
}
