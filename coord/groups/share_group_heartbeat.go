package groups

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/epochs"
	"github.com/klamm-io/klamm/coord/internal/share"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// Prepare makes sure that the topic of the share groups' state exists.
type Prepare func(context.Context) error

// ShareGroupHeartbeat is the whole protocol of a share group's member with its coordinator.
func (c *Coordinator) ShareGroupHeartbeat(
	ctx context.Context, caller wire.Caller, request *kmsg.ShareGroupHeartbeatRequest, prepare Prepare,
) (response *kmsg.ShareGroupHeartbeatResponse) {
	err := cmp.Or(c.checkShares(), share.CheckHeartbeat(request))
	if err == nil {
		err = prepare(ctx)
	}
	if err == nil {
		err = c.onShare(ctx, request.GroupID, request.MemberEpoch == epochs.Join, func(g *share.Group, s *coord.Step) (err error) {
			response, err = g.Heartbeat(s, caller, request)
			return err
		})
	}
	if err != nil {
		response = &kmsg.ShareGroupHeartbeatResponse{}
		response.ErrorCode, response.ErrorMessage = wire.Status(err)
	}
	return response
}

func (c *Coordinator) checkShares() error {
	return c.image.Load().RequireLevel(meta.LevelQueues, "share groups")
}

// onShare gives a share group a step. It never takes the place of a group of another kind, even an empty one.
func (c *Coordinator) onShare(ctx context.Context, id string, create bool, op func(*share.Group, *coord.Step) error) error {
	var refusal error
	err := c.runtime.Do(ctx, id, func(m *machine, s *coord.Step) {
		if g := m.find(id); g == nil && create {
			refusal = m.checkRoom(s, id)
		} else {
			refusal = checkType(g, id, shareType)
		}
		if refusal == nil {
			g := m.entry(id)
			defer m.settle(g)
			refusal = op(m.shareOf(g), s)
		}
	})
	return cmp.Or(err, refusal)
}

// readShare is onShare for an op that only looks.
func (c *Coordinator) readShare(ctx context.Context, id string, op func(*share.Group, *coord.Step)) error {
	var refusal error
	err := c.runtime.Read(ctx, id, func(m *machine, s *coord.Step) {
		g := m.find(id)
		if refusal = checkType(g, id, shareType); refusal == nil {
			op(g.share, s)
		}
	})
	return cmp.Or(err, refusal)
}

// HasGiven serves peer.CheckShare.
func (c *Coordinator) HasGiven(ctx context.Context, p peer.SharePartition) (grant peer.ShareGrant, err error) {
	var held error
	err = c.readShare(ctx, string(p.Group), func(g *share.Group, _ *coord.Step) {
		grant, held = g.Grants().Of(p.PartitionID), g.CheckUnheld()
	})
	return grant, cmp.Or(err, held)
}
