package apis_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// cluster is three brokers, each in a rack of its own and with two log directories.
type cluster struct {
	*nodetest.Cluster
	*testing.T
}

func (c cluster) dirs(id int32) []string {
	return []string{filepath.Join(c.Dir(id), "a"), filepath.Join(c.Dir(id), "b")}
}

func (c cluster) broker(id int32) *client { return dial(c.T, nil, c.Address(id)) }

// place makes a topic with a minimum ISR of 2, and returns once each replica knows of it.
func (c cluster) place(name string, partitions ...[]int32) topic {
	created := c.broker(1).createOn(name, partitions...)
	for _, id := range slices.Concat(partitions...) {
		c.broker(id).placement(created, 0)
	}
	return created
}

func (c *client) createOn(name string, partitions ...[]int32) topic {
	wanted := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range partitions {
		wanted.ReplicaAssignment = append(wanted.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	return c.createAs(wanted, []string{"min.insync.replicas=2"})
}

func (c *client) eventually(what string, holds func() bool) {
	c.Helper()
	nodetest.Eventually(c, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("waiting for %s", what)
	})
}

// The steps share a cluster, since it is costly to start. Those that break something come last.
func TestCluster(t *testing.T) {
	t.Parallel()
	nodes := nodetest.NewCluster(t, local.Options{Brokers: 3, Overrides: []string{
		"klamm.logging.level=warn", "klamm.fast.failover.silence.ms=5000",
		"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
	}})
	var starting errgroup.Group
	for _, id := range nodes.IDs() {
		dirs := cluster{nodes, t}.dirs(id)
		starting.Go(func() error {
			return nodes.StartWith(t.Context(), id, fmt.Sprint("broker.rack=rack", id), "log.dirs="+dirs[0]+","+dirs[1])
		})
	}
	must(t, starting.Wait())
	for _, step := range []struct {
		name string
		run  func(cluster)
	}{
		{"a new topic can be used at once on another broker", useNewTopics},
		{"acks=all is pipelined", pipelineProduces},
		{"refusals name the leader", nameTheLeader},
		{"consumers are sent to the nearest follower", readFromFollower},
		{"a replica moves between directories under load", moveUnderLoad},
		{"a failed directory takes only its own partitions offline", failDirectory},
		{"acks=all is refused under the minimum ISR", refuseUnderMinISR},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(cluster{nodes, t}) })
	}
}

func useNewTopics(c cluster) {
	brokers := []*client{c.broker(1), c.broker(2), c.broker(3)}
	for i := range 12 {
		leader := (i + 1) % 3
		created := brokers[i%3].createOn(fmt.Sprint("new", i), []int32{int32(leader + 1)})
		request := created.produce(0, values("a").Bytes())
		request.Version = int16(12 + i%2)
		brokers[leader].produce(request, nil)
	}
	brokers[0].produce(topic{name: "missing"}.produce(0, values("a").Bytes()), kerr.UnknownTopicOrPartition)
}

func pipelineProduces(c cluster) {
	events, leader := c.place("pipelined", []int32{1, 2, 3}), c.broker(1)
	var requests []kmsg.Request
	for i := range 200 {
		requests = append(requests, events.produce(0, values(fmt.Sprint(i)).Bytes()))
	}
	leader.send(requests...)
	for i, request := range requests {
		result := leader.produced(request.(*kmsg.ProduceRequest))
		wantCode(c, "produce", result.ErrorCode, nil)
		equal(c, "offset", result.BaseOffset, int64(i))
	}
	for _, id := range c.IDs() {
		ownEnd := events.listOffsets(4, 0, -1)
		ownEnd.ReplicaID = -2
		c.broker(id).expectOffset(ownEnd, nil, 200, -1)
	}
}

