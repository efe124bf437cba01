package admin

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// The kinds of update run from an upgrade, over a safe downgrade, to an unsafe one.
const (
	upgrade         = 1
	unsafeDowngrade = 3
)

const fixedLevel = 1

// fixedFeatures are Kafka's flags for what is always on here: eligible leader replicas, and voters that can change.
// No other is listed, since clients switch protocols on seeing one.
var fixedFeatures = []string{"eligible.leader.replicas.version", "kraft.version"}

// DescribeFeatures fills in the feature levels of an ApiVersions reply.
func (h *Handlers) DescribeFeatures(response *kmsg.ApiVersionsResponse) {
	image := h.View.Image()
	list := func(name string, supported meta.Levels, active int16) {
		response.SupportedFeatures = append(response.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
			Name: name, MinVersion: supported.Min, MaxVersion: supported.Max,
		})
		if image.Level > 0 { // or else the cluster is yet to be founded
			response.FinalizedFeaturesEpoch = int64(image.Index)
			response.FinalizedFeatures = append(response.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
				Name: name, MinVersionLevel: active, MaxVersionLevel: active,
			})
		}
	}
	list(meta.Feature, meta.Supported(), image.Level)
	for _, name := range fixedFeatures {
		list(name, meta.Levels{Min: fixedLevel, Max: fixedLevel}, fixedLevel)
	}
}

// UpdateFeatures serves versions 0 to 2, and makes all of the updates or none. Version 1 adds dry runs and kinds of
// update, and v2 drops the result for each feature.
func (h *Handlers) UpdateFeatures(
	ctx context.Context, _ Caller, request *kmsg.UpdateFeaturesRequest,
) *kmsg.UpdateFeaturesResponse {
	updates, err := featureUpdates(request)
	if err == nil {
		_, err = h.ask(ctx, request.TimeoutMillis, func(ctx context.Context) (peer.Reply, error) {
			return h.Controller.UpdateFeatures(ctx, updates, request.ValidateOnly)
		})
	}
	response := &kmsg.UpdateFeaturesResponse{Version: request.Version}
	if response.ErrorCode, response.ErrorMessage = status(err); err == nil {
		for _, update := range request.FeatureUpdates {
			response.Results = append(response.Results, kmsg.UpdateFeaturesResponseResult{Feature: update.Feature})
		}
	}
	return response
}

// featureUpdates returns those that the controller decides.
func featureUpdates(request *kmsg.UpdateFeaturesRequest) (updates []peer.FeatureUpdate, err error) {
	_, repeated := distinct(request.FeatureUpdates,
		func(u kmsg.UpdateFeaturesRequestFeatureUpdate) string { return u.Feature })
	for _, u := range request.FeatureUpdates {
		switch {
		case repeated[u.Feature]:
			return nil, wire.Errorf(kerr.InvalidRequest, "The request names %q more than once.", u.Feature)
		case request.Version > 0 && (u.UpgradeType < upgrade || u.UpgradeType > unsafeDowngrade):
			return nil, wire.Errorf(kerr.InvalidUpdateVersion, "Upgrade type %d is not known.", u.UpgradeType)
		case !slices.Contains(fixedFeatures, u.Feature):
			updates = append(updates, peer.FeatureUpdate{Name: u.Feature, Level: u.MaxVersionLevel})
		case u.MaxVersionLevel != fixedLevel:
			return nil, wire.Errorf(kerr.InvalidUpdateVersion, "%s is always %d in Klamm.", u.Feature, fixedLevel)
		}
	}
	return updates, nil
}
