package config

import (
	"math"
	"time"
)

const (
	rackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	// maxRebalanceSeconds keeps an interval within a time.Duration.
	maxRebalanceSeconds = math.MaxInt64 / int64(time.Second)
)

var roles = listOf(oneOf("broker", "controller")).where("broker, controller or broker,controller",
	func(v value) bool { return v != "" })

var quorumSettings = []setting{
	{name: rolesKey, kind: roles, initial: "broker,controller",
		doc:    "What this node does. A broker stores partitions and serves clients; controllers keep the metadata.",
		broker: func(b *Broker, v value) { b.IsBroker, b.IsController = v.has("broker"), v.has("controller") }},
	{name: votersKey, kind: listOf(voter), combined: true,
		doc: "The controllers of a static quorum, the same on every node. They found a cluster once all are up " +
			"and blank."},
	{name: bootstrapKey, kind: listOf(hostAndPort), combined: true,
		doc: "Where to find the controllers of a dynamic quorum. A blank controller founds a cluster by itself " +
			"only if neither list names another node."},
	{name: "klamm.first.version", kind: shortFrom(0), initial: "0",
		doc: "Level of klamm.version at which a new cluster starts. 0, or a level that this release lacks, is the " +
			"highest that it runs.",
		broker: func(b *Broker, v value) { b.Quorum.FirstLevel = int16(v.int64()) }},
	{name: controllerNamesKey, kind: listOf(listenerName), combined: true,
		doc: "Listeners that are for controllers, not clients. Other nodes call the first. A single node needs none."},
	{name: interBrokerKey, kind: listenerName.orEmpty(), null: true, combined: true,
		doc: "Listener that brokers replicate over. If not set, the one that security.inter.broker.protocol " +
			"names, or else the only one."},
}

var livenessSettings = []setting{
	{name: "broker.session.timeout.ms", kind: intFrom(1), initial: "9000",
		doc:    "A broker is fenced when the active controller has not heard from it for this long.",
		broker: func(b *Broker, v value) { b.Liveness.SessionTimeout = v.millis() }},
	{name: heartbeatKey, kind: intFrom(1), initial: "250",
		doc:    "How often a broker tells every controller that it is alive.",
		broker: func(b *Broker, v value) { b.Liveness.HeartbeatInterval = v.millis() }},
	{name: "klamm.fast.failover.enable", kind: boolean, initial: "true",
		doc: "Whether a broker is fenced early when most controllers find it silent or refusing connections, and " +
			"a stalled follower leaves the ISR early. With false, only Kafka's timeouts apply.",
		broker: func(b *Broker, v value) { b.Liveness.Fast = v.bool() }},
	{name: silenceKey, kind: intFrom(1), initial: "1500",
		doc:    "How long most controllers must miss a broker's heartbeats for it to be fenced early.",
		broker: func(b *Broker, v value) { b.Liveness.Silence = v.millis() }},
	{name: "controlled.shutdown.enable", kind: boolean, initial: "true",
		doc:    "Whether a stopping broker first hands its partitions to others.",
		broker: func(b *Broker, v value) { b.Liveness.ControlledShutdown = v.bool() }},
	{name: "auto.leader.rebalance.enable", kind: boolean, initial: "true",
		doc:    "Whether leadership returns to each partition's first replica once that is in sync.",
		broker: func(b *Broker, v value) { b.Liveness.AutoRebalance = v.bool() }},
	{name: "leader.imbalance.check.interval.seconds", kind: longFrom(1), initial: "300",
		doc:    "How often auto.leader.rebalance.enable acts.",
		broker: func(b *Broker, v value) { b.Liveness.RebalanceInterval = v.seconds(maxRebalanceSeconds) }},
}

var replicationSettings = []setting{
	{name: "replica.lag.time.max.ms", kind: longFrom(1), initial: "30000",
		doc:    "A follower leaves the ISR when it has not reached the leader's end for this long.",
		broker: func(b *Broker, v value) { b.Replication.LagTime = v.millis() }},
	{name: stallKey, kind: intFrom(0), initial: "5000", combined: true,
		doc: "A follower leaves the ISR when it has acknowledged nothing that it was sent for this long. " +
			"0 leaves that to replica.lag.time.max.ms."},
	{name: "replica.selector.class", kind: oneOf(rackAwareSelector).orEmpty(), null: true,
		doc:    "If set, a consumer with client.rack reads from an in-sync replica in its rack.",
		broker: func(b *Broker, v value) { b.Replication.RackAwareReads = v != "" }},
	{name: "leader.replication.throttled.rate", kind: longFrom(0), null: true, live: true,
		doc:    "Most bytes per second that a broker sends for leader.replication.throttled.replicas.",
		broker: func(b *Broker, v value) { b.Replication.LeaderRate = v.rate() }},
	{name: "follower.replication.throttled.rate", kind: longFrom(0), null: true, live: true,
		doc:    "Most bytes per second that a broker receives for follower.replication.throttled.replicas.",
		broker: func(b *Broker, v value) { b.Replication.FollowerRate = v.rate() }},
	{name: "replica.alter.log.dirs.io.max.bytes.per.second", kind: longFrom(0), null: true, live: true,
		doc:    "Most bytes per second that a broker moves between its log directories.",
		broker: func(b *Broker, v value) { b.Replication.MoveRate = v.rate() }},
}

// rate reads a throttle, which has no limit when it is not set.
func (v value) rate() int64 {
	if v == "" {
		return math.MaxInt64
	}
	return v.int64()
}
