package compat_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// Order n belongs to customer n % customers, and its amount is n+1. Its payment comes paymentLag orders later, so that
// a join needs the state of a moment ago.
const customers, paymentLag = 10, 200

// The application is java/Totals.java. Its changelogs are compacted within a second.
const streamsSettings = `
application.id=totals
commit.interval.ms=200
acceptable.recovery.lag=1000000
consumer.session.timeout.ms=10000
consumer.heartbeat.interval.ms=500
producer.transaction.timeout.ms=10000
topic.segment.ms=1000
topic.min.cleanable.dirty.ratio=0.01
`

func TestKafkaStreamsIsExactWhileBrokersAndInstancesAreKilled(t *testing.T) {
	t.Parallel()
	s := startStreams(t)
	first, second := s.startInstance(), s.startInstance()
	s.awaitSharing()

	s.killBroker(s.coordinator())
	s.await("the changelog to be compacted", s.isCompacted)
	restores := strings.Count(second.Stdout(), "restored sums")
	s.killInstance(first)
	s.await("the other instance to restore its state", func() bool {
		return strings.Count(second.Stdout(), "restored sums") > restores
	})
	s.awaitProgress("an instance was killed")

	// This one starts with no state, and then has to take over all of it while a broker is away.
	third := s.startInstance()
	s.awaitSharing()
	s.killInstance(second)
	s.killBroker(s.coordinator()%3 + 1)
	s.killBroker((s.coordinator()+1)%3 + 1)
	s.verify()
	broker.Contains(t, third.Stdout(), "restored sums", "restored KSTREAM-JOINTHIS")
}

// A streamsRig feeds the application, and follows its totals with read_committed.
type streamsRig struct {
	t         *testing.T
	cluster   broker.Cluster
	client    *kgo.Client
	admin     *kadm.Client
	instances []*broker.Process
	pace      *time.Ticker

	orders, payments int
	// sums and counted are what the totals have shown: each customer's latest, and the orders that they include.
	sums    [customers]int
	counted map[int]bool
}

func startStreams(t *testing.T) *streamsRig {
	c := broker.StartCluster(t, "group.initial.rebalance.delay.ms=0", "default.replication.factor=3",
		"min.insync.replicas=2", "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=6",
		"log.cleaner.backoff.ms=200")
	client := broker.Client(t, c.Seeds(), kgo.ConsumeTopics("totals"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(100*time.Millisecond))
	s := &streamsRig{t: t, cluster: c, client: client, admin: kadm.NewClient(client),
		pace: time.NewTicker(10 * time.Millisecond), counted: map[int]bool{}}
	created, err := s.admin.CreateTopics(broker.Context(t), 3, 3, nil, "orders", "payments", "paid", "totals")
	broker.Must(t, errors.Join(err, created.Error()))
	return s
}

func (s *streamsRig) startInstance() *broker.Process {
	settings := fmt.Sprintf("%sbootstrap.servers=%s\nstate.dir=%s\n", streamsSettings, s.cluster.Seeds(), s.t.TempDir())
	instance := jvm.Java(s.t, "io.klamm.compat.Totals", broker.File(s.t, "streams.properties", settings)).Start(s.t)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("an instance printed:\n%s", instance.Stdout())
		}
	})
	s.instances = append(s.instances, instance)
	return instance
}

func (s *streamsRig) killInstance(instance *broker.Process) {
	instance.Kill()
	s.instances = slices.DeleteFunc(s.instances, func(other *broker.Process) bool { return other == instance })
}

func (s *streamsRig) coordinator() int32 {
	s.t.Helper()
	found := s.admin.FindGroupCoordinators(broker.Context(s.t), "totals")["totals"]
	broker.Must(s.t, found.Err)
	return found.NodeID
}

func (s *streamsRig) killBroker(id int32) {
	s.t.Helper()
	s.cluster.Nodes[id].Kill()
	s.awaitProgress(fmt.Sprint("broker ", id, " was killed"))
	s.cluster.Nodes[id].Start()
	s.cluster.AwaitFullReplicas()
	s.awaitProgress(fmt.Sprint("broker ", id, " came back"))
}

