package apis

import (
	"context"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/access"
	"github.com/klamm-io/klamm/internal/telemetry"
	"github.com/klamm-io/klamm/internal/wire"
)

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

// startAPIVersions answers a version from the future, unread, in the layout of v0 and with the versions to try.
func (s *Server) startAPIVersions(from *session, r request) error {
	if r.Version <= r.route.last {
		return call(access.Anyone, from.apiVersions).start(from, r)
	}
	from.offload(r, func() (kmsg.Response, error) {
		return &kmsg.ApiVersionsResponse{
			ErrorCode: kerr.UnsupportedVersion.Code,
			ApiKeys:   []kmsg.ApiVersionsResponseApiKey{r.route.advertised()},
		}, nil
	})
	return nil
}

// apiVersions: version 3 adds the client's software, and v5 the cluster and node that it means to reach (KIP-1242).
func (s *session) apiVersions(_ context.Context, _ wire.Caller, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := s.server.apiVersions(request)
	if response.ErrorCode == 0 && request.Version >= 3 {
		told := software{telemetry.Clip(request.ClientSoftwareName), telemetry.Clip(request.ClientSoftwareVersion)}
		s.presence.update(func(c *client) { c.software = told })
	}
	return response
}

func (s *Server) apiVersions(request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	response.Version = request.Version
	namesCluster, namesNode := request.ClusterID != nil, request.Version >= 5 && request.NodeID != -1
	switch {
	case request.Version >= 3 && !softwareName.MatchString(request.ClientSoftwareName),
		request.Version >= 3 && !softwareName.MatchString(request.ClientSoftwareVersion),
		namesCluster != namesNode:
		response.ErrorCode = kerr.InvalidRequest.Code
	case namesCluster && s.role != onController &&
		(*request.ClusterID != s.view.Image().ClusterID || request.NodeID != s.view.Settings().Broker.NodeID):
		response.ErrorCode = kerr.RebootstrapRequired.Code
	default:
		s.admin.DescribeFeatures(response)
		for _, route := range s.routes {
			if route != nil && !s.hides(route.key) {
				response.ApiKeys = append(response.ApiKeys, route.advertised())
			}
		}
	}
	return response
}

func (a *api) advertised() kmsg.ApiVersionsResponseApiKey {
	versions := kmsg.ApiVersionsResponseApiKey{ApiKey: int16(a.key), MinVersion: a.oldest, MaxVersion: a.last}
	if a.key == kmsg.Produce { // or librdkafka before 2.11.1 compresses nothing
		versions.MinVersion = 0
	}
	return versions
}
