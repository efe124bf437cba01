package admin

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

// A clusterView is one image as it looks from one listener.
type clusterView struct {
	*meta.Image
	listener string
	brokers  []kmsg.MetadataResponseBroker // those that are unfenced and have the listener
	// controllerID is where clients send admin requests: one of brokers. Any of them passes those on, so a broker
	// names itself unless it is on its way out.
	controllerID int32
}

func (h *Handlers) view(caller Caller) clusterView {
	view := clusterView{Image: h.View.Image(), listener: caller.Listener, controllerID: -1}
	for _, broker := range view.Brokers() {
		endpoint, ok := broker.Endpoint(caller.Listener)
		if !ok || broker.Fenced {
			continue
		}
		view.brokers = append(view.brokers, kmsg.MetadataResponseBroker{
			NodeID: broker.ID, Host: endpoint.Host, Port: endpoint.Port, Rack: nullIfEmpty(broker.Rack),
		})
		if !view.Broker(view.controllerID).Active() || broker.ID == h.self() && broker.Active() {
			view.controllerID = broker.ID
		}
	}
	return view
}

func (v clusterView) reaches(id int32) bool {
	return slices.ContainsFunc(v.brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id })
}

// leader never names a broker that the same reply does not list.
func (v clusterView) leader(p meta.Partition) int32 {
	if v.reaches(p.Leader) {
		return p.Leader
	}
	return meta.NoLeader
}

func (v clusterView) offline(p meta.Partition) (replicas []int32) {
	for _, id := range p.Replicas {
		if !v.reaches(id) || slices.Contains(p.Offline, id) {
			replicas = append(replicas, id)
		}
	}
	return replicas
}

// whyMissing is the code for a name that no topic has.
func whyMissing(topic string) int16 {
	if meta.CheckTopicName(topic) != nil {
		return kerr.InvalidTopicException.Code
	}
	return kerr.UnknownTopicOrPartition.Code
}