// await keeps orders coming until something is reached.
func (s *streamsRig) await(what string, reached func() bool) {
	s.t.Helper()
	began := time.Now()
	broker.Await(s.t, what, func() bool {
		<-s.pace.C
		s.send("orders", s.orders, s.orders%customers)
		if s.orders++; s.orders > paymentLag {
			s.pay()
		}
		s.follow()
		return reached()
	})
	s.t.Logf("waited %v for %s", time.Since(began).Round(time.Millisecond), what)
}

func (s *streamsRig) pay() {
	s.send("payments", s.payments, s.payments+1)
	s.payments++
}

func (s *streamsRig) send(topic string, key, value int) {
	record := &kgo.Record{Topic: topic, Key: fmt.Append(nil, key), Value: fmt.Append(nil, value)}
	s.client.Produce(s.t.Context(), record, nil) // verify notices a failure
}

// awaitProgress returns once every payment made by now, and a few more, have been counted.
func (s *streamsRig) awaitProgress(event string) {
	s.t.Helper()
	next, goal := 0, s.payments+3*customers
	s.await("totals after "+event, func() bool {
		for s.counted[next] {
			next++
		}
		return next >= goal
	})
}

func (s *streamsRig) awaitSharing() {
	s.t.Helper()
	s.await("two instances to share the work", func() bool {
		group, err := s.admin.DescribeGroups(broker.Context(s.t), "totals")
		members := group["totals"].Members
		return err == nil && len(members) == 2 && !slices.ContainsFunc(members, func(m kadm.DescribedGroupMember) bool {
			assignment, ok := m.Assigned.AsConsumer()
			return !ok || len(assignment.Topics) == 0
		})
	})
	s.awaitProgress("the work was shared")
}

// isCompacted reports whether the changelog of the sums has lost half of its records.
func (s *streamsRig) isCompacted() bool {
	return len(broker.ReadCommitted(s.t, s.cluster.Seeds(), "totals-sums-changelog")) < len(s.counted)/2
}

// follow checks the totals that have arrived.
func (s *streamsRig) follow() {
	s.t.Helper()
	for _, instance := range s.instances {
		if instance.Exited() || strings.Contains(instance.Stdout(), "\nfatal ") {
			s.t.Fatal("an instance has given up")
		}
	}
	for _, total := range s.client.PollFetches(nil).Records() { //nolint:staticcheck // nil asks for what is buffered
		s.count(total)
	}
}

// count requires that a total is the one before plus the amount of one more of its customer's orders.
func (s *streamsRig) count(total *kgo.Record) {
	s.t.Helper()
	customer, keyErr := strconv.Atoi(string(total.Key))
	sum, valueErr := strconv.Atoi(string(total.Value))
	broker.Must(s.t, errors.Join(keyErr, valueErr))
	order := sum - s.sums[customer] - 1
	if order < 0 || order >= s.payments || order%customers != customer || s.counted[order] {
		s.t.Fatalf("the total of customer %d goes from %d to %d", customer, s.sums[customer], sum)
	}
	s.sums[customer], s.counted[order] = sum, true
}

// verify pays the remaining orders, and then wants each order once in both outputs.
func (s *streamsRig) verify() {
	s.t.Helper()
	for s.payments < s.orders {
		s.pay()
	}
	broker.Await(s.t, "the last totals", func() bool {
		s.follow()
		return len(s.counted) == s.orders
	})
	if totals := broker.ReadCommitted(s.t, s.cluster.Seeds(), "totals"); len(totals) != s.orders {
		s.t.Errorf("%d totals for %d orders", len(totals), s.orders)
	}
	unpaid := map[string]bool{}
	for order := range s.orders {
		unpaid[fmt.Sprintf("%d: %d %d", order, order%customers, order+1)] = true
	}
	for _, record := range broker.ReadCommitted(s.t, s.cluster.Seeds(), "paid") {
		joined := fmt.Sprintf("%s: %s", record.Key, record.Value)
		if !unpaid[joined] {
			s.t.Fatalf("the join gives %q wrongly, or twice", joined)
		}
		delete(unpaid, joined)
	}
	if len(unpaid) > 0 {
		s.t.Errorf("the join misses %d of %d orders", len(unpaid), s.orders)
	}
}
