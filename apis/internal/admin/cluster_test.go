package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// A cluster is real nodes, asked over their sockets.
type cluster struct {
	checker
	*nodetest.Cluster
}

func newCluster(t *testing.T, brokers int) cluster {
	t.Parallel()
	return cluster{checker{t}, nodetest.StartCluster(t, brokers)}
}

// send asks one address, once, at one version.
func send[Response kmsg.Response](c cluster, address string, version int16, request kmsg.Request) Response {
	c.Helper()
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(request.Key(), version)
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MaxVersions(versions))
	c.check(err)
	defer client.Close()
	response, err := client.SeedBrokers()[0].Request(c.Context(), request)
	c.check(err)
	c.equal("version", response.GetVersion(), version)
	return response.(Response)
}

func (c cluster) code(got int16, want *kerr.Error) {
	c.Helper()
	c.equal("code", kerr.TypedErrorForCode(got), want)
}

// create makes a topic through broker 1, with a partition for each list of replicas.
func (c cluster) create(name string, replicas ...[]int32) {
	c.Helper()
	topic := sized(name, -1)
	for i, r := range replicas {
		placed := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: r}
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, placed)
	}
	request := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	c.codes(send[*kmsg.CreateTopicsResponse](c, c.Address(1), 7, request).Topics, nil)
}

type partition = kmsg.DescribeTopicPartitionsResponseTopicPartition

// await returns the first partition of a topic once broker 1 shows it in the wanted state.
func (c cluster) await(topic string, wanted func(partition) bool) (p partition) {
	c.Helper()
	request := kmsg.NewPtrDescribeTopicPartitionsRequest()
	request.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}
	nodetest.Eventually(c, func() error {
		p = send[*kmsg.DescribeTopicPartitionsResponse](c, c.Address(1), 0, request).Topics[0].Partitions[0]
		if !wanted(p) {
			return fmt.Errorf("%s is %+v", topic, p)
		}
		return nil
	})
	return p
}

func TestANewTopicIsOnEveryBrokerAtOnce(t *testing.T) {
	c := newCluster(t, 4)
	for i := range int32(12) {
		name, other := fmt.Sprint("t", i), 2+i%3
		c.create(name, []int32{other, 1})
		reply := send[*kmsg.MetadataResponse](c, c.Address(other), 12, &kmsg.MetadataRequest{Topics: named(name)})
		c.codes(reply.Topics, nil)
		c.codes(reply.Topics[0].Partitions, nil)
		c.equal("brokers and controller", []int32{int32(len(reply.Brokers)), reply.ControllerID}, []int32{4, other})
	}
}

func TestAFencedBrokerIsHidden(t *testing.T) {
	c := newCluster(t, 4)
	c.create("a", []int32{4})
	c.create("b", []int32{4, 2})
	c.Stop(4)
	offline := c.await("a", func(p partition) bool { return len(p.OfflineReplicas) > 0 })
	c.equal("leader", offline.LeaderID, int32(-1))
	c.equal("sets", [][]int32{offline.EligibleLeaderReplicas, offline.LastKnownELR}, [][]int32{{4}, {}})

	reply := send[*kmsg.MetadataResponse](c, c.Address(2), 12, &kmsg.MetadataRequest{})
	c.equal("brokers", len(reply.Brokers), 3)
	c.codes(reply.Topics[0].Partitions, kerr.LeaderNotAvailable)
	moved := reply.Topics[1].Partitions[0]
	c.equal("moved", []any{moved.Leader, moved.ISR, moved.OfflineReplicas}, []any{int32(2), []int32{2}, []int32{4}})

	fenced := func(include bool) (states []bool) {
		request := &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: include}
		for _, broker := range send[*kmsg.DescribeClusterResponse](c, c.Address(2), 2, request).Brokers {
			states = append(states, broker.IsFenced)
		}
		return states
	}
	c.equal("without the fenced", fenced(false), []bool{false, false, false})
	c.equal("with the fenced", fenced(true), []bool{false, false, false, true})

	unregister := &kmsg.UnregisterBrokerRequest{BrokerID: 4}
	c.code(send[*kmsg.UnregisterBrokerResponse](c, c.Address(2), 0, unregister).ErrorCode, nil)
	c.equal("once unregistered", fenced(true), []bool{false, false, false})
	c.code(send[*kmsg.UnregisterBrokerResponse](c, c.ControllerAddress(3), 0, unregister).ErrorCode,
		kerr.BrokerIDNotRegistered)
}

