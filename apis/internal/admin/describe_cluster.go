package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// Kinds of endpoint (KIP-919).
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// DescribeCluster serves versions 0 to 2. Version 1 adds the kind of endpoint, and v2 fenced brokers.
func (h *Handlers) DescribeCluster(
	_ context.Context, caller Caller, request *kmsg.DescribeClusterRequest,
) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	response.Version = request.Version
	if err := checkEndpointType(request); err != nil {
		response.ErrorCode, response.ErrorMessage = status(err)
		return response
	}
	view := h.view(caller)
	response.ClusterID, response.ControllerID = view.ClusterID, h.controllerID()
	for _, b := range view.brokers {
		broker := kmsg.DescribeClusterResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack}
		response.Brokers = append(response.Brokers, broker)
	}
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
	return response
}

func checkEndpointType(request *kmsg.DescribeClusterRequest) error {
	switch {
	case request.Version == 0 || request.EndpointType == brokerEndpoints:
		return nil
	case request.EndpointType == controllerEndpoints:
		return wire.Errorf(kerr.MismatchedEndpointType, "The request is for a controller, but this is a broker's listener.")
	}
	return wire.Errorf(kerr.UnsupportedEndpointType, "Endpoint type %d is not known.", request.EndpointType)
}
