package txn

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// AddOffsetsToTxn serves versions 0 to 4, of which v2 adds PRODUCER_FENCED. It adds the group's partition of the
// offsets topic, and asks the client to retry while there is no such topic.
func (c *Coordinator) AddOffsetsToTxn(
	ctx context.Context, _ wire.Caller, r *kmsg.AddOffsetsToTxnRequest,
) *kmsg.AddOffsetsToTxnResponse {
	err := error(kerr.UnknownTopicOrPartition)
	if topic := c.view.Load().image.Topic(meta.OffsetsTopic); topic != nil {
		_, err = c.enlistHere(ctx, peer.Enlistment{
			TransactionalID: []byte(r.TransactionalID),
			Producer:        batch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch},
			Partitions:      []peer.TopicPartition{{Topic: topic.Name, Partition: topic.PartitionOf(r.Group)}},
			Add:             true, HoldMillis: maxHold.Milliseconds(),
		})
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = kerr.CoordinatorNotAvailable
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: codeOf(err, r.Version >= 2)}
}
