package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// Kinds of election.
const (
	preferredElection = 0
	uncleanElection   = 1
)

// ElectLeaders serves versions 0 to 2. Version 1 adds unclean elections. A null list asks for every partition, and
// the reply then leaves out those that need no election.
func (h *Handlers) ElectLeaders(
	ctx context.Context, _ Caller, request *kmsg.ElectLeadersRequest,
) *kmsg.ElectLeadersResponse {
	unclean, everywhere := request.ElectionType == uncleanElection, request.Topics == nil
	partitions := namedForElection(request.Topics)
	var refusal error
	switch {
	case !unclean && request.ElectionType != preferredElection:
		refusal = wire.Errorf(kerr.InvalidRequest, "Election type %d is not known.", request.ElectionType)
	case everywhere:
		ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
		defer cancel()
		_, refusal = h.catchUp(ctx)
		partitions = needingElection(h.View.Image(), unclean)
	}
	var elect change[peer.TopicPartition]
	for _, partition := range partitions {
		elect.add(partition, refusal)
	}
	results := elect.submit(ctx, h, request.TimeoutMillis,
		func(ctx context.Context, partitions []peer.TopicPartition) (peer.Reply, error) {
			return h.Controller.ElectLeaders(ctx, partitions, unclean)
		})

	response := &kmsg.ElectLeadersResponse{Version: request.Version}
	response.ErrorCode, _ = wire.Status(refusal)
	var topics byTopic[kmsg.ElectLeadersResponseTopicPartition]
	for i, result := range results {
		if !everywhere || !errors.Is(result.Err, kerr.ElectionNotNeeded) {
			reply := kmsg.ElectLeadersResponseTopicPartition{Partition: partitions[i].Partition}
			reply.ErrorCode, reply.ErrorMessage = wire.Status(result.Err)
			topics.add(partitions[i].Topic, reply)
		}
	}
	for name, replies := range topics.all {
		response.Topics = append(response.Topics, kmsg.ElectLeadersResponseTopic{Topic: name, Partitions: replies})
	}
	return response
}

func namedForElection(topics []kmsg.ElectLeadersRequestTopic) (partitions []peer.TopicPartition) {
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			partitions = append(partitions, peer.TopicPartition{Topic: topic.Topic, Partition: partition})
		}
	}
	partitions, _ = distinct(partitions, func(p peer.TopicPartition) peer.TopicPartition { return p })
	return partitions
}

func needingElection(image *meta.Image, unclean bool) (partitions []peer.TopicPartition) {
	for topic := range image.Topics() {
		for i, p := range topic.Partitions {
			if p.Leader == meta.NoLeader || !unclean && p.Leader != p.Replicas[0] {
				partitions = append(partitions, peer.TopicPartition{Topic: topic.Name, Partition: int32(i)})
			}
		}
	}
	return partitions
}
