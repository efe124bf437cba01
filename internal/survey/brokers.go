package survey

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeCluster lists the fenced brokers too.
func DescribeCluster(ctx context.Context, broker kmsg.Requestor) (*kmsg.DescribeClusterResponse, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	return response, Refused(response.ErrorCode, response.ErrorMessage)
}

// APIVersions returns the APIs and the features that a broker has.
func APIVersions(ctx context.Context, broker kmsg.Requestor) (*kmsg.ApiVersionsResponse, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "klamm", "1" // A broker refuses empty ones.
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}
