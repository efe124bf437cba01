package groups

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// DeleteGroups removes groups that have no members, with their offsets. v3 adds error messages.
func (c *Coordinator) DeleteGroups(
	ctx context.Context, _ wire.Caller, request *kmsg.DeleteGroupsRequest,
) *kmsg.DeleteGroupsResponse {
	remove := func(id string) kmsg.DeleteGroupsResponseGroup {
		answer := kmsg.DeleteGroupsResponseGroup{Group: id}
		answer.ErrorCode, answer.ErrorMessage = wire.Status(
			c.inSteps(ctx, id, func(m *machine, s *coord.Step) (bool, error) { return m.deleteGroup(s, id) }))
		return answer
	}
	return &kmsg.DeleteGroupsResponse{Groups: answerEach(distinct(request.Groups), remove)}
}

func (m *machine) deleteGroup(s *coord.Step, id string) (finished bool, err error) {
	g := m.find(id)
	if g == nil {
		return false, notFound(id)
	}
	if !g.isEmpty() {
		return false, wire.Errorf(kerr.NonEmptyGroup, "Group %s has members.", id)
	}
	deleted := 0
	for slot := range g.slots {
		if deleted >= stepBytes {
			return false, nil
		}
		deleted += m.writeTombstone(s, slot)
		m.counts.deletions.Add(1)
	}
	m.logger.Info("Deleted a group", "group", forLog(id))
	m.remove(s, g)
	return true, nil
}
