package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxHostBytes is the longest name in DNS.
const maxHostBytes = 253

// AddRaftVoter serves versions 0 and 1. Version 1 may ask for a reply before the change commits; it gets one after.
func (h *Handlers) AddRaftVoter(
	ctx context.Context, _ Caller, request *kmsg.AddRaftVoterRequest,
) *kmsg.AddRaftVoterResponse {
	voter := peer.Voter{ID: request.VoterID, Directory: request.VoterDirectoryID}
	err := h.checkVoter(request.ClusterID, voter)
	if err == nil {
		voter.Address, err = voterAddress(request.Listeners, h.View.Settings().Broker.Quorum.Listener)
	}
	if err == nil {
		_, err = h.ask(ctx, request.TimeoutMillis, func(ctx context.Context) (peer.Reply, error) {
			return peer.Reply{}, h.Controller.AddVoter(ctx, voter)
		})
	}
	response := &kmsg.AddRaftVoterResponse{Version: request.Version}
	response.ErrorCode, response.ErrorMessage = wire.Status(err)
	return response
}

// RemoveRaftVoter serves version 0.
func (h *Handlers) RemoveRaftVoter(
	ctx context.Context, _ Caller, request *kmsg.RemoveRaftVoterRequest,
) *kmsg.RemoveRaftVoterResponse {
	voter := peer.Voter{ID: request.VoterID, Directory: request.VoterDirectoryID}
	err := h.checkVoter(request.ClusterID, voter)
	if err == nil {
		_, err = h.ask(ctx, 0, func(ctx context.Context) (peer.Reply, error) {
			return peer.Reply{}, h.Controller.RemoveVoter(ctx, voter)
		})
	}
	response := &kmsg.RemoveRaftVoterResponse{Version: request.Version}
	response.ErrorCode, response.ErrorMessage = wire.Status(err)
	return response
}

func (h *Handlers) checkVoter(clusterID *string, voter peer.Voter) error {
	if own := h.View.Image().ClusterID; clusterID != nil && *clusterID != own {
		return wire.Errorf(kerr.InconsistentClusterID, "This is cluster %q, not %q.", own, *clusterID)
	}
	if voter.ID < 0 || voter.Directory.IsZero() {
		return wire.Errorf(kerr.InvalidRequest, "A voter needs a node id of 0 or more, and its directory id.")
	}
	return nil
}

// voterAddress picks the listener on which controllers are called.
func voterAddress(listeners []kmsg.AddRaftVoterRequestListener, name string) (string, error) {
	i := slices.IndexFunc(listeners, func(l kmsg.AddRaftVoterRequestListener) bool { return strings.EqualFold(l.Name, name) })
	if i < 0 || listeners[i].Host == "" || len(listeners[i].Host) > maxHostBytes || listeners[i].Port == 0 {
		return "", wire.Errorf(kerr.InvalidRequest, "A voter needs a listener named %s, with a host and a port.", name)
	}
	return meta.Endpoint{Host: listeners[i].Host, Port: int32(listeners[i].Port)}.Address(), nil
}
