package apis

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// hints tells a client where partitions have gone, which spares it a round of metadata (KIP-951).
type hints struct {
	server   *Server
	listener string
	brokers  []wire.Broker
}

// after returns the leader to name with an error code, if the code calls for one and there is one to reach.
func (h *hints) after(code int16, ref *topicRef, byID bool, index int32) wire.Redirect {
	if code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code {
		return wire.Redirect{}
	}
	topic := h.server.topic(ref, byID)
	if !topic.Has(index) {
		return wire.Redirect{}
	}
	state := &topic.Partitions[index]
	broker := h.server.view.Image().Broker(state.Leader)
	if broker == nil || broker.Fenced {
		return wire.Redirect{}
	}
	endpoint, reachable := broker.Endpoint(h.listener)
	if reachable && !slices.ContainsFunc(h.brokers, func(b wire.Broker) bool { return b.ID == broker.ID }) {
		h.brokers = append(h.brokers, wire.Broker{ID: broker.ID, Host: endpoint.Host, Port: endpoint.Port, Rack: broker.Rack})
	}
	return wire.Redirect{Set: reachable, Broker: broker.ID, LeaderEpoch: state.LeaderEpoch}
}
