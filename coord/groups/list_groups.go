package groups

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// ListGroups lists the groups that this broker coordinates. v4 filters them by state, and v5 by kind.
func (c *Coordinator) ListGroups(
	ctx context.Context, _ wire.Caller, request *kmsg.ListGroupsRequest,
) *kmsg.ListGroupsResponse {
	var listed []kmsg.ListGroupsResponseGroup
	for i, state := range request.StatesFilter { // Kafka trims only these
		request.StatesFilter[i] = strings.TrimSpace(state)
	}
	hasState, hasType := filter(request.StatesFilter), filter(request.TypesFilter)
	err := c.runtime.ReadAll(ctx, func(m *machine, _ *coord.Step) { listed = slices.AppendSeq(listed, m.summaries) })
	if err != nil {
		return &kmsg.ListGroupsResponse{ErrorCode: codeOf(err)}
	}
	listed = slices.DeleteFunc(listed, func(g kmsg.ListGroupsResponseGroup) bool {
		return !hasState(g.GroupState) || !hasType(g.GroupType)
	})
	slices.SortFunc(listed, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return &kmsg.ListGroupsResponse{Groups: listed}
}

func (m *machine) summaries(yield func(kmsg.ListGroupsResponseGroup) bool) {
	for _, g := range m.groups {
		if g.exists() && !yield(g.summary()) {
			return
		}
	}
}

// filter ignores case, as Kafka does. With no names it passes everything.
func filter(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}
