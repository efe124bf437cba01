package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
)

// ListPartitionReassignments serves version 0. A null list asks for every partition; as in Kafka, unknown ones are
// passed over in silence. It answers without a quorum too, since kafka-topics sends it to describe a topic.
func (h *Handlers) ListPartitionReassignments(
	ctx context.Context, _ Caller, request *kmsg.ListPartitionReassignmentsRequest,
) *kmsg.ListPartitionReassignmentsResponse {
	wanted := map[peer.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			wanted[peer.TopicPartition{Topic: topic.Topic, Partition: partition}] = true
		}
	}
	h.refresh(ctx)
	response := &kmsg.ListPartitionReassignmentsResponse{Version: request.Version}
	for topic := range h.View.Image().Topics() {
		reply := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Name}
		for i := range topic.Partitions {
			p, name := &topic.Partitions[i], peer.TopicPartition{Topic: topic.Name, Partition: int32(i)}
			if p.Reassigning() && (request.Topics == nil || wanted[name]) {
				reply.Partitions = append(reply.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: name.Partition, Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
				})
			}
		}
		if len(reply.Partitions) > 0 {
			response.Topics = append(response.Topics, reply)
		}
	}
	return response
}
