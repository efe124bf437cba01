package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/internal/history/queueworker"
	"github.com/klamm-io/klamm/internal/meta"
)

const (
	clientPort, controllerPort = ":9092", ":9093"

	voters            = 3
	replicationFactor = 3

	// The events take plain writes and are what groups share, and the ledger takes transactions.
	events, ledger = "events", "ledger"
	partitions     = 2
)

// compacted takes both kinds of write, and is the only partition of its topic.
var compacted = history.Partition{Topic: "state"}

// layout is the shape of a cluster and its topics.
type layout struct {
	// Nodes are numbered from 1, brokers first. The voters are the first three, or three more if they are separate.
	brokerCount int
	separate    bool
	logDirs     []string
	latency     time.Duration
	// synced is flush.messages=1, under which a power cut loses nothing.
	synced bool
	// leastISR is the lowest that min.insync.replicas is set to. With 1, no fault may take data from a disk.
	leastISR int
	// shards is how many partitions each internal topic has.
	shards    int32
	overrides []string
	// tiered keeps only the last seconds of the events and the ledger on disk.
	tiered bool
	// scrubPass is how often the scrub reads everything.
	scrubPass time.Duration
}

func chooseLayout(random *rand.Rand) layout {
	return layout{
		brokerCount: pick(random, 3, 3, 4),
		separate:    random.IntN(3) == 0,
		logDirs:     []string{"/a", "/b"}[:pick(random, 1, 1, 2)],
		latency:     pick(random, 0, time.Millisecond, 5*time.Millisecond, 30*time.Millisecond),
		synced:      random.IntN(3) == 0,
		leastISR:    pick(random, 1, 2, 2, 2, 2, 2),
		shards:      pick[int32](random, 1, 1, 2),
		overrides: []string{
			fmt.Sprint("log.roll.ms=", pick(random, 1000, 5000, 600_000)),
			fmt.Sprint("log.flush.offset.checkpoint.interval.ms=", pick(random, 1000, 5000, 60_000)),
			fmt.Sprint("metadata.log.max.record.bytes.between.snapshots=", pick(random, 500, 5000, 20<<20)),
			fmt.Sprint("leader.imbalance.check.interval.seconds=", pick(random, 5, 300)),
			fmt.Sprint("klamm.replica.stall.ms=", pick(random, 1000, 1000, 5000)),
			fmt.Sprint("klamm.fast.failover.enable=", random.IntN(10) > 0),
			fmt.Sprint("log.cleaner.backoff.ms=", pick(random, 1000, 1000, 3000)),
			fmt.Sprint("log.cleaner.delete.retention.ms=", pick(random, 100, 100, 2000)),
			fmt.Sprint("group.initial.rebalance.delay.ms=", pick(random, 0, 500)),
			fmt.Sprint("group.consumer.assignment.interval.ms=", pick(random, 0, 1000)),
		},
		tiered:    random.IntN(2) == 0,
		scrubPass: pick(random, 2*time.Second, 8*time.Second),
	}
}

func (l layout) describe() string {
	return fmt.Sprintf("%d brokers, separate controllers %v, log directories %v, latency up to %v, synced %v, tiered %v, "+
		"%d partitions in each internal topic, a scrub every %v, %s",
		l.brokerCount, l.separate, l.logDirs, l.latency, l.synced, l.tiered, l.shards, l.scrubPass, strings.Join(l.overrides, ", "))
}

func partitionsOf(count int32, topics ...string) (all []history.Partition) {
	for _, topic := range topics {
		for index := range count {
			all = append(all, history.Partition{Topic: topic, Index: index})
		}
	}
	return all
}

func ownPartitions() []history.Partition {
	return append(partitionsOf(partitions, events, ledger), compacted)
}

func (l layout) internalPartitions() []history.Partition {
	return partitionsOf(l.shards, meta.OffsetsTopic, meta.TransactionsTopic, meta.ShareStateTopic)
}

// anyPartition is what a fault aims at.
func (l layout) anyPartition(random *rand.Rand) history.Partition {
	return pick(random, pick(random, partitionsOf(partitions, events), ownPartitions(), l.internalPartitions())...)
}

func hostOf(id int) string { return fmt.Sprint("10.0.0.", id) }

// build makes the machines and switches them on.
func (w *world) build() error {
	nodes, firstVoter := w.brokerCount, 1
	if w.separate {
		nodes, firstVoter = nodes+voters, nodes+1
	}
	for id := 1; id <= nodes; id++ {
		settings, err := config.Load(config.Input{Overrides: w.properties(id, firstVoter)})
		if err != nil {
			return err
		}
		w.machines = append(w.machines, &machine{
			world: w, id: int32(id), host: hostOf(id), settings: settings,
			disk: memdisk.New(), outages: 1, traps: map[*trap]struct{}{},
		})
	}
	w.brokers = w.machines[:w.brokerCount]
	for _, m := range w.machines {
		m.resume()
	}
	return nil
}

func (l layout) properties(id, firstVoter int) []string {
	var quorum, roles, listeners []string
	if id <= l.brokerCount {
		roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+hostOf(id)+clientPort)
	}
	for voter := firstVoter; voter < firstVoter+voters; voter++ {
		if quorum = append(quorum, fmt.Sprint(voter, "@", hostOf(voter), controllerPort)); voter == id {
			roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+hostOf(id)+controllerPort)
		}
	}
	return slices.Concat([]string{
		fmt.Sprint("node.id=", id),
		"process.roles=" + strings.Join(roles, ","),
		"listeners=" + strings.Join(listeners, ","),
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(quorum, ","),
		"log.dirs=" + strings.Join(l.logDirs, ","),
		"klamm.http.listener=",
		fmt.Sprint("klamm.log.scrub.bytes.per.second=", scrubPassBytes/int64(l.scrubPass.Seconds())),
		"auto.create.topics.enable=false",
		// The final read asks each replica for its own copy.
		"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
	}, l.topicProperties(), l.tierProperties(), l.overrides)
}

// topicProperties give the internal topics the same durability as the others, and make all timers short.
func (l layout) topicProperties() []string {
	properties := []string{
		fmt.Sprint(minISRKey, "=", l.leastISR),
		fmt.Sprint("transaction.state.log.min.isr=", l.leastISR),
		fmt.Sprint("share.coordinator.state.topic.min.isr=", l.leastISR),
		"log.cleaner.min.cleanable.ratio=0.1",
		"log.cleaner.dedupe.buffer.size=65536",
		fmt.Sprint("offsets.commit.timeout.ms=", brokerMillis),
		fmt.Sprint("group.min.session.timeout.ms=", sessionMillis),
		"group.streams.initial.rebalance.delay.ms=0",
	}
	for _, prefix := range []string{"group.consumer", "group.streams"} {
		properties = append(properties,
			fmt.Sprint(prefix, ".min.session.timeout.ms=", sessionMillis), fmt.Sprint(prefix, ".session.timeout.ms=", sessionMillis),
			fmt.Sprint(prefix, ".min.heartbeat.interval.ms=", pace.Milliseconds()),
			fmt.Sprint(prefix, ".heartbeat.interval.ms=", pace.Milliseconds()))
	}
	for _, prefix := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		properties = append(properties, fmt.Sprint(prefix, ".num.partitions=", l.shards),
			fmt.Sprint(prefix, ".replication.factor=", replicationFactor))
	}
	if l.synced {
		properties = append(properties, "log.flush.interval.messages=1")
	}
	return append(properties, queueworker.BrokerSettings(lockTime.Milliseconds())...)
}
