package compat_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func TestJavaKcatAndSaramaShareAGroup(t *testing.T) {
	t.Parallel()
	for name, assignor := range map[string]struct {
		java, kcat string
		sarama     func() sarama.BalanceStrategy
	}{
		"eager":       {"RangeAssignor", "range", sarama.NewBalanceStrategyRange},
		"cooperative": {"CooperativeStickyAssignor", "cooperative-sticky", sarama.NewBalanceStrategyCooperativeSticky},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startSharedGroup(t)
			seeds := g.cluster.Seeds()
			classic := g.join("Classic", classicJavaMember(t, seeds, assignor.java))
			librdkafka := g.join("Classic", kcatMember(t, seeds, assignor.kcat))
			first := g.join("Classic", saramaMember(t, seeds, assignor.sarama()))
			g.killCoordinator("Classic")
			g.leave("Classic", first)

			modern := g.join("Consumer", javaMember(t, seeds, "Java of the new protocol", "--group-protocol consumer"))
			second := g.join("Consumer", saramaMember(t, seeds, assignor.sarama()))
			g.killCoordinator("Consumer")
			g.leave("Consumer", classic)
			g.leave("Classic", modern)
			g.leave("Classic", second)
			g.drain()
			librdkafka.leave()
		})
	}
}

const sharedPartitions = 12

// A sharedGroup watches a group while records flow. It fails the test as soon as a partition has two owners or a
// committed offset goes back.
type sharedGroup struct {
	t         *testing.T
	cluster   broker.Cluster
	client    *kgo.Client
	members   []*member
	consumed  []bool // by record; record n is in partition n % sharedPartitions
	committed [sharedPartitions]int64
	pace      *time.Ticker
}

func startSharedGroup(t *testing.T) *sharedGroup {
	c := broker.StartCluster(t, "group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=3",
		fmt.Sprint("group.consumer.min.heartbeat.interval.ms=", heartbeatMillis),
		fmt.Sprint("group.consumer.heartbeat.interval.ms=", heartbeatMillis))
	client := broker.Client(t, c.Seeds(), kgo.DefaultProduceTopic("shared"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))
	_, err := kadm.NewClient(client).CreateTopic(broker.Context(t), sharedPartitions, 3, nil, "shared")
	broker.Must(t, err)
	return &sharedGroup{t: t, cluster: c, client: client, pace: time.NewTicker(20 * time.Millisecond)}
}

func (g *sharedGroup) join(kind string, m *member) *member {
	g.t.Helper()
	g.members = append(g.members, m)
	g.settle(m.name+" has joined", kind)
	return m
}

func (g *sharedGroup) leave(kind string, m *member) {
	g.t.Helper()
	m.leave()
	g.checkOwners()
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
	g.settle(m.name+" has left", kind)
}

func (g *sharedGroup) killCoordinator(kind string) {
	g.t.Helper()
	g.awaitCommits()
	found := kadm.NewClient(g.client).FindGroupCoordinators(broker.Context(g.t), "mixed")["mixed"]
	broker.Must(g.t, found.Err)
	node := g.cluster.Nodes[found.NodeID]
	node.Kill()
	g.settle("the coordinator was killed", kind)
	g.awaitCommits()
	node.Start()
	g.cluster.AwaitFullReplicas()
}

// settle writes records until the members have shared out all partitions evenly, the coordinator calls the group
// stable and of this kind, and the members have since consumed a new record of every partition.
func (g *sharedGroup) settle(event, kind string) {
	g.t.Helper()
	began, balancedAt := time.Now(), -1
	broker.Await(g.t, "a "+kind+" group to settle after "+event, func() bool {
		g.write()
		g.checkOffsets()
		switch {
		case !g.checkOwners():
			balancedAt = -1
		case balancedAt < 0 && g.isStable(kind):
			balancedAt = len(g.consumed) - sharedPartitions
		}
		return balancedAt >= 0 && !slices.Contains(g.consumed[balancedAt:][:sharedPartitions], false)
	})
	g.t.Logf("%s: settled in %v", event, time.Since(began).Round(time.Millisecond))
}

// awaitCommits writes records until every partition's offset is committed past all that was written before.
func (g *sharedGroup) awaitCommits() {
	g.t.Helper()
	written := int64(len(g.consumed) / sharedPartitions)
	broker.Await(g.t, "new commits", func() bool {
		g.write()
		g.checkOwners()
		g.checkOffsets()
		return slices.Min(g.committed[:]) > written
	})
}

func (g *sharedGroup) isStable(kind string) bool {
	request := kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}, TypesFilter: []string{kind}}
	listed, err := request.RequestWith(broker.Context(g.t), g.client)
	return err == nil && len(listed.Groups) == 1
}

// write adds one record to each partition.
func (g *sharedGroup) write() {
	<-g.pace.C
	for partition := range int32(sharedPartitions) {
		record := &kgo.Record{Partition: partition, Value: []byte(strconv.Itoa(len(g.consumed)))}
		g.consumed = append(g.consumed, false)
		g.client.Produce(g.t.Context(), record, nil) // drain notices a failure
	}
}

// checkOwners reports whether every member has its share of the partitions.
func (g *sharedGroup) checkOwners() (balanced bool) {
	g.t.Helper()
	// A pass that finds no change shows what all members held at one instant: that of its beginning.
	for changed := true; changed; {
		changed = false
		for _, m := range g.members {
			changed = m.catchUp(g.t, func(record int) { g.consumed[record] = true }) || changed
		}
	}
	owners, balanced := map[int]*member{}, true
	for _, m := range g.members {
		before := len(owners)
		for partition, owns := range m.owns {
			if other := owners[partition]; owns && other != nil {
				g.t.Fatalf("partition %d belongs to %s and to %s", partition, other.name, m.name)
			} else if owns {
				owners[partition] = m
			}
		}
		balanced = balanced && len(owners)-before == sharedPartitions/len(g.members)
	}
	return balanced
}

func (g *sharedGroup) checkOffsets() {
	g.t.Helper()
	offsets, err := kadm.NewClient(g.client).FetchOffsets(broker.Context(g.t), "mixed")
	if err != nil || offsets.Error() != nil {
		return // between coordinators; awaitCommits needs an answer in the end
	}
	for partition, before := range g.committed {
		now, _ := offsets.Lookup("shared", int32(partition))
		if now.At < before {
			g.t.Fatalf("the committed offset of partition %d went back from %d to %d", partition, before, now.At)
		}
		g.committed[partition] = now.At
	}
}

// drain waits until the group has committed every record, and checks that it has consumed them.
func (g *sharedGroup) drain() {
	g.t.Helper()
	broker.Await(g.t, "the last commits", func() bool {
		g.checkOffsets()
		return slices.Min(g.committed[:]) == int64(len(g.consumed)/sharedPartitions)
	})
	g.checkOwners()
	if record := slices.Index(g.consumed, false); record >= 0 {
		g.t.Errorf("no member consumed record %d of %d", record, len(g.consumed))
	}
}