func TestElectLeaders(t *testing.T) {
	c := newCluster(t, 4)
	c.create("a", []int32{4, 2}, []int32{2, 4})
	for version := range int16(3) {
		c.Stop(4)
		c.await("a", func(p partition) bool { return p.LeaderID == 2 })
		some := &kmsg.ElectLeadersRequest{
			Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "a", Partitions: []int32{0, 1, 1, 2}}},
		}
		c.codes(send[*kmsg.ElectLeadersResponse](c, c.Address(3), version, some).Topics[0].Partitions,
			kerr.PreferredLeaderNotAvailable, kerr.ElectionNotNeeded, kerr.UnknownTopicOrPartition)

		c.Restart(4)
		all := send[*kmsg.ElectLeadersResponse](c, c.ControllerAddress(int32(version)+1), version,
			&kmsg.ElectLeadersRequest{})
		c.codes(all.Topics[0].Partitions, nil)
		c.await("a", func(p partition) bool { return p.LeaderID == 4 })
	}
	c.code(send[*kmsg.ElectLeadersResponse](c, c.Address(1), 2, &kmsg.ElectLeadersRequest{ElectionType: 2}).ErrorCode,
		kerr.InvalidRequest)
}

func TestMovesAreListedCancelledAndFinished(t *testing.T) {
	c := newCluster(t, 4)
	c.create("a", []int32{1}, []int32{1}, []int32{1}, []int32{1})
	type move = kmsg.AlterPartitionAssignmentsRequestTopicPartition
	alter := func(address string, version int16, moves ...move) any {
		request := &kmsg.AlterPartitionAssignmentsRequest{
			Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: "a", Partitions: moves}},
		}
		return send[*kmsg.AlterPartitionAssignmentsResponse](c, address, version, request).Topics[0].Partitions
	}
	list := func(address string, topics ...kmsg.ListPartitionReassignmentsRequestTopic) string {
		request := &kmsg.ListPartitionReassignmentsRequest{Topics: topics}
		var moves []string
		for _, topic := range send[*kmsg.ListPartitionReassignmentsResponse](c, address, 0, request).Topics {
			for _, p := range topic.Partitions {
				moves = append(moves, fmt.Sprint(p.Partition, p.Replicas, p.AddingReplicas, p.RemovingReplicas))
			}
		}
		return strings.Join(moves, ", ")
	}
	c.Stop(4) // so that the moves to it stay under way
	c.codes(alter(c.Address(2), 1, move{Replicas: []int32{4, 1}}), kerr.InvalidReplicationFactor)
	c.codes(alter(c.Address(2), 0,
		move{Partition: 0, Replicas: []int32{4}}, move{Partition: 1, Replicas: []int32{4, 1}},
		move{Partition: 2, Replicas: []int32{}}, move{Partition: 3}, move{Partition: 9}, move{Partition: 9},
	), nil, nil, kerr.InvalidReplicaAssignment, kerr.NoReassignmentInProgress, kerr.InvalidRequest)
	c.equal("all", list(c.Address(3)), "0 [4 1] [4] [1], 1 [4 1] [4] []")
	some := kmsg.ListPartitionReassignmentsRequestTopic{Topic: "a", Partitions: []int32{1, 7}}
	c.equal("some", list(c.ControllerAddress(3), some), "1 [4 1] [4] []")

	c.codes(alter(c.ControllerAddress(2), 1, move{Partition: 1}), nil)
	c.equal("after a cancel", list(c.Address(1)), "0 [4 1] [4] [1]")
	c.Restart(4)
	c.await("a", func(p partition) bool { return slices.Equal(p.Replicas, []int32{4}) && p.LeaderID == 4 })
	c.equal("at the end", list(c.Address(2)), "")
}

func TestWithoutAQuorumChangesTimeOutAndReadsGoOn(t *testing.T) {
	c := newCluster(t, 3)
	c.create("a", []int32{1})
	c.Abort(2, 3)
	request := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{sized("b", 1)}, TimeoutMillis: 300}
	nodetest.Eventually(t, func() error {
		reply := send[*kmsg.CreateTopicsResponse](c, c.Address(1), 7, request).Topics
		if c.codes(reply, kerr.RequestTimedOut); !strings.Contains(*reply[0].ErrorMessage, "most of the quorum's voters") {
			return fmt.Errorf("the message is %q", *reply[0].ErrorMessage)
		}
		return nil
	})
	c.code(send[*kmsg.ElectLeadersResponse](c, c.Address(1), 2, &kmsg.ElectLeadersRequest{TimeoutMillis: 100}).ErrorCode,
		kerr.RequestTimedOut)
	c.codes(send[*kmsg.MetadataResponse](c, c.Address(1), 12, &kmsg.MetadataRequest{Topics: named("a", "c")}).Topics,
		nil, kerr.UnknownTopicOrPartition)
}