func nameTheLeader(c cluster) {
	events := c.place("hinted", []int32{2, 3})
	c.broker(1).placement(events, 0)
	want := fmt.Sprintln(2, 0, 2, c.Address(2), "rack2")
	hint := func(leader, epoch, node int32, host string, port int32, rack *string) string {
		return fmt.Sprintln(leader, epoch, node, net.JoinHostPort(host, fmt.Sprint(port)), *rack)
	}
	for _, id := range []int32{1, 3} { // one holds no replica, and one follows
		produced := ask[*kmsg.ProduceResponse](c.broker(id), events.produce(0, values("a").Bytes()))
		p, b := produced.Topics[0].Partitions[0], produced.Brokers[0]
		wantCode(c, "produce", p.ErrorCode, kerr.NotLeaderForPartition)
		equal(c, "offset", p.BaseOffset, -1)
		equal(c, "hint", hint(p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch, b.NodeID, b.Host, b.Port, b.Rack), want)

		fetch := events.fetch(5)
		fetch.Version = 16
		fetched := ask[*kmsg.FetchResponse](c.broker(id), fetch)
		f, e := fetched.Topics[0].Partitions[0], fetched.Brokers[0]
		wantCode(c, "fetch", f.ErrorCode, kerr.NotLeaderForPartition)
		equal(c, "hint", hint(f.CurrentLeader.LeaderID, f.CurrentLeader.LeaderEpoch, e.NodeID, e.Host, e.Port, e.Rack), want)
	}
}

func readFromFollower(c cluster) {
	events, leader, follower := c.place("near", []int32{1, 2}), c.broker(1), c.broker(2)
	parked := events.fetch(0)
	follower.park(parked)
	leader.put(events, 0, values("a"))
	_, partitions := follower.fetched(parked)
	equal(c, "from the follower", follower.text(partitions[0]), "a")
	for rack, want := range map[string]string{"rack2": "2 ", "rack1": "-1 a", "rack3": "-1 a"} {
		fetch := events.fetch(0)
		fetch.Rack, fetch.MaxWaitMillis = rack, forever
		partition := leader.fetch(fetch)[0]
		equal(c, rack, fmt.Sprint(partition.PreferredReadReplica, " ", leader.text(partition)), want)
	}
	old := events.fetch(0)
	old.Version = 10
	wantCode(c, "a client that cannot know of followers", follower.fetch(old)[0].ErrorCode, kerr.NotLeaderForPartition)
}

func (c *client) move(t topic, partition int32, dir string, want error) {
	c.Helper()
	request := &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: t.name, Partitions: []int32{partition}}},
	}}}
	wantCode(c, "moving to "+dir, ask[*kmsg.AlterReplicaLogDirsResponse](c, request).Topics[0].Partitions[0].ErrorCode, want)
}

func (c *client) logDirs(t topic, partition int32) []kmsg.DescribeLogDirsResponseDir {
	topics := []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: []int32{partition}}}
	return ask[*kmsg.DescribeLogDirsResponse](c, &kmsg.DescribeLogDirsRequest{Version: 5, Topics: topics}).Dirs
}

// whereabouts lists the directories that have a partition, and marks an unfinished copy.
func (c *client) whereabouts(t topic, partition int32) (places []string) {
	for _, dir := range c.logDirs(t, partition) {
		for _, topic := range dir.Topics {
			if places = append(places, dir.Dir); topic.Partitions[0].IsFuture {
				places[len(places)-1] += " (future)"
			}
		}
	}
	return places
}

func (c *client) settleIn(t topic, partition int32, dir string) {
	c.move(t, partition, dir, nil)
	c.eventually("a move", func() bool { return slices.Equal(c.whereabouts(t, partition), []string{dir}) })
}

