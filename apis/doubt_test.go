package apis_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// A broker cannot tell a controller that has stopped from one that has elected a successor.
func TestALeaderThatMayHaveBeenReplacedSendsAwayClientsThatAreAhead(t *testing.T) {
	t.Parallel()
	const controller = 3
	c := cluster{nodetest.NewCluster(t, local.Options{Brokers: 2, Controllers: 1, Overrides: smallCoordinators(
		"klamm.logging.level=error", "transaction.state.log.replication.factor=2", "broker.session.timeout.ms=600000",
		"klamm.fast.failover.silence.ms=5000",
	)}), t}
	c.Restart(c.IDs()...)
	events, single, leader := c.place("events", []int32{1, 2}), c.place("single", []int32{1}), c.broker(1)
	leader.produce(events.produce(0, sequenced(0, 0, "a")), nil)
	producer := c.broker(leader.coordinatorOf("id")).transactor("id", oldProtocol(), forever)
	equal(t, "adding", producer.add(3, single.name, 0), "ok")
	producer.end(true, nil)
	later := producer
	later.Epoch++
	laterEpoch := &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: events.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: 9}},
	}}}
	expect := func(offset, sequence, epoch error, fenced *kerr.Error, repeat error) {
		t.Helper()
		leader.eventually("the answer to an offset past the end", func() bool {
			return errors.Is(kerr.ErrorForCode(leader.fetch(events.fetch(100))[0].ErrorCode), offset)
		})
		leader.produce(events.produce(0, sequenced(0, 100, "gap")), sequence)
		wantCode(t, "a later epoch", ask[*kmsg.OffsetForLeaderEpochResponse](leader, laterEpoch).Topics[0].Partitions[0].ErrorCode, epoch)
		later.eventually("the answer to a later producer", func() bool { return later.add(3, single.name, 0) == fenced.Message })
		producer.end(true, repeat)
	}

	c.Abort(controller)
	expect(kerr.NotLeaderForPartition, kerr.NotLeaderForPartition, kerr.NotLeaderForPartition, kerr.NotCoordinator, kerr.NotCoordinator)
	wantCode(t, "with no other replica", leader.fetch(single.fetch(100))[0].ErrorCode, kerr.OffsetOutOfRange)
	deletion := ask[*kmsg.DeleteRecordsResponse](leader, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: events.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 100}},
	}}})
	wantCode(t, "deleting past the end", deletion.Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	leader.produce(events.produce(0, sequenced(0, 1, "b")), nil)
	equal(t, "content", leader.content(events), "a b")
	equal(t, "a new transaction", producer.add(3, single.name, 0), "ok")
	producer.end(true, nil)

	c.Restart(controller)
	expect(kerr.OffsetOutOfRange, kerr.OutOfOrderSequenceNumber, nil, kerr.ProducerFenced, nil)
}
