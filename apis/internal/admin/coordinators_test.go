package admin_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestIdempotentProducersGetNewIDs(t *testing.T) {
	n := newNode(t)
	for version := range int16(6) {
		request := &kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1}
		if version == 5 {
			request.ProducerID, request.ProducerEpoch = 0, 3
		}
		n.equal("reply", call(n, version, n.InitProducerID, request),
			&kmsg.InitProducerIDResponse{Version: version, ProducerID: int64(version)})
	}
}

func TestOtherProducersAreRefused(t *testing.T) {
	n := newNode(t)
	for request, want := range map[*kmsg.InitProducerIDRequest]*kerr.Error{
		{TransactionalID: new("t")}:        kerr.CoordinatorNotAvailable,
		{TransactionalID: new("")}:         kerr.InvalidRequest,
		{ProducerID: 5, ProducerEpoch: -1}: kerr.InvalidRequest,
	} {
		n.equal("reply", call(n, 5, n.InitProducerID, request),
			&kmsg.InitProducerIDResponse{Version: 5, ErrorCode: want.Code, ProducerID: -1, ProducerEpoch: -1})
	}
}

func TestNoCoordinatorIsAvailable(t *testing.T) {
	n := newNode(t)
	for version := range int16(4) {
		reply := call(n, version, n.FindCoordinator, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
		n.equal("reply", []any{reply.ErrorCode, reply.NodeID}, []any{kerr.CoordinatorNotAvailable.Code, int32(-1)})
	}
	find := func(version int16, kind int8) []kmsg.FindCoordinatorResponseCoordinator {
		request := &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{"a", "b"}}
		return call(n, version, n.FindCoordinator, request).Coordinators
	}
	n.codes(find(4, 1), kerr.CoordinatorNotAvailable, kerr.CoordinatorNotAvailable)
	n.codes(find(5, 2), kerr.InvalidRequest, kerr.InvalidRequest)
	n.codes(find(6, 2), kerr.CoordinatorNotAvailable, kerr.CoordinatorNotAvailable)
	n.equal("key", find(6, 0)[1].Key, "b")
}
