package groups

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// ConsumerGroupDescribe describes consumer groups. v1 tells which protocol each member speaks.
func (c *Coordinator) ConsumerGroupDescribe(
	ctx context.Context, _ wire.Caller, request *kmsg.ConsumerGroupDescribeRequest,
) *kmsg.ConsumerGroupDescribeResponse {
	describe := func(id string) (answer kmsg.ConsumerGroupDescribeResponseGroup) {
		var refusal error
		err := checkID(id)
		if !c.settings.Load().Broker.Groups.ConsumerProtocol { // at which clients turn to DescribeGroups
			err = wire.Errorf(kerr.UnsupportedVersion,
				"The consumer protocol is not among group.coordinator.rebalance.protocols.")
		}
		if err == nil {
			err = c.runtime.Read(ctx, id, func(m *machine, s *coord.Step) { answer, refusal = m.describeConsumer(s, id) })
		}
		if err = cmp.Or(err, refusal); err != nil {
			answer = kmsg.ConsumerGroupDescribeResponseGroup{Group: id}
			answer.ErrorCode, answer.ErrorMessage = wire.Status(err)
		}
		answer.AuthorizedOperations = authorizedOperations(request.IncludeAuthorizedOperations, answer.ErrorCode)
		return answer
	}
	return &kmsg.ConsumerGroupDescribeResponse{Groups: answerEach(distinct(request.Groups), describe)}
}

func (m *machine) describeConsumer(s *coord.Step, id string) (answer kmsg.ConsumerGroupDescribeResponseGroup, err error) {
	g := m.find(id)
	if err := checkType(g, id, consumerType); err != nil {
		return answer, err
	}
	return g.consumer.Describe(s), nil
}
