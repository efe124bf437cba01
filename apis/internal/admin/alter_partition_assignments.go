package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// AlterPartitionAssignments serves versions 0 and 1. Null replicas cancel a move. Version 1 can refuse a move that
// would change the number of replicas (KIP-860).
func (h *Handlers) AlterPartitionAssignments(
	ctx context.Context, _ Caller, request *kmsg.AlterPartitionAssignmentsRequest,
) *kmsg.AlterPartitionAssignmentsResponse {
	moves, repeated := distinct(requestedMoves(request), func(m peer.Move) peer.TopicPartition { return m.TopicPartition })
	var reassign change[peer.Move]
	for _, move := range moves {
		switch {
		case repeated[move.TopicPartition]:
			reassign.add(move, wire.Errorf(kerr.InvalidRequest, "The request names this partition more than once."))
		case move.Target != nil && len(move.Target) == 0:
			reassign.add(move, wire.Errorf(kerr.InvalidReplicaAssignment, "A partition needs at least one replica."))
		default:
			reassign.add(move, nil)
		}
	}
	mayResize := request.Version == 0 || request.AllowReplicationFactorChange
	results := reassign.submit(ctx, h, request.TimeoutMillis, func(ctx context.Context, m []peer.Move) (peer.Reply, error) {
		return h.Controller.Reassign(ctx, m, mayResize)
	})

	var topics byTopic[kmsg.AlterPartitionAssignmentsResponseTopicPartition]
	for i, result := range results {
		reply := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: moves[i].Partition}
		reply.ErrorCode, reply.ErrorMessage = wire.Status(result.Err)
		topics.add(moves[i].Topic, reply)
	}
	response := &kmsg.AlterPartitionAssignmentsResponse{Version: request.Version, AllowReplicationFactorChange: mayResize}
	for name, replies := range topics.all {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: name, Partitions: replies}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func requestedMoves(request *kmsg.AlterPartitionAssignmentsRequest) (moves []peer.Move) {
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			partition := peer.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
			moves = append(moves, peer.Move{TopicPartition: partition, Target: p.Replicas})
		}
	}
	return moves
}