func moveUnderLoad(c cluster) {
	const rate = "replica.alter.log.dirs.io.max.bytes.per.second"
	events, leader, sequence := c.place("moving", []int32{1, 2, 3}), c.broker(1), int32(0)
	produce := func() {
		b := filler(1000)
		b.ProducerID, b.Sequence = 7, sequence
		request := events.produce(0, b.Bytes())
		leader.send(request)
		if result := leader.produced(request); result.ErrorCode != kerr.NotLeaderForPartition.Code { // possible at the hand-over
			wantCode(c, "produce", result.ErrorCode, nil)
			equal(c, "offset", result.BaseOffset, int64(sequence))
			sequence++
		}
	}
	for _, id := range []int32{1, 2} {
		broker, dirs := c.broker(id), c.dirs(id)
		broker.settleIn(events, 0, dirs[0])
		produce()
		broker.set("", rate, "1")
		broker.move(events, 0, dirs[1], nil)
		for _, want := range [][]string{{dirs[0], dirs[1] + " (future)"}, {dirs[1]}} {
			broker.eventually(fmt.Sprint(want), func() bool {
				for range 10 {
					produce()
				}
				return slices.Equal(broker.whereabouts(events, 0), want)
			})
			broker.set("", rate, "1000000000")
		}
		produce()
		broker.eventually("every record", func() bool {
			return len(broker.records(broker.fetch(events.fetch(0))[0])) == int(sequence)
		})
	}
}

func failDirectory(c cluster) {
	events, broker, dirs := c.place("failing", []int32{3, 1, 2}, []int32{3, 1, 2}), c.broker(3), c.dirs(3)
	broker.settleIn(events, 0, dirs[0])
	broker.settleIn(events, 1, dirs[1])
	// No segment can be made below a plain file.
	blocked := filepath.Join(dirs[1], "failing-1")
	must(c, os.RemoveAll(blocked))
	must(c, os.WriteFile(blocked, nil, 0o600))
	broker.produce(events.produce(1, values("refused").Bytes()), kerr.KafkaStorageError)
	successor := c.broker(1)
	successor.eventually("a new leader", func() bool { return successor.placement(events, 1).Leader == 1 })
	successor.put(events, 1, values("a"))
	equal(c, "offline replicas", successor.placement(events, 1).OfflineReplicas, []int32{3})
	broker.put(events, 0, values("a"))
	equal(c, "ISR of the other partition", len(successor.placement(events, 0).ISR), 3)
	described := broker.logDirs(events, 0)
	equal(c, "codes", []int16{described[0].ErrorCode, described[1].ErrorCode}, []int16{0, kerr.KafkaStorageError.Code})
	broker.move(events, 0, dirs[1], kerr.KafkaStorageError)
}

func refuseUnderMinISR(c cluster) {
	events, leader := c.place("short", []int32{1, 2}), c.broker(1)
	leader.put(events, 0, values("a"))
	c.Stop(2)
	leader.eventually("a smaller ISR", func() bool { return len(leader.placement(events, 0).ISR) == 1 })
	refused := events.produce(0, values("d").Bytes())
	equal(c, "offset of a refusal", leader.produce(refused, kerr.NotEnoughReplicas).BaseOffset, -1)
	refused.Acks = 1
	equal(c, "offset with acks=1", leader.produce(refused, nil).BaseOffset, 1)
	equal(c, "content", leader.content(events), "a")
}

func TestAToolReadsAFollowerThatConsumersMayNot(t *testing.T) {
	t.Parallel()
	c := cluster{nodetest.StartCluster(t, 2, "klamm.logging.level=warn"), t}
	events, follower := c.place("verified", []int32{1, 2}), c.broker(2)
	c.broker(1).put(events, 0, values("a"))
	for version := int16(11); version <= 18; version++ {
		fetch := events.fetch(0)
		fetch.Version, fetch.MaxWaitMillis = version, forever
		wantCode(t, "a consumer", follower.fetch(fetch)[0].ErrorCode, kerr.NotLeaderForPartition)
		fetch.ReplicaID, fetch.ReplicaState.ID = -2, -2
		equal(t, "what the tool reads", follower.text(follower.fetch(fetch)[0]), "a")
	}
}

