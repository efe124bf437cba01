package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// producerIDBlock is how many producer ids a broker gets for one write to the log.
const producerIDBlock = 1000

// registerBroker renews the broker's leader epochs because a crash may have cost it the tail of any log. It would
// then give the same offsets to other records, and only the epoch lets a client notice.
func (d *decision) registerBroker(r peer.Registration) (epoch int64, err error) {
	for _, broker := range d.image().Brokers() {
		epoch = max(epoch, broker.Epoch)
	}
	broker := &meta.Broker{ID: r.ID, Epoch: epoch + 1, Rack: r.Rack, Endpoints: r.Endpoints}
	return broker.Epoch, d.emit(meta.RegisterBroker(broker), meta.RenewLeader(r.ID))
}

func (d *decision) allocateProducerIDs(id int32, epoch int64) (peer.ProducerIDs, error) {
	if broker := d.image().Broker(id); broker == nil || broker.Epoch != epoch {
		return peer.ProducerIDs{}, wire.Errorf(kerr.StaleBrokerEpoch,
			"Broker %d is not registered with epoch %d.", id, epoch)
	}
	first := d.image().NextProducerID
	block := peer.ProducerIDs{First: first, End: first + producerIDBlock}
	return block, d.emit(meta.ReserveProducerIDs(block.End))
}
