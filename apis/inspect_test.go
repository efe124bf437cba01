package apis_test

import (
	"context"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/inspect"
)

// The kinds of endpoint in DescribeCluster.
const brokerEndpoint, controllerEndpoint = 1, 2

// inspector puts the questions of package inspect to one kind of endpoint.
type inspector struct {
	*client
	endpoint int8
}

func (i inspector) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	describe := request.(*kmsg.DescribeClusterRequest)
	describe.Version, describe.EndpointType = 1, i.endpoint
	return ask[kmsg.Response](i.client, describe), nil
}

func (i inspector) read(part inspect.Part) string {
	i.Helper()
	answer, err := inspect.Ask(i.Context(), i, part)
	must(i, err)
	return string(answer)
}

func TestAControllerAnswersWhatABrokerDoes(t *testing.T) {
	c := start(t, "listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:0", "controller.listener.names=CONTROLLER")
	controller := inspector{dial(t, c.node, c.node.ControllerListeners()[0].Bound), controllerEndpoint}
	for _, part := range []inspect.Part{inspect.Open, inspect.Metrics, inspect.Goroutines, inspect.Heap} {
		equal(t, "an answer on "+string(part), controller.read(part) != "", true)
	}
	equal(t, "damaged replicas", controller.read(inspect.Damage), "[]\n")
}

func TestTheErrorsOfShareFetchesAreCounted(t *testing.T) {
	c, jobs := startQueue(t)
	ann := c.worker("ann", jobs)
	ann.epoch = 1
	wantCode(t, "no session", ask[*kmsg.ShareFetchResponse](ann.client, ann.request(1)).ErrorCode, kerr.ShareSessionNotFound)
	const counted = `kafka_network_requestmetrics_errors_total{request="ShareFetch",error="SHARE_SESSION_NOT_FOUND"} 1`
	equal(t, counted, strings.Contains(inspector{c, brokerEndpoint}.read(inspect.Metrics), counted), true)
}
