// Package config declares every setting once, and derives parsing, validation, DescribeConfigs and the
// reference page from that.
package config

import (
	"log/slog"
	"time"
)

// Broker is a node's settings, resolved and immutable. A dynamic change makes a new one.
type Broker struct {
	NodeID    int32
	ClusterID string // from CLUSTER_ID; empty when the node may pick one
	Rack      string
	InImage   bool // KLAMM_IMAGE: the node stands in for Kafka's container image

	IsBroker, IsController bool // process.roles
	// Listeners are the ones that clients and other brokers use. A node that is only a controller has none.
	Listeners []Listener
	// ControllerListeners are in the order of controller.listener.names, and peers are told the first. Only a
	// controller has any, and a single node needs none.
	ControllerListeners []Listener
	InterBrokerListener string // the name of one of Listeners, if there are any

	LogDirs      []string // absolute
	CordonedDirs []string // those of LogDirs that take no new partitions
	MetadataDir  string   // absolute

	Network     Network
	Storage     Storage
	Quorum      Quorum
	Liveness    Liveness
	Replication Replication
	Balance     Balance
	Security    Security
	Tier        Tier

	Groups       Groups
	Transactions Transactions
	Shares       Shares

	StartTopics []StartTopic // klamm.create.topics

	AutoCreateTopics          bool
	DeleteTopics              bool
	DefaultPartitions         int32
	DefaultReplicationFactor  int16
	MaxPartitions             int   // klamm.max.partitions: in the whole cluster
	MaxDescribedPartitions    int32 // max.request.partition.size.limit
	MaxFetchBytes             int32 // fetch.max.bytes
	MaxFetchSessions          int   // max.incremental.fetch.session.cache.slots
	MaxDecompressedBatchBytes int   // klamm.batch.max.decompressed.bytes
	MaxTelemetryBytes         int   // telemetry.max.bytes
	MetadataSnapshotBytes     int64 // metadata.log.max.record.bytes.between.snapshots

	HTTPListener string // klamm.http.listener; empty turns it off
	// HTTPListenerIsDefault makes a busy port a warning instead of an error.
	HTTPListenerIsDefault bool
	LogJSON               bool          // klamm.logging.format: text or json
	LogLevel              slog.Level    // klamm.logging.level
	SlowRequest           time.Duration // klamm.logging.slow.request.ms
}

// Listener is one address that the node listens on.
type Listener struct {
	Name           string
	Host           string // empty for every interface
	Port           int    // 0 picks a free one
	AdvertisedHost string // never empty
	AdvertisedPort int    // 0 stands for the bound port
	MaxConnections int    // listener.name.<name>.max.connections
	// MaxConnectionRate is listener.name.<name>.max.connection.creation.rate; math.MaxInt32 for no limit.
	MaxConnectionRate int

	Protocol string
	TLS      *TLS  // nil without TLS
	SASL     *SASL // nil without SASL
}

// Network is the settings of connections.
type Network struct {
	EventLoops          int   // klamm.event.loops; 0 follows the cores
	MemoryBudget        int64 // klamm.memory.budget.bytes
	MaxRequestBytes     int   // socket.request.max.bytes
	SendBufferBytes     int   // socket.send.buffer.bytes; -1 leaves it to the kernel
	ReceiveBufferBytes  int   // socket.receive.buffer.bytes; -1 leaves it to the kernel
	MaxConnections      int
	MaxConnectionsPerIP int
	// MaxConnectionsByIP overrides MaxConnectionsPerIP. Keys are as netip.Addr prints them.
	MaxConnectionsByIP map[string]int
	IdleTimeout        time.Duration // connections.max.idle.ms; 0 for none
}

// Storage is the settings of log directories.
type Storage struct {
	RetentionCheckInterval time.Duration // log.retention.check.interval.ms
	CheckpointInterval     time.Duration // log.flush.offset.checkpoint.interval.ms
	ProducerExpiry         time.Duration // producer.id.expiration.ms
	MinFreeBytes           int64         // klamm.log.dir.min.free.bytes
	MaxUnsyncedBytes       int64         // klamm.log.dir.max.unsynced.bytes; 0 follows the kernel's limit
	ScrubBytesPerSecond    int64         // klamm.log.scrub.bytes.per.second; 0 is off
	IndexCacheBytes        int64         // klamm.index.cache.bytes
	MaxOpenFiles           int           // klamm.max.open.files; 0 is a third of the process's limit
	Cleaner                Cleaner
}

// Quorum says where the controllers are.
type Quorum struct {
	Voters    []Voter  // controller.quorum.voters, by id; empty for a dynamic quorum
	Bootstrap []string // host:port of controllers: the voters' addresses, or controller.quorum.bootstrap.servers
	Listener  string   // the name that controllers give the listener at those addresses
	// Alone is set on a controller whose list names no other node. It founds a cluster by itself when it is blank.
	Alone bool
	// FirstLevel is klamm.first.version.
	FirstLevel int16
}

// Voter is one controller of a static quorum.
type Voter struct {
	ID      int32
	Address string // host:port
}

// Liveness is the settings that decide when a broker counts as gone, and how leadership moves.
type Liveness struct {
	SessionTimeout     time.Duration // broker.session.timeout.ms
	HeartbeatInterval  time.Duration // klamm.heartbeat.interval.ms
	Silence            time.Duration // klamm.fast.failover.silence.ms
	Fast               bool          // klamm.fast.failover.enable
	ControlledShutdown bool          // controlled.shutdown.enable
	AutoRebalance      bool          // auto.leader.rebalance.enable
	RebalanceInterval  time.Duration // leader.imbalance.check.interval.seconds
}

// Replication is the settings of the streams between leaders and followers.
type Replication struct {
	LagTime time.Duration // replica.lag.time.max.ms
	// StallTime is how long a follower may acknowledge nothing of what it was sent: klamm.replica.stall.ms, or
	// LagTime if that is shorter, if the setting is 0, or if fast failover is off.
	StallTime      time.Duration
	RackAwareReads bool // replica.selector.class
	// The throttles, in bytes per second. One that is not set is math.MaxInt64.
	LeaderRate, FollowerRate, MoveRate int64
}
