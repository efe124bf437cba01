package member

import (
	"context"

	"github.com/klamm-io/klamm/internal/peer"
)

// NextProducerID returns an id that the cluster has never given out. Most calls do not reach the controller.
func (m *Member) NextProducerID(ctx context.Context) (int64, error) {
	var unused peer.ProducerIDs
	select {
	case unused = <-m.producerIDs:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	defer func() { m.producerIDs <- unused }()

	if unused.First == unused.End || unused.First < m.Image().ProducerIDFloor {
		block, err := m.options.Controller.AllocateProducerIDs(ctx, m.run.ID, m.run.Epoch)
		if err != nil {
			return 0, err
		}
		unused = block
	}
	unused.First++
	return unused.First - 1, nil
}

// stockProducerIDs takes a block before anyone asks, so that idempotent producers can start while there is no quorum.
// If that fails, the first producer's request tries again.
func (m *Member) stockProducerIDs(ctx context.Context) {
	if !m.options.Settings.Broker.Quorum.Alone {
		_, _ = m.NextProducerID(ctx)
	}
}