// Without fast failover the ISR keeps a dead follower for longer than the test takes.
func TestProducesAreAppendedWhileEarlierOnesAwaitAFollower(t *testing.T) {
	t.Parallel()
	c := cluster{nodetest.NewCluster(t, local.Options{Brokers: 2, Controllers: 1, Overrides: []string{
		"klamm.logging.level=error", "klamm.fast.failover.enable=false", "broker.session.timeout.ms=600000",
		"replica.lag.time.max.ms=600000",
	}}), t}
	c.Restart(c.IDs()...)
	events, leader, observer := c.place("events", []int32{1, 2}), c.broker(1), c.broker(1)
	c.Abort(2)
	hasty, parked := events.produce(0, values("a").Bytes()), events.produce(0, values("b").Bytes())
	hasty.TimeoutMillis = 1
	equal(t, "offset after a timeout", leader.produce(hasty, kerr.RequestTimedOut).BaseOffset, -1)
	leader.send(parked, parked, parked)
	ownEnd := events.listOffsets(4, 0, -1)
	ownEnd.ReplicaID = -2
	observer.eventually("three more appends", func() bool {
		return ask[*kmsg.ListOffsetsResponse](observer, ownEnd).Topics[0].Partitions[0].Offset == 4
	})
	observer.expectOffset(events.listOffsets(4, 0, -1), nil, 0, -1)
	equal(t, "between the high watermark and the end", observer.text(observer.fetch(events.fetch(2))[0]), "")
	unregistered := ask[*kmsg.UnregisterBrokerResponse](observer, &kmsg.UnregisterBrokerRequest{BrokerID: 2})
	wantCode(t, "unregistering", unregistered.ErrorCode, nil)
	for range 3 {
		wantCode(t, "a parked produce", leader.produced(parked).ErrorCode, kerr.NotEnoughReplicasAfterAppend)
	}
}

// Under the minimum ISR nothing is committed, so the high watermark stays below the start of the new epoch.
func TestANewLeaderTellsNoEndUntilItsHighWatermarkHasCaughtUp(t *testing.T) {
	t.Parallel()
	c := cluster{nodetest.NewCluster(t, local.Options{Brokers: 2, Controllers: 1, Overrides: []string{"klamm.logging.level=error"}}), t}
	c.Restart(c.IDs()...)
	events, leader := c.place("events", []int32{1, 2}), c.broker(1)
	c.Stop(2)
	leader.eventually("a smaller ISR", func() bool { return len(leader.placement(events, 0).ISR) == 1 })
	uncommitted := events.produce(0, values("a", "b").Bytes())
	uncommitted.Acks = 1
	leader.produce(uncommitted, nil)
	c.Stop(1)
	c.Restart(1)
	leader = c.broker(1)
	leader.eventually("the election", func() bool { return leader.placement(events, 0).Leader == 1 })
	leader.expectOffset(events.listOffsets(5, 0, -1), kerr.OffsetNotAvailable, -1, -1)
	leader.expectOffset(events.listOffsets(4, 0, -1), kerr.LeaderNotAvailable, -1, -1)
	leader.expectOffset(events.listOffsets(5, 0, 0), kerr.OffsetNotAvailable, -1, -1)
	equal(t, "past the high watermark", leader.text(leader.fetch(events.fetch(2))[0]), "")
	c.Restart(2)
	leader.eventually("the end", func() bool {
		return ask[*kmsg.ListOffsetsResponse](leader, events.listOffsets(5, 0, -1)).Topics[0].Partitions[0].Offset == 2
	})
}

func TestCordonedDirectoriesGetNoReplicas(t *testing.T) {
	c := start(t, "log.dirs=/a,/b", "cordoned.log.dirs=/a")
	events := c.create("events", 2)
	equal(t, "places", append(c.whereabouts(events, 0), c.whereabouts(events, 1)...), []string{"/b", "/b"})
	described := c.logDirs(events, 0)
	equal(t, "cordoned", []bool{described[0].IsCordoned, described[1].IsCordoned}, []bool{true, false})
	c.move(events, 0, "/a", kerr.InvalidReplicaAssignment)
	c.move(events, 0, "/c", kerr.LogDirNotFound)
}

func TestADirectoryIsRememberedForAReplicaThatHasYetToArrive(t *testing.T) {
	c := start(t, "log.dirs=/a,/b")
	c.move(topic{name: "events"}, 0, "/b", kerr.UnknownTopicOrPartition)
	equal(t, "place", c.whereabouts(c.create("events", 1), 0), []string{"/b"})
}
