package node

import (
	"context"
	"runtime/debug"

	"github.com/klamm-io/klamm/coord/groups"
	"github.com/klamm-io/klamm/coord/lag"
	"github.com/klamm-io/klamm/coord/queues"
	"github.com/klamm-io/klamm/coord/sharestate"
	"github.com/klamm-io/klamm/coord/txn"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// startCoordinators comes before the broker registers, so that they see all of the metadata, and stop after the last
// of it. Each calls the other: offsets join transactions, and transactions end in the offsets topic.
func (n *Node) startCoordinators(b *broker) {
	records := batch.NewValidator(n.settings.Broker.MaxDecompressedBatchBytes)
	logger := n.loggerOf(logging.Coordinators)
	room := headroom.New(debug.SetMemoryLimit(-1), logger)
	b.shareStates = sharestate.New(sharestate.Options{Replicas: b.replicas, Brokers: b.calls, Room: room, Logger: logger})
	b.queues = queues.New(queues.Options{
		Replicas: b.replicas, Brokers: b.calls, Controller: n.active, States: b.shareStates, Records: records, Logger: logger,
	})
	b.groups = groups.New(groups.Options{
		Replicas: b.replicas, Brokers: b.calls, Shares: b.shareStates, Room: room, Logger: logger,
		Enlist: func(ctx context.Context, id string, producer batch.Producer, in []peer.TopicPartition, add bool) []error {
			return b.transactions.Enlist(ctx, id, producer, in, add)
		},
	})
	peer.CheckShare.Handle(b.calls, b.groups.HasGiven)
	b.transactions = txn.New(txn.Options{
		Replicas: b.replicas, Brokers: b.calls, WriteOffsetsMarker: b.groups.WriteMarker, Room: room, Logger: logger,
		NextProducerID: func(ctx context.Context) (int64, error) { return b.member.NextProducerID(ctx) },
	})
	n.onClose(func() error {
		b.queues.Close()
		b.shareStates.Close()
		b.transactions.Close()
		b.groups.Close()
		b.calls.Close()
		return nil
	})
	b.lag = lag.New(lag.Options{
		Committed: b.groups.Committed, Replicas: b.replicas, Brokers: b.calls, Records: records,
		Image: func() *meta.Image { return b.member.Image() },
	})
	n.onStop(b.lag.Close)
}
