package admin

import (
	"context"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// metadataTopic is what Kafka's tools call the metadata log, whose offsets here are raft's indexes.
const metadataTopic = "__cluster_metadata"

// DescribeQuorum serves versions 0 to 2. Version 1 adds times, and v2 directory ids and addresses. A node answers only
// once it has applied all that it describes as committed, so a client may use this as a barrier before other reads.
func (h *Handlers) DescribeQuorum(
	ctx context.Context, _ Caller, request *kmsg.DescribeQuorumRequest,
) *kmsg.DescribeQuorumResponse {
	response := &kmsg.DescribeQuorumResponse{Version: request.Version}
	if t := request.Topics; len(t) != 1 || t[0].Topic != metadataTopic ||
		len(t[0].Partitions) != 1 || t[0].Partitions[0].Partition != 0 {
		response.Topics = refuseQuorums(request.Topics)
		return response
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	quorum, err := h.catchUp(ctx)
	if response.ErrorCode, response.ErrorMessage = wire.Status(err); err != nil {
		return response
	}
	response.Topics = []kmsg.DescribeQuorumResponseTopic{{
		Topic: metadataTopic,
		Partitions: []kmsg.DescribeQuorumResponseTopicPartition{{
			LeaderID: quorum.Leader, LeaderEpoch: int32(min(quorum.Term, math.MaxInt32)),
			HighWatermark: int64(quorum.Committed),
			CurrentVoters: replicaStates(quorum.Voters), Observers: replicaStates(quorum.Observers),
		}},
	}}
	for _, c := range controllers(quorum) {
		listener := kmsg.DescribeQuorumResponseNodeListener{
			Name: h.View.Settings().Broker.Quorum.Listener, Host: c.Host, Port: uint16(c.Port),
		}
		response.Nodes = append(response.Nodes, kmsg.DescribeQuorumResponseNode{
			NodeID: c.NodeID, Listeners: []kmsg.DescribeQuorumResponseNodeListener{listener},
		})
	}
	return response
}

func refuseQuorums(topics []kmsg.DescribeQuorumRequestTopic) (refused []kmsg.DescribeQuorumResponseTopic) {
	message := "The only quorum is partition 0 of " + metadataTopic + "; ask for that alone."
	for _, topic := range topics {
		reply := kmsg.DescribeQuorumResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			reply.Partitions = append(reply.Partitions, kmsg.DescribeQuorumResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code, ErrorMessage: &message,
			})
		}
		refused = append(refused, reply)
	}
	return refused
}

func replicaStates(followers []peer.Follower) (states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) {
	for _, f := range followers {
		states = append(states, kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: f.ID, ReplicaDirectoryID: f.Directory, LogEndOffset: int64(f.Index),
			LastFetchTimestamp: timestamp(f.LastContact), LastCaughtUpTimestamp: timestamp(f.LastCaughtUp),
		})
	}
	return states
}

func timestamp(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

// controllers lists those that have an address. One that was wiped is in the quorum twice until it has caught up.
func controllers(quorum peer.Quorum) (listed []kmsg.DescribeClusterResponseBroker) {
	for _, f := range slices.Concat(quorum.Voters, quorum.Observers) {
		if host, digits, err := net.SplitHostPort(f.Address); err == nil {
			port, _ := strconv.ParseUint(digits, 10, 16) // checked when the controller was added
			listed = append(listed, kmsg.DescribeClusterResponseBroker{NodeID: f.ID, Host: host, Port: int32(port)})
		}
	}
	listed, _ = distinct(listed, func(b kmsg.DescribeClusterResponseBroker) int32 { return b.NodeID })
	return listed
}
