package admin

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// Kinds of endpoint (KIP-919).
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// DescribeCluster serves versions 0 to 2. Version 1 adds the kind of endpoint, and v2 fenced brokers.
func (h *Handlers) DescribeCluster(
	ctx context.Context, caller Caller, request *kmsg.DescribeClusterRequest,
) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	response.Version = request.Version
	err := checkEndpointType(caller, request)
	switch {
	case err != nil:
	case caller.OnController:
		err = h.describeControllers(ctx, response)
	default:
		h.view(caller).describeBrokers(response, request.IncludeFencedBrokers)
	}
	response.ErrorCode, response.ErrorMessage = wire.Status(err)
	if err == nil && request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = operationsOnCluster(ctx, caller)
	}
	return response
}

func checkEndpointType(caller Caller, request *kmsg.DescribeClusterRequest) error {
	switch wanted := request.EndpointType; {
	case request.Version == 0 && caller.OnController:
		return wire.Errorf(kerr.InvalidRequest, "Version 0 is for brokers, but this is a controller's listener.")
	case request.Version == 0:
	case wanted != brokerEndpoints && wanted != controllerEndpoints:
		return wire.Errorf(kerr.UnsupportedEndpointType, "Endpoint type %d is not known.", wanted)
	case wanted == brokerEndpoints && caller.OnController:
		return wire.Errorf(kerr.MismatchedEndpointType, "The request is for a broker, but this is a controller's listener.")
	case wanted == controllerEndpoints && !caller.OnController:
		return wire.Errorf(kerr.MismatchedEndpointType, "The request is for a controller, but this is a broker's listener.")
	}
	return nil
}

func (h *Handlers) describeControllers(ctx context.Context, response *kmsg.DescribeClusterResponse) error {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	quorum, err := h.catchUp(ctx)
	if err != nil {
		return err
	}
	image := h.View.Image()
	// Raft remembers a learner for minutes after it has stopped and been unregistered.
	quorum.Observers = slices.DeleteFunc(quorum.Observers, func(f peer.Follower) bool {
		_, registered := image.Controller(f.ID)
		return !registered
	})
	response.EndpointType, response.ClusterID = controllerEndpoints, image.ClusterID
	response.ControllerID, response.Brokers = quorum.Leader, controllers(quorum)
	return nil
}

func (v clusterView) describeBrokers(response *kmsg.DescribeClusterResponse, fencedToo bool) {
	response.ClusterID, response.ControllerID = v.ClusterID, v.controllerID
	for _, broker := range v.Brokers() {
		if endpoint, ok := broker.Endpoint(v.listener); ok && (fencedToo || !broker.Fenced) {
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: broker.ID, Host: endpoint.Host, Port: endpoint.Port, Rack: nullIfEmpty(broker.Rack),
				IsFenced: broker.Fenced,
			})
		}
	}
}
