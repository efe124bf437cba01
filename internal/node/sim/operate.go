package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history/queueworker"
)

// What an operator does. Among faults any of it may fail or take effect late, so only the log tells how it went.

const minISRKey = "min.insync.replicas"

func (w *world) createTopics(c *client) error {
	configured, err := ask[*kmsg.IncrementalAlterConfigsResponse](c, c.anyBroker(), queueworker.Configure())
	if err != nil || configured.Resources[0].ErrorCode != 0 {
		return fmt.Errorf("configuring the share group: %v, %w", configured, err)
	}
	request := &kmsg.CreateTopicsRequest{Version: 5, TimeoutMillis: brokerMillis, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: events, NumPartitions: partitions, ReplicationFactor: replicationFactor, Configs: w.tierConfigs()},
		{Topic: ledger, NumPartitions: partitions, ReplicationFactor: replicationFactor, Configs: w.tierConfigs()},
		{
			Topic: compacted.Topic, NumPartitions: 1, ReplicationFactor: replicationFactor,
			Configs: []kmsg.CreateTopicsRequestTopicConfig{
				{Name: "cleanup.policy", Value: new("compact")}, {Name: "segment.ms", Value: new("1500")},
			},
		},
	}}
	response, err := ask[*kmsg.CreateTopicsResponse](c, c.anyBroker(), request)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		err = errors.Join(err, kerr.ErrorForCode(topic.ErrorCode))
	}
	return err
}

func (c *client) operate(at *machine, request kmsg.Request, format string, args ...any) {
	c.world.history.Note("%s is asked to %s", at, fmt.Sprintf(format, args...))
	if _, err := ask[kmsg.Response](c, at, request); err != nil {
		c.world.history.Note("%s has not answered: %v", at, err)
	}
}

func (s *strike) reassign() {
	p := s.anyPartition(s.random)
	var replicas []int32
	for _, i := range s.random.Perm(len(s.brokers))[:replicationFactor] {
		replicas = append(replicas, s.brokers[i].id)
	}
	assign := func(replicas []int32, what string) {
		s.client.operate(s.client.anyBroker(), &kmsg.AlterPartitionAssignmentsRequest{
			TimeoutMillis: brokerMillis,
			Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
				Topic:      p.Topic,
				Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: p.Index, Replicas: replicas}},
			}},
		}, "%s %s", what, p)
	}
	if assign(replicas, fmt.Sprint("give replicas ", replicas, " to")); s.random.IntN(4) == 0 {
		assign(nil, "cancel the reassignment of")
	}
	if s.random.IntN(2) == 0 {
		s.electPreferred()
	}
}

func (s *strike) electPreferred() {
	s.client.operate(s.client.anyBroker(), &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: brokerMillis}, "elect preferred leaders")
}

func (c *client) electSurvivor(at *machine, topic string, partition int32) {
	const unclean = 1
	if topic == pruned.Topic && partition == pruned.Index {
		c.world.history.ElectingUncleanly(pruned)
	}
	c.operate(at, &kmsg.ElectLeadersRequest{
		Version: 2, ElectionType: unclean, TimeoutMillis: brokerMillis,
		Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{partition}}},
	}, "elect a survivor for %s-%d", topic, partition)
}

// moveBetweenDirs goes to and fro, and the node may crash meanwhile.
func (s *strike) moveBetweenDirs() {
	m, crashing := s.broker(), &sync.WaitGroup{}
	defer crashing.Wait()
	if s.random.IntN(2) == 0 {
		other, how := &strike{world: s.world, random: fork(s.random)}, unpowered(s.random)
		if !spareCopy(s.layout) || s.victim(m) != m {
			how = killed
		}
		crashing.Go(func() { other.takeDown(m, how, "is killed or loses power") })
	}
	topic := s.anyPartition(s.random).Topic
	for i := range 1 + s.random.IntN(6) {
		dir := s.logDirs[i%len(s.logDirs)]
		s.client.operate(m, &kmsg.AlterReplicaLogDirsRequest{
			Version: 2,
			Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
				Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{0, 1}}},
			}},
		}, "move its partitions of %s to %s", topic, dir)
		time.Sleep(between(s.random, 0, time.Second))
	}
}

func (s *strike) changeMinISR() {
	topic := s.anyPartition(s.random).Topic
	s.client.setMinISR(topic, s.leastISR+s.random.IntN(replicationFactor-s.leastISR+1))
}

func (c *client) setMinISR(topic string, replicas int) {
	value := strconv.Itoa(replicas)
	c.operate(c.anyBroker(), &kmsg.IncrementalAlterConfigsRequest{
		Version: 1,
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: minISRKey, Value: &value}},
		}},
	}, "set %s of %s to %s", minISRKey, topic, value)
}

// checkDirs fails if a broker has taken a log directory offline, or cannot say.
func (c *client) checkDirs(broker *machine) error {
	response, err := ask[*kmsg.DescribeLogDirsResponse](c, broker, &kmsg.DescribeLogDirsRequest{Version: 2})
	if err == nil && slices.ContainsFunc(response.Dirs, func(d kmsg.DescribeLogDirsResponseDir) bool { return d.ErrorCode != 0 }) {
		return errors.New("a log directory is offline")
	}
	return err
}
