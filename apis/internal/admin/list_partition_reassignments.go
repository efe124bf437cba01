package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListPartitionReassignments serves version 0, which kafka-topics sends to describe a topic. A partition keeps the
// replicas that it was created with, so none is ever being moved; Kafka too passes over unknown topics in silence.
func (h *Handlers) ListPartitionReassignments(
	_ context.Context, _ Caller, request *kmsg.ListPartitionReassignmentsRequest,
) *kmsg.ListPartitionReassignmentsResponse {
	return &kmsg.ListPartitionReassignmentsResponse{Version: request.Version}
}
